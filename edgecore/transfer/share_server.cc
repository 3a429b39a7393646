#include "edgecore/transfer/share_server.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <microhttpd.h>
#include <net/if.h>
#include <netdb.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/protocol/transfer.h"
#include "edgecore/transfer/content_store.h"
#include "edgecore/transfer/peer_identity.h"

namespace edgejobs::transfer {
namespace {

constexpr unsigned kConnectionsMax = 4 * protocol::kTicketsMax;
constexpr unsigned kConnectionsPerAddressMax = 2 * protocol::kTicketsMax;
constexpr unsigned kIdleSecondsMax = 30;
constexpr size_t kSendBytes = size_t{64} << 10;

struct Range {
  int64_t first = 0;
  int64_t size = 0;
};

// "bytes=FIRST-" or "bytes=FIRST-LAST", or no header.
std::optional<Range> ReadRange(std::string_view header, int64_t blob_bytes) {
  constexpr std::string_view kUnit = "bytes=";
  if (header.empty()) return Range{0, blob_bytes};
  const std::vector<std::string_view> ends = Split(header.substr(std::min(kUnit.size(), header.size())), '-');
  const int64_t first = ParseInteger(ends.front()).value_or(-1);
  const int64_t last =
      std::min(ends.back().empty() ? blob_bytes : ParseInteger(ends.back()).value_or(-1), blob_bytes - 1);
  if (!header.starts_with(kUnit) || ends.size() != 2 || first < 0 || last < first) return std::nullopt;
  return Range{first, last - first + 1};
}

// The networks of containers have the same addresses on every node, so they come last.
std::vector<std::string> OwnAddresses() {
  constexpr auto kVirtual = std::to_array<std::string_view>(
      {"docker", "br-", "cni", "flannel", "veth", "cali", "cilium", "kube", "podman", "virbr"});
  ifaddrs* found = nullptr;
  if (getifaddrs(&found) != 0) return {};
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(found, freeifaddrs);
  std::vector<std::string> addresses;
  std::vector<std::string> unlikely;
  for (const ifaddrs* entry = found; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET ||
        (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
      continue;
    std::array<char, INET_ADDRSTRLEN> text{};
    inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr, text.data(),
              text.size());
    const bool is_virtual = std::ranges::any_of(kVirtual, [&](std::string_view start) {
      return std::string_view(entry->ifa_name).starts_with(start);
    });
    (is_virtual ? unlikely : addresses).emplace_back(text.data());
  }
  addresses.insert(addresses.end(), unlikely.begin(), unlikely.end());
  return addresses;
}

// One reply's bytes.
struct Body {
  BlobReader reader;
  std::string_view unsent;

  static ssize_t Read(void* self, uint64_t /*position*/, char* buffer, size_t size) {
    Body& body = *static_cast<Body*>(self);
    if (body.unsent.empty()) body.unsent = body.reader.Next().value_or("");
    const size_t count = body.unsent.copy(buffer, size);
    body.unsent.remove_prefix(count);
    return count > 0 ? static_cast<ssize_t>(count) : MHD_CONTENT_READER_END_WITH_ERROR;
  }

  static void Free(void* self) { delete static_cast<Body*>(self); }
};

MHD_Result Queue(MHD_Connection* connection, unsigned status, MHD_Response* response) {
  if (response == nullptr) return MHD_NO;
  const MHD_Result queued = MHD_queue_response(connection, status, response);
  MHD_destroy_response(response);
  return queued;
}

MHD_Result Refuse(MHD_Connection* connection, unsigned status) {
  return Queue(connection, status, MHD_create_response_from_buffer(0, nullptr, MHD_RESPMEM_PERSISTENT));
}

std::string_view HeaderOf(MHD_Connection* connection, const char* name) {
  const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
  return value == nullptr ? "" : value;
}

}  // namespace

struct ShareServer::Callbacks {
  // Answering as soon as the headers are in makes the library read no body.
  static MHD_Result Answer(void* self, MHD_Connection* connection, const char* url, const char* method,
                           const char* /*version*/, const char* /*body*/, size_t* /*body_bytes*/,
                           void** /*state*/) {
    const ShareServer& server = *static_cast<const ShareServer*>(self);
    const std::string_view path = url;
    const std::string digest(path.substr(path.rfind('/') + 1));
    // Whoever has no ticket does not even learn what the node has.
    if (method != std::string_view("GET") || !path.starts_with("/v2/") ||
        !path.ends_with("/blobs/" + digest) || !server.Admits(HeaderOf(connection, "Authorization"), digest))
      return Refuse(connection, MHD_HTTP_FORBIDDEN);

    containerd::BlockingClient client({server.socket_}, {});
    const Result<int64_t> size = SizeOfBlob(client, digest);
    if (!size)
      return Refuse(connection, IsNotFound(size) ? MHD_HTTP_NOT_FOUND : MHD_HTTP_SERVICE_UNAVAILABLE);
    const std::string_view wanted = HeaderOf(connection, "Range");
    const std::optional<Range> range = ReadRange(wanted, *size);
    if (!range) return Refuse(connection, MHD_HTTP_RANGE_NOT_SATISFIABLE);
    MHD_Response* response = MHD_create_response_from_callback(
        range->size, kSendBytes, Body::Read, new Body{{server.socket_, digest, range->first, range->size}},
        Body::Free);
    if (wanted.empty() || response == nullptr) return Queue(connection, MHD_HTTP_OK, response);
    MHD_add_response_header(
        response, "Content-Range",
        fmt::format("bytes {}-{}/{}", range->first, range->first + range->size - 1, *size).c_str());
    return Queue(connection, MHD_HTTP_PARTIAL_CONTENT, response);
  }
};

ShareServer::~ShareServer() {
  if (daemon_ != nullptr) MHD_stop_daemon(daemon_);
}

void ShareServer::SetTickets(runner::Share share) {
  const std::lock_guard lock(mutex_);
  tickets_ = std::move(share.tickets);
  until_ = ReadClocks().instant + share.lasts;
}

bool ShareServer::Admits(std::string_view authorization, const std::string& digest) const {
  const std::optional<std::string> asker = FindProvenKey(authorization, key_.Public(), digest);
  const std::lock_guard lock(mutex_);
  return asker && ReadClocks().instant < until_ && protocol::Admits(tickets_, *asker, digest);
}

Result<std::vector<std::string>> ShareServer::Listen(const std::string& address) {
  const auto identity = MakeTlsIdentity(key_);
  if (!identity) return Forward(identity);
  const auto [host, port] = SplitHostPort(address);
  const bool is_v6 = host.starts_with('[');
  const bool is_any = host.empty() || host == "0.0.0.0" || host == "[::]";
  const std::string bare(is_v6 ? host.substr(1, host.size() - 2) : host.empty() ? "0.0.0.0" : host);
  const addrinfo wanted{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string service(port.value_or("").empty() ? "0" : *port);
  if (const int code = getaddrinfo(bare.c_str(), service.c_str(), &wanted, &found); code != 0)
    return Invalid("cannot listen on {}: {}", address, gai_strerror(code));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  const unsigned flags = MHD_USE_TLS | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION |
                         (is_v6 ? MHD_USE_DUAL_STACK : 0);
  daemon_ = MHD_start_daemon(flags, 0, nullptr, nullptr, Callbacks::Answer, this,            //
                             MHD_OPTION_SOCK_ADDR, found->ai_addr,                           //
                             MHD_OPTION_HTTPS_MEM_CERT, identity->certificate_pem.c_str(),   //
                             MHD_OPTION_HTTPS_MEM_KEY, identity->key_pem.c_str(),            //
                             MHD_OPTION_HTTPS_PRIORITIES, "NORMAL:-VERS-ALL:+VERS-TLS1.3",   //
                             MHD_OPTION_CONNECTION_LIMIT, kConnectionsMax,                   //
                             MHD_OPTION_PER_IP_CONNECTION_LIMIT, kConnectionsPerAddressMax,  //
                             MHD_OPTION_CONNECTION_TIMEOUT, kIdleSecondsMax,                 //
                             MHD_OPTION_END);
  if (daemon_ == nullptr) return SystemError("listen on", address);
  sockaddr_in6 bound{};  // Both families have the port at one place.
  socklen_t bound_bytes = sizeof bound;
  getsockname(MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_LISTEN_FD)->listen_fd,
              reinterpret_cast<sockaddr*>(&bound), &bound_bytes);
  std::vector<std::string> addresses = is_any ? OwnAddresses() : std::vector{ToLower(host)};
  if (addresses.empty()) return Invalid("the node has no IPv4 address; give one of IPv6 in `share`");
  for (std::string& own : addresses) own += fmt::format(":{}", ntohs(bound.sin6_port));
  return addresses;
}

}  // namespace edgejobs::transfer
