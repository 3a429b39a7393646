#include "broker-bridge/metrics/http_server.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "common/base/files.h"
#include "common/mqtt/address.h"

namespace edgejobs::metrics {
namespace {

constexpr unsigned kIdleSecondsMax = 10;
constexpr size_t kRequestBytesMax = size_t{16} << 10;

Result<mqtt::Endpoint> ParseAddress(std::string_view address) {
  const std::string_view every_interface = address.starts_with(':') ? "[::]" : "";
  auto endpoint = mqtt::Endpoint::Parse(fmt::format("{}{}", every_interface, address), /*default_port=*/0);
  if (!endpoint) return endpoint.error().In("use HOST:PORT, or :PORT for every interface");
  return endpoint;
}

bool HasIpv6() { return static_cast<bool>(Descriptor(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0))); }

// The library could do this, but would not say why it failed.
Result<Descriptor> OpenListener(std::string_view address) {
  auto endpoint = ParseAddress(address);
  if (!endpoint) return Forward(endpoint);
  if (address.starts_with(':') && !HasIpv6()) endpoint->host = "0.0.0.0";

  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int code =
      getaddrinfo(endpoint->host.c_str(), std::to_string(endpoint->port).c_str(), &wanted, &found);
  if (code != 0) return Invalid("cannot listen on {}: {}", address, gai_strerror(code));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  Descriptor listener(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const auto set = [&](int level, int option, int value) {
    return setsockopt(listener.Get(), level, option, &value, sizeof value) == 0;
  };
  const bool listening = listener && set(SOL_SOCKET, SO_REUSEADDR, 1) &&
                         (found->ai_family != AF_INET6 || set(IPPROTO_IPV6, IPV6_V6ONLY, 0)) &&
                         bind(listener.Get(), found->ai_addr, found->ai_addrlen) == 0 &&
                         listen(listener.Get(), kConnectionsMax) == 0;
  if (!listening) return SystemError("listen on", address);
  return listener;
}

// Answering as soon as the headers are in makes the library close the connection, and read no body.
MHD_Result Answer(void* handler, MHD_Connection* connection, const char* path, const char* method,
                  const char* /*version*/, const char* /*body*/, size_t* /*body_bytes*/, void** /*state*/) {
  const bool reads = method == std::string_view("GET") || method == std::string_view("HEAD");
  Page page = reads ? (*static_cast<HttpServer::Handler*>(handler))(path)
                    : Page{MHD_HTTP_METHOD_NOT_ALLOWED, "use GET\n"};
  MHD_Response* response =
      MHD_create_response_from_buffer(page.body.size(), page.body.data(), MHD_RESPMEM_MUST_COPY);
  if (response == nullptr) return MHD_NO;
  MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, page.content_type);
  if (!reads) MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
  const MHD_Result queued = MHD_queue_response(connection, page.status, response);
  MHD_destroy_response(response);
  return queued;
}

}  // namespace

Result<> CheckListenAddress(std::string_view address) {
  if (const auto endpoint = ParseAddress(address); !endpoint) return Forward(endpoint);
  return {};
}

HttpServer::~HttpServer() {
  if (daemon_ != nullptr) MHD_stop_daemon(daemon_);
}

Result<> HttpServer::Listen(std::string_view address) {
  const Result<Descriptor> listener = OpenListener(address);
  if (!listener) return Forward(listener);
  // The library closes the descriptor that it is given.
  const int its_own = fcntl(listener->Get(), F_DUPFD_CLOEXEC, 0);
  if (its_own < 0) return SystemError("listen on", address);
  daemon_ = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr, Answer,
                             &handler_, MHD_OPTION_LISTEN_SOCKET, its_own,                  //
                             MHD_OPTION_CONNECTION_LIMIT, kConnectionsMax,                  //
                             MHD_OPTION_PER_IP_CONNECTION_LIMIT, kConnectionsPerClientMax,  //
                             MHD_OPTION_CONNECTION_TIMEOUT, kIdleSecondsMax,                //
                             MHD_OPTION_CONNECTION_MEMORY_LIMIT, kRequestBytesMax,          //
                             MHD_OPTION_END);
  if (daemon_ == nullptr) return SystemError("serve HTTP on", address);
  return {};
}

}  // namespace edgejobs::metrics
