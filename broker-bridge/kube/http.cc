#include "broker-bridge/kube/http.h"

#include <curl/curl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>

#include "broker-bridge/http/authorities.h"
#include "broker-bridge/http/url.h"
#include "common/base/environment.h"
#include "common/base/invariant.h"
#include "common/base/text.h"
#include "common/base/version.h"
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
  std::string proxy;      // Empty for none.
  std::string authority;  // PEM, for the server and for an https:// proxy.
};

std::string EitherVariable(const char* first, const char* second) {
  const std::string value = EnvironmentVariable(first);
  return value.empty() ? EnvironmentVariable(second) : value;
}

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
  Route route{.url = access.server, .proxy = ProxyFor(access, *origin), .authority = access.authority};
  if (route.authority.empty()) route.authority = http::ReadSystemAuthorities();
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
  explicit CurlTransfer(CURLM* multi) : multi_(multi), easy_(curl_easy_init()) {
    Invariant(easy_ != nullptr, "libcurl has memory for a transfer");
  }
  CurlTransfer(const CurlTransfer&) = delete;
  CurlTransfer& operator=(const CurlTransfer&) = delete;

  ~CurlTransfer() override {
    curl_multi_remove_handle(multi_, easy_);
    curl_easy_cleanup(easy_);
    curl_slist_free_all(headers_);
    curl_slist_free_all(connect_to_);
  }

  void SetConnection(const Route& route) {
    // HTTP/1.1 gives each watch a connection of its own, so holding one back delays nothing else.
    Set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    Set(CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    Set(CURLOPT_QUICK_EXIT, 1L);  // Abandoning a transfer must not wait for a slow name lookup.
#endif
    Set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(kConnectTimeout.count()));
    Set(CURLOPT_TCP_NODELAY, 1L);
    Set(CURLOPT_TCP_KEEPALIVE, 1L);
    Set(CURLOPT_TCP_KEEPIDLE, static_cast<long>(WholeSeconds(kProbeInterval)));
    Set(CURLOPT_TCP_KEEPINTVL, static_cast<long>(WholeSeconds(kProbeInterval)));
    Set(CURLOPT_SOCKOPTFUNCTION, &LimitUnacknowledgedTime);
    Set(CURLOPT_MAXAGE_CONN, static_cast<long>(WholeSeconds(kIdleMax)));

    Set(CURLOPT_PROXY, route.proxy.c_str());
    Set(CURLOPT_NOPROXY, "");
    // For a proxy that names no port. libcurl would take 1080.
    if (route.proxy.starts_with("http://")) Set(CURLOPT_PROXYPORT, kHttpPort);
    if (!route.connect_to.empty()) {
      connect_to_ = curl_slist_append(nullptr, route.connect_to.c_str());
      Set(CURLOPT_CONNECT_TO, connect_to_);
      AddHeader(route.host_header);
    }
  }

  void SetTrust(const Access& access, const Route& route, const Credentials& credentials) {
    Set(CURLOPT_SSL_VERIFYPEER, access.skip_tls_verify ? 0L : 1L);
    Set(CURLOPT_SSL_VERIFYHOST, access.skip_tls_verify ? 0L : 2L);
    Set(CURLOPT_PROXY_SSL_VERIFYPEER, access.skip_tls_verify ? 0L : 1L);
    Set(CURLOPT_PROXY_SSL_VERIFYHOST, access.skip_tls_verify ? 0L : 2L);
    if (!route.authority.empty()) {
      SetBytes(CURLOPT_CAINFO_BLOB, route.authority);
      SetBytes(CURLOPT_PROXY_CAINFO_BLOB, route.authority);
    }
    // Otherwise the CAs that libcurl was built with would be trusted as well.
    Set(CURLOPT_CAINFO, nullptr);
    Set(CURLOPT_CAPATH, nullptr);
    if (!access.basic_login.empty() && access.server.starts_with("https://")) {
      AddHeader("Authorization: Basic " + access.basic_login);
    }
    if (!credentials.certificate.empty()) {
      SetBytes(CURLOPT_SSLCERT_BLOB, credentials.certificate);
      SetBytes(CURLOPT_SSLKEY_BLOB, credentials.key);
    }
    if (!credentials.token.empty()) AddHeader("Authorization: Bearer " + credentials.token);
    for (const std::string& header : access.impersonation_headers) AddHeader(header);
  }

  void Start(const std::string& url, const Request& request) {
    Set(CURLOPT_URL, url.c_str());
    AddHeader("Accept: " + AcceptedType(request));
    AddHeader(fmt::format("User-Agent: edgejobs/{}", Version()));
    if (request.method != "GET") {
      Set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
      Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      Set(CURLOPT_POSTFIELDS, request.body.data());
      Set(CURLOPT_UPLOAD_BUFFERSIZE, kUploadBufferBytes);
      AddHeader("Content-Type: " + request.content_type);
      AddHeader("Expect:");  // Saves a large body a round trip.
    }
    Set(CURLOPT_HTTPHEADER, headers_);
    Set(CURLOPT_WRITEFUNCTION, &Receive);
    Set(CURLOPT_WRITEDATA, this);
    Set(CURLOPT_PRIVATE, this);
    Set(CURLOPT_ERRORBUFFER, error_.data());
    if (curl_multi_add_handle(multi_, easy_) != CURLM_OK) End(CURLE_FAILED_INIT);
  }

  void End(CURLcode code) {
    const char* cause = error_[0] != '\0' ? error_.data() : curl_easy_strerror(code);
    if (code == CURLE_OK) {
      outcome_.emplace();
    } else if (code == CURLE_PEER_FAILED_VERIFICATION) {
      outcome_ = Fail(ErrorKind::kUnavailable, "{} (check certificate-authority and tls-server-name)", cause);
    } else {
      outcome_ =
          Fail(code == CURLE_SSL_CERTPROBLEM ? ErrorKind::kDenied : ErrorKind::kUnavailable, "{}", cause);
    }
  }

  int Status() const override {
    long status = 0;
    curl_easy_getinfo(easy_, CURLINFO_RESPONSE_CODE, &status);
    return static_cast<int>(status);
  }

  Duration RetryAfter() const override {
    curl_off_t seconds = 0;
    curl_easy_getinfo(easy_, CURLINFO_RETRY_AFTER, &seconds);
    return std::chrono::seconds(std::clamp<curl_off_t>(seconds, 0, INT32_MAX));
  }

  std::string Take() override {
    std::string taken = std::exchange(received_, {});
    if (std::exchange(paused_, false)) curl_easy_pause(easy_, CURLPAUSE_CONT);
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

  template <typename Value>
  void Set(CURLoption option, Value value) {
    curl_easy_setopt(easy_, option, value);
  }

  void SetBytes(CURLoption option, std::string bytes) {
    curl_blob blob{bytes.data(), bytes.size(), CURL_BLOB_COPY};
    Set(option, &blob);
  }

  void AddHeader(const std::string& header) { headers_ = curl_slist_append(headers_, header.c_str()); }

  CURLM* multi_;
  CURL* easy_;
  curl_slist* headers_ = nullptr;
  curl_slist* connect_to_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> error_{};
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
  auto transfer = std::make_unique<CurlTransfer>(state_->multi);
  transfer->SetConnection(*state_->route);
  transfer->SetTrust(state_->access, *state_->route, credentials);
  transfer->Start(state_->route->url + *target, request);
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
