#include "broker-bridge/http/server.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "common/base/files.h"
#include "common/mqtt/address.h"

namespace edgejobs::http {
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
Result<Descriptor> OpenListener(const mqtt::Endpoint& endpoint, std::string_view address) {
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int code = getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &wanted, &found);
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

// It is in the same place for both versions of IP.
uint16_t PortOf(const void* address) { return ntohs(static_cast<const sockaddr_in*>(address)->sin_port); }

Request ReadRequest(MHD_Connection* connection, const char* path, bool is_post) {
  const auto header = [&](const char* name) {
    const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
    return value == nullptr ? "" : value;
  };
  Request request{
      is_post,
      path,
      {},
      header(MHD_HTTP_HEADER_HOST),
      header(MHD_HTTP_HEADER_ORIGIN),
      PortOf(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr)};
  const auto add = [](void* query, MHD_ValueKind /*kind*/, const char* key, const char* value) {
    if (value != nullptr) static_cast<StringMap*>(query)->emplace(key, value);
    return MHD_YES;
  };
  MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add, &request.query);
  return request;
}

}  // namespace

struct ServerCallback {
  // Answering as soon as the headers are in makes the library close the connection, and read no body.
  static MHD_Result Answer(void* owner, MHD_Connection* connection, const char* path, const char* method,
                           const char* /*version*/, const char* /*body*/, size_t* /*body_bytes*/,
                           void** /*state*/) {
    const Server& server = *static_cast<Server*>(owner);
    const bool is_post = server.takes_posts_ && method == std::string_view("POST");
    Page page = is_post || method == std::string_view("GET") || method == std::string_view("HEAD")
                    ? server.handler_(ReadRequest(connection, path, is_post))
                    : Page{.status = MHD_HTTP_METHOD_NOT_ALLOWED,
                           .body = "use GET\n",
                           .headers = {{MHD_HTTP_HEADER_ALLOW, "GET, HEAD"}}};
    MHD_Response* response =
        MHD_create_response_from_buffer(page.body.size(), page.body.data(), MHD_RESPMEM_MUST_COPY);
    if (response == nullptr) return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, page.content_type);
    for (const auto& [name, value] : page.headers)
      MHD_add_response_header(response, name.c_str(), value.c_str());
    const MHD_Result queued = MHD_queue_response(connection, page.status, response);
    MHD_destroy_response(response);
    return queued;
  }
};

Result<> CheckListenAddress(std::string_view address) { return WithoutValue(ParseAddress(address)); }

Server::~Server() {
  if (daemon_ != nullptr) MHD_stop_daemon(daemon_);
}

Result<> Server::Listen(std::string_view address) {
  auto endpoint = ParseAddress(address);
  if (!endpoint) return Forward(endpoint);
  if (address.starts_with(':') && !HasIpv6()) endpoint->host = "0.0.0.0";
  const Result<Descriptor> listener = OpenListener(*endpoint, address);
  return listener ? Start(*listener, address, 0) : Forward(listener);
}

Result<uint16_t> Server::ListenOnLoopback(uint16_t port) {
  const mqtt::Endpoint endpoint{"127.0.0.1", port};
  const Result<Descriptor> listener = OpenListener(endpoint, endpoint.ToText());
  if (!listener) return Forward(listener);
  sockaddr bound{};
  socklen_t size = sizeof bound;
  if (getsockname(listener->Get(), &bound, &size) != 0) return SystemError("listen on", endpoint.ToText());
  takes_posts_ = true;
  if (auto started = Start(*listener, endpoint.ToText(), MHD_USE_THREAD_PER_CONNECTION); !started)
    return Forward(started);
  return PortOf(&bound);
}

Result<> Server::Start(const Descriptor& listener, std::string_view address, unsigned flags) {
  // The library closes the descriptor that it is given.
  const int its_own = fcntl(listener.Get(), F_DUPFD_CLOEXEC, 0);
  if (its_own < 0) return SystemError("listen on", address);
  daemon_ = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | flags, 0, nullptr, nullptr,
                             ServerCallback::Answer, this, MHD_OPTION_LISTEN_SOCKET, its_own,  //
                             MHD_OPTION_CONNECTION_LIMIT, kConnectionsMax,                     //
                             MHD_OPTION_PER_IP_CONNECTION_LIMIT, kConnectionsPerClientMax,     //
                             MHD_OPTION_CONNECTION_TIMEOUT, kIdleSecondsMax,                   //
                             MHD_OPTION_CONNECTION_MEMORY_LIMIT, kRequestBytesMax,             //
                             MHD_OPTION_END);
  if (daemon_ == nullptr) return SystemError("serve HTTP on", address);
  return {};
}

}  // namespace edgejobs::http
