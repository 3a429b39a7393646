#include "common/mqtt/route.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "common/base/environment.h"
#include "common/base/text.h"

namespace edgejobs::mqtt {
namespace {

constexpr std::string_view kLoopback = "localhost,127.0.0.0/8,::1/128";

struct Variable {
  const char* lower_case;
  const char* upper_case;

  std::string Read() const { return EitherVariable(lower_case, upper_case); }
};

constexpr Variable kNoProxy{"no_proxy", "NO_PROXY"};

Variable ProxyVariableFor(const Address& address) {
  return address.tls ? Variable{"https_proxy", "HTTPS_PROXY"} : Variable{"http_proxy", "HTTP_PROXY"};
}

Result<Proxy> ParseProxy(std::string_view text) {
  if (text.starts_with("http://")) text.remove_prefix(std::string_view("http://").size());
  if (text.find("://") != std::string_view::npos) return Invalid("only an http:// proxy is supported");
  if (text.ends_with('/')) text.remove_suffix(1);
  const size_t at = text.find('@');
  const size_t host_start = at == std::string_view::npos ? 0 : at + 1;
  const auto endpoint = Endpoint::Parse(text.substr(host_start), 80);
  if (!endpoint) return Forward(endpoint);
  return Proxy{*endpoint, std::string(text.substr(0, host_start))};
}

bool IsInBlock(const std::string& host, const std::string& network, int64_t prefix_bits) {
  const int family = network.find(':') == std::string_view::npos ? AF_INET : AF_INET6;
  std::array<unsigned char, 16> ours{};
  std::array<unsigned char, 16> theirs{};
  if (prefix_bits < 0 || prefix_bits > (family == AF_INET ? 32 : 128) ||
      inet_pton(family, host.c_str(), ours.data()) != 1 ||
      inet_pton(family, network.c_str(), theirs.data()) != 1) {
    return false;
  }
  for (int64_t bit = 0; bit < prefix_bits; ++bit) {
    if (((ours.at(bit / 8) ^ theirs.at(bit / 8)) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

bool Covers(std::string_view entry, const Endpoint& endpoint) {
  if (entry == "*" || entry == endpoint.host) return true;
  if (const auto block = Split(entry, '/'); block.size() == 2) {
    return IsInBlock(endpoint.host, std::string(block[0]), ParseInteger(block[1]).value_or(-1));
  }
  entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
  const auto domain = Endpoint::Parse(entry, endpoint.port);
  return domain && domain->port == endpoint.port &&
         (endpoint.host == domain->host || endpoint.host.ends_with("." + domain->host));
}

Result<Route> PlanRoute(const Address& address, const std::string& chosen_proxy) {
  const Variable variable = ProxyVariableFor(address);
  const bool chosen = !chosen_proxy.empty();
  const std::string text = chosen ? chosen_proxy : variable.Read();
  if (text.empty() || IsExempt(address.endpoint, kNoProxy.Read()) ||
      (!chosen && IsExempt(address.endpoint, kLoopback))) {
    return Route{address};
  }
  const auto proxy = ParseProxy(text);
  if (!proxy) return proxy.error().In(chosen ? "the broker's proxy" : variable.lower_case);
  return Route{address, *proxy};
}

}  // namespace

std::string Route::ToText() const {
  return address.ToText() + (proxy ? " through the proxy " + proxy->endpoint.ToText() : "");
}

Result<std::vector<Route>> PlanRoutes(const BrokerAccess& broker) {
  if (broker.addresses.empty())
    return Invalid("no broker address is set: give one, such as mqtts://HOST:8883");
  std::vector<Route> routes;
  for (const std::string& text : broker.addresses) {
    const auto address = Address::Parse(text);
    if (!address) return Forward(address);
    const auto route = PlanRoute(*address, broker.proxy);
    if (!route) return Forward(route);
    routes.push_back(*route);
  }
  return routes;
}

bool IsExempt(const Endpoint& endpoint, std::string_view no_proxy) {
  return std::ranges::any_of(Split(no_proxy, ','), [&](auto entry) { return Covers(Trim(entry), endpoint); });
}

}  // namespace edgejobs::mqtt
