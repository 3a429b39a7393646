#include "common/mqtt/address.h"

#include <algorithm>
#include <array>

#include "common/base/text.h"

namespace edgejobs::mqtt {
namespace {

constexpr size_t kNone = std::string_view::npos;

constexpr std::string_view kAlpnQuery = "?alpn=";
constexpr size_t kAlpnBytesMax = 255;

struct Scheme {
  std::string_view prefix;
  bool tls;
  bool websocket;
  uint16_t port;
};

constexpr std::array<Scheme, 4> kSchemes{{{"mqtts://", true, false, 8883},
                                          {"wss://", true, true, 443},
                                          {"mqtt://", false, false, 1883},
                                          {"ws://", false, true, 80}}};

}  // namespace

Result<Endpoint> Endpoint::Parse(std::string_view text, uint16_t default_port) {
  const HostPort parts = SplitHostPort(text);
  const int64_t port = parts.port ? ParseInteger(*parts.port).value_or(0) : default_port;
  text = parts.host;
  if (port < 1 || port > UINT16_MAX) return Invalid("the port must be a number from 1 to 65535");
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  if (bracketed) text = text.substr(1, text.size() - 2);
  if (text.empty() || !IsAlphanumericOr(bracketed ? ":." : "-._", text)) {
    return Invalid("the host must be a name, an IPv4 address, or an IPv6 address in brackets");
  }
  return Endpoint{ToLower(text), static_cast<uint16_t>(port)};
}

std::string Endpoint::ToText() const {
  return host.find(':') == kNone ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

Result<Address> Address::Parse(std::string_view text) {
  // Checked first, since the other errors quote the address.
  if (text.find('@') != kNone) {
    return Invalid("a broker's address cannot hold a user name or password: they have their own settings");
  }
  const std::string context = fmt::format("broker address \"{}\"", text);
  const auto* scheme =
      std::ranges::find_if(kSchemes, [&](auto& one) { return text.starts_with(one.prefix); });
  if (scheme == kSchemes.end()) {
    return Invalid("{}: it must start with mqtts://, wss://, mqtt:// or ws://", context);
  }
  text.remove_prefix(scheme->prefix.size());
  std::string_view alpn;
  if (const size_t query = text.find(kAlpnQuery); query != kNone && !scheme->websocket) {
    alpn = text.substr(query + kAlpnQuery.size());
    text = text.substr(0, query);
    if (!scheme->tls) return Invalid("{}: only mqtts:// takes alpn", context);
    if (alpn.empty() || alpn.size() > kAlpnBytesMax || !IsAlphanumericOr("-._/", alpn)) {
      return Invalid("{}: alpn must be one protocol's name, such as mqtt", context);
    }
  }
  const size_t slash = std::min(text.find('/'), text.size());
  const auto endpoint = Endpoint::Parse(text.substr(0, slash), scheme->port);
  if (!endpoint) return endpoint.error().In(context);

  Address address{scheme->tls, scheme->websocket, *endpoint, "", std::string(alpn)};
  const std::string_view path = text.substr(slash);
  if (!IsAlphanumericOr("/-._~%?=&", path)) return Invalid("{}: its path must be percent-encoded", context);
  if (address.websocket) {
    address.path = path.empty() ? "/mqtt" : path;
  } else if (path.size() > 1) {
    return Invalid("{}: only ws:// and wss:// take a path", context);
  }
  return address;
}

std::string Address::ToText() const {
  return fmt::format("{}{}://{}{}{}{}", websocket ? "ws" : "mqtt", tls ? "s" : "", endpoint.ToText(), path,
                     alpn.empty() ? "" : kAlpnQuery, alpn);
}

bool AllUseTls(const std::vector<std::string>& addresses) {
  return std::ranges::all_of(
      addresses, [](const std::string& text) { return Address::Parse(text).value_or(Address()).tls; });
}

}  // namespace edgejobs::mqtt
