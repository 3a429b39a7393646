#include "broker-bridge/kube/http.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "common/base/environment.h"
#include "common/base/invariant.h"
#include "common/base/text.h"
#include "common/http/curl.h"
#include "common/http/system_cas.h"
#include "common/http/url.h"
#include "common/mqtt/route.h"

namespace edgejobs::kube {
namespace {

constexpr size_t kReadAheadBytes = size_t{1} << 20;
constexpr long kUploadBufferBytes = 512L << 10;
constexpr long kHttpPort = 80;
constexpr long kConnectionsKeptMax = 64;
constexpr Duration kConnectTimeout = 5s;
// A connection is probed when it has been quiet, and dropped when neither probes nor data are acknowledged.
constexpr Duration kProbeInterval = 5s;
constexpr Duration kUnacknowledgedMax = 15s;
// Load balancers and NATs forget idle connections without a word.
constexpr Duration kIdleMax = 15s;

// The server's address, taken apart for what depends on its host.
struct Route {
  std::string url;
  std::string host_header;
  std::string connect_to;
  std::string proxy;   // Empty for none.
  std::string ca_pem;  // For the server and for an https:// proxy.
};

// By kubectl's rules. libcurl's own prefer lower case, obey ALL_PROXY, and take no port in NO_PROXY.
std::string ProxyFor(const Access& access, const http::Origin& origin) {
  std::string proxy = access.proxy_url;
  const auto server = mqtt::Endpoint::Parse(origin.host + ":" + origin.port, 0);
  const bool exempt =
      origin.IsLoopback() || (server && mqtt::IsExempt(*server, EitherVariable("NO_PROXY", "no_proxy")));
  if (proxy.empty() && !exempt) {
    proxy = origin.is_plain ? EitherVariable("HTTP_PROXY", "http_proxy")
                            : EitherVariable("HTTPS_PROXY", "https_proxy");
  }
  if (!proxy.empty() && proxy.find("://") == std::string::npos) proxy.insert(0, "http://");
  // kubectl always lets the proxy resolve the name, which libcurl calls socks5h.
  if (ToLower(proxy).starts_with("socks5://")) proxy.insert(proxy.find(':'), "h");
  return proxy;
}

Result<Route> FindRoute(const Access& access) {
  const std::optional<http::Origin> origin = http::OriginOf(access.server);
  if (!origin) return Invalid("the server \"{}\" is not a URL", access.server);
  Route route{.url = access.server, .proxy = ProxyFor(access, *origin), .ca_pem = access.ca_pem};
  if (route.ca_pem.empty()) route.ca_pem = http::ReadSystemCas();
  if (access.tls_server_name.empty()) return route;

  // libcurl verifies the host in the URL, so the other name goes there and the connection is redirected.
  const std::optional<std::string> renamed = http::WithHost(access.server, access.tls_server_name);
  if (!renamed) return Invalid("tls-server-name \"{}\" is not a host name", access.tls_server_name);
  const std::string address = origin->host + ":" + origin->port;
  route.url = *renamed;
  if (route.url.ends_with('/')) route.url.pop_back();
  route.host_header = "Host: " + address;
  route.connect_to = "::" + address;
  return route;
}

std::string AcceptedType(const Request& request) {
  if (!request.metadata_only) return "application/json";
  const bool is_list = request.method == "GET" && !request.name && !request.query.contains("watch");
  return fmt::format("application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json",
                     is_list ? "List" : "");
}

int LimitUnacknowledgedTime(void* /*context*/, curl_socket_t socket, curlsocktype /*purpose*/) {
  const auto limit_ms = static_cast<unsigned>(kUnacknowledgedMax.count());
  setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &limit_ms, sizeof limit_ms);
  return CURL_SOCKOPT_OK;
}

class CurlTransfer final : public HttpTransfer {
 public:
  CurlTransfer(CURLM* multi, const std::string& url)
      : multi_(multi), curl_(easy_.get(), url, kConnectTimeout) {}
  CurlTransfer(const CurlTransfer&) = delete;
  CurlTransfer& operator=(const CurlTransfer&) = delete;

  ~CurlTransfer() override {
    curl_multi_remove_handle(multi_, easy_.get());
    curl_slist_free_all(connect_to_);
  }

  void SetConnection(const Route& route) {
    // HTTP/1.1 gives each watch a connection of its own, so holding one back delays nothing else.
    curl_.Set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    curl_.Set(CURLOPT_TCP_NODELAY, 1L);
    curl_.Set(CURLOPT_TCP_KEEPALIVE, 1L);
    curl_.Set(CURLOPT_TCP_KEEPIDLE, static_cast<long>(WholeSeconds(kProbeInterval)));
    curl_.Set(CURLOPT_TCP_KEEPINTVL, static_cast<long>(WholeSeconds(kProbeInterval)));
    curl_.Set(CURLOPT_SOCKOPTFUNCTION, &LimitUnacknowledgedTime);
    curl_.Set(CURLOPT_MAXAGE_CONN, static_cast<long>(WholeSeconds(kIdleMax)));

    curl_.Set(CURLOPT_PROXY, route.proxy.c_str());
    curl_.Set(CURLOPT_NOPROXY, "");
    // For a proxy that names no port. libcurl would take 1080.
    if (route.proxy.starts_with("http://")) curl_.Set(CURLOPT_PROXYPORT, kHttpPort);
    if (!route.connect_to.empty()) {
      connect_to_ = curl_slist_append(nullptr, route.connect_to.c_str());
      curl_.Set(CURLOPT_CONNECT_TO, connect_to_);
      curl_.AddHeader(route.host_header);
    }
  }

  void SetTrust(const Access& access, const Route& route, const Credentials& credentials) {
    curl_.Set(CURLOPT_SSL_VERIFYPEER, access.skip_tls_verify ? 0L : 1L);
    curl_.Set(CURLOPT_SSL_VERIFYHOST, access.skip_tls_verify ? 0L : 2L);
    curl_.Set(CURLOPT_PROXY_SSL_VERIFYPEER, access.skip_tls_verify ? 0L : 1L);
    curl_.Set(CURLOPT_PROXY_SSL_VERIFYHOST, access.skip_tls_verify ? 0L : 2L);
    if (!route.ca_pem.empty()) {
      curl_.SetBytes(CURLOPT_CAINFO_BLOB, route.ca_pem);
      curl_.SetBytes(CURLOPT_PROXY_CAINFO_BLOB, route.ca_pem);
    }
    // Otherwise the CAs that libcurl was built with would be trusted as well.
    curl_.Set(CURLOPT_CAINFO, nullptr);
    curl_.Set(CURLOPT_CAPATH, nullptr);
    if (!access.basic_auth.empty() && access.server.starts_with("https://")) {
      curl_.AddHeader("Authorization: Basic " + access.basic_auth);
    }
    if (!credentials.certificate.empty()) {
      curl_.SetBytes(CURLOPT_SSLCERT_BLOB, credentials.certificate);
      curl_.SetBytes(CURLOPT_SSLKEY_BLOB, credentials.key);
    }
    if (!credentials.token.empty()) curl_.AddHeader("Authorization: Bearer " + credentials.token);
    for (const std::string& header : access.impersonation_headers) curl_.AddHeader(header);
  }

  void Start(const Request& request) {
    curl_.AddHeader("Accept: " + AcceptedType(request));
    if (request.method != "GET") {
      curl_.Set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
      curl_.Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      curl_.Set(CURLOPT_POSTFIELDS, request.body.data());
      curl_.Set(CURLOPT_UPLOAD_BUFFERSIZE, kUploadBufferBytes);
      curl_.AddHeader("Content-Type: " + request.content_type);
      curl_.AddHeader("Expect:");  // Saves a large body a round trip.
    }
    curl_.Set(CURLOPT_WRITEFUNCTION, &Receive);
    curl_.Set(CURLOPT_WRITEDATA, this);
    curl_.Set(CURLOPT_PRIVATE, this);
    if (curl_multi_add_handle(multi_, easy_.get()) != CURLM_OK) End(CURLE_FAILED_INIT);
  }

  void End(CURLcode code) {
    const std::string_view cause = curl_.Explain(code);
    if (code == CURLE_OK) {
      outcome_.emplace();
    } else if (code == CURLE_PEER_FAILED_VERIFICATION) {
      outcome_ = Fail(ErrorKind::kUnavailable, "{} (check certificate-authority and tls-server-name)", cause);
    } else {
      outcome_ =
          Fail(code == CURLE_SSL_CERTPROBLEM ? ErrorKind::kDenied : ErrorKind::kUnavailable, "{}", cause);
    }
  }

  int Status() const override { return curl_.Status(); }
  Duration RetryAfter() const override { return curl_.RetryAfter(); }

  std::string Take() override {
    std::string taken = std::exchange(received_, {});
    if (std::exchange(paused_, false)) curl_easy_pause(easy_.get(), CURLPAUSE_CONT);
    // Resuming hands over what libcurl held back, and no later event would announce it.
    return taken += std::exchange(received_, {});
  }

  const std::optional<Result<>>& Outcome() const override { return outcome_; }

 private:
  static size_t Receive(char* bytes, size_t /*one*/, size_t count, void* context) {
    auto& transfer = *static_cast<CurlTransfer*>(context);
    transfer.paused_ = transfer.received_.size() >= kReadAheadBytes;
    if (transfer.paused_) return CURL_WRITEFUNC_PAUSE;
    transfer.received_.append(bytes, count);
    return count;
  }

  CURLM* multi_;
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
  http::CurlRequest curl_;
  curl_slist* connect_to_ = nullptr;
  std::string received_;
  bool paused_ = false;
  std::optional<Result<>> outcome_;
};

}  // namespace

struct HttpPool::State {
  const Access& access;
  Result<Route> route;
  CURLM* multi;
};

HttpPool::HttpPool(const Access& access) {
  http::StartCurl();
  state_ = std::make_unique<State>(State{access, FindRoute(access), curl_multi_init()});
  Invariant(state_->multi != nullptr, "libcurl has memory for a pool");
  curl_multi_setopt(state_->multi, CURLMOPT_MAXCONNECTS, kConnectionsKeptMax);
}

HttpPool::~HttpPool() { curl_multi_cleanup(state_->multi); }

Result<std::unique_ptr<HttpTransfer>> HttpPool::Start(const Request& request,
                                                      const Credentials& credentials) {
  if (!state_->route) return Forward(state_->route);
  const Result<std::string> target = request.Target();
  if (!target) return Forward(target);
  auto transfer = std::make_unique<CurlTransfer>(state_->multi, state_->route->url + *target);
  transfer->SetConnection(*state_->route);
  transfer->SetTrust(state_->access, *state_->route, credentials);
  transfer->Start(request);
  return transfer;
}

void HttpPool::Work(Duration wait) {
  curl_multi_poll(state_->multi, nullptr, 0, static_cast<int>(wait.count()), nullptr);
  int count = 0;
  curl_multi_perform(state_->multi, &count);
  while (const CURLMsg* message = curl_multi_info_read(state_->multi, &count)) {
    void* transfer = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
    static_cast<CurlTransfer*>(transfer)->End(message->data.result);
  }
}

void HttpPool::Wake() { curl_multi_wakeup(state_->multi); }

}  // namespace edgejobs::kube
