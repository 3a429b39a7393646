#include "broker-bridge/pki/mosquitto.h"

#include <arpa/inet.h>

#include <array>

#include "broker-bridge/pki/certificates.h"
#include "common/base/text.h"

namespace edgejobs::pki {
namespace {

constexpr std::string_view kGeneral =
    R"(# Mosquitto for an EdgeJobs fleet. Run it with `mosquitto -c` and this file's path.

# Started as root, Mosquitto changes to this user before it reads the keys.
user {user}

allow_anonymous false
acl_file {dir}/{acl}

# On its defaults, Mosquitto silently drops all but about 1,000 of a burst of messages.
max_queued_messages 1000000
max_inflight_messages 65534
# Nagle's algorithm would add 40 ms or more to each exchange.
set_tcp_nodelay true
)";

constexpr std::string_view kPlugin = R"(
# Disconnects a revoked device at once, with no restart.
plugin {plugin}
plugin_opt_crlfile {dir}/{revoked}
)";

constexpr std::string_view kPersistence = R"(
persistence true
persistence_location {data}/
autosave_interval 60
)";

constexpr std::string_view kMutualTls = R"(cafile {dir}/{ca}.crt
crlfile {dir}/{revoked}
certfile {dir}/{broker}.crt
keyfile {dir}/{broker}.key
require_certificate true
use_identity_as_username true
)";

constexpr std::string_view kAcl =
    R"(# Who may use which topics. A user name is the common name of the client's certificate.

# Every node, for its own topics only.
pattern read {prefix}/nodes/%u/tasks/#
pattern read {prefix}/nodes/%u/control/down
pattern write {prefix}/nodes/%u/results/#
pattern write {prefix}/nodes/%u/presence
pattern write {prefix}/nodes/%u/control/up

user {bridge}
topic readwrite {prefix}/#

# Observers. The patterns above hold for every user, and each "deny" takes them back.
)";

constexpr std::string_view kObserverAcl = R"(user {1}
topic read {0}/#
topic deny {0}/nodes/{1}/#
)";

// Lines of release 0.1.0, and what stands for them now. Mosquitto 2.1 calls the first deprecated, and takes
// the second for a quota of none: it warns of each message, and 2.1.0 drops the sender.
constexpr auto kOutdatedLines = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"\nper_listener_settings false\n", "\n"},
     {"\nmax_inflight_messages 0\n", "\nmax_inflight_messages 65534\n"}});

// The address to listen on, or nothing for all of them.
std::string LoopbackAddress(const std::string& host) {
  if (ToLower(host) == "localhost") return "127.0.0.1";
  in_addr parsed{};
  const bool is_ipv4 = inet_pton(AF_INET, host.c_str(), &parsed) == 1;
  return host == "::1" || (is_ipv4 && host.starts_with("127.")) ? host : "";
}

std::string FleetListener(const MosquittoSettings& settings) {
  const std::string address = LoopbackAddress(settings.host);
  std::string lines = fmt::format("listener {}{}{}\n", settings.port, address.empty() ? "" : " ", address);
  if (!settings.websockets) return lines;
  // Without it, libwebsockets opens an IPv6 socket and listens on every address.
  if (address.starts_with("127.")) lines += "socket_domain ipv4\n";
  return lines + "protocol websockets\n";
}

}  // namespace

Result<std::string> FormatMosquittoConfig(const MosquittoSettings& settings) {
  using fmt::arg;
  for (const std::string& path : {settings.fleet_dir, settings.data_dir, settings.plugin}) {
    if (path.find_first_of("\r\n") != std::string::npos) {
      return Invalid("{} cannot hold a path with a line break in it", kMosquittoConfigFile);
    }
  }
  const std::string tls = fmt::format(kMutualTls, arg("dir", settings.fleet_dir), arg("ca", kCaPair),
                                      arg("broker", kBrokerPair), arg("revoked", kRevocationListFile));
  std::string config = fmt::format(kGeneral, arg("user", settings.user), arg("dir", settings.fleet_dir),
                                   arg("acl", kMosquittoAclFile));
  if (!settings.plugin.empty())
    config += fmt::format(kPlugin, arg("plugin", settings.plugin), arg("dir", settings.fleet_dir),
                          arg("revoked", kRevocationListFile));
  if (!settings.data_dir.empty()) config += fmt::format(kPersistence, arg("data", settings.data_dir));
  config +=
      "\n# For the bridge and the nodes. Each client's identifier is its user name, so none can evict "
      "another.\n";
  config += FleetListener(settings) + tls + "use_username_as_clientid true\n";
  if (settings.observer_port != 0) {
    config += "\n# For observers on this machine, of whom several may share a certificate.\n";
    config += fmt::format("listener {} 127.0.0.1\n{}", settings.observer_port, tls);
  }
  return config;
}

std::string UpdateMosquittoConfig(std::string config) {
  for (const auto& [outdated, current] : kOutdatedLines) {
    if (const size_t at = config.find(outdated); at != std::string::npos)
      config.replace(at, outdated.size(), current);
  }
  return config;
}

std::string ObserverIdentityOf(int64_t seat) { return fmt::format("{}-{}", kObserverIdentity, seat); }

std::string FormatMosquittoAcl(const protocol::Topics& topics) {
  const std::string& prefix = topics.Prefix();
  std::string acl =
      fmt::format(kAcl, fmt::arg("prefix", prefix), fmt::arg("bridge", protocol::kBridgeIdentity));
  acl += fmt::format(kObserverAcl, prefix, kObserverIdentity);
  for (int64_t seat = 1; seat <= kObserverSeats; ++seat)
    acl += fmt::format(kObserverAcl, prefix, ObserverIdentityOf(seat));
  return acl;
}

}  // namespace edgejobs::pki
