#include "common/mqtt/netcheck/probe.h"

#include <poll.h>

#include <array>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"

namespace edgejobs::mqtt {
namespace {

constexpr Duration kProbeConnectTimeout = 8s;
constexpr Duration kAlertWaitMax = 1s;
constexpr Duration kPollInterval = 25ms;
constexpr size_t kProxyReplyBytesMax = 8192;
constexpr int64_t kHttpSuccessLast = 299;

std::string TunnelRequest(const Proxy& proxy, const Endpoint& target) {
  std::string request = fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n", target.ToText());
  if (!proxy.credentials.empty()) {
    const std::string credentials = PercentDecode(proxy.credentials.substr(0, proxy.credentials.size() - 1));
    request += fmt::format("Proxy-Authorization: Basic {}\r\n", ToBase64(credentials));
  }
  return request + "\r\n";
}

class Probe {
 public:
  Probe(const Route& route, Duration timeout, const std::stop_token& stop)
      : route_(route), stop_(stop), deadline_(ReadClocks().instant + timeout) {}

  Result<> Open() {
    if (auto dialled = Dial(); !dialled) return dialled;
    return route_.proxy ? Tunnel(*route_.proxy) : Result<>();
  }

  Result<> Run(const BrokerAccess& broker) {
    if (auto opened = Open(); !opened) return opened;
    return route_.address.tls ? ShakeHands(broker) : Result<>();
  }

  Descriptor TakeSocket() { return stream_.TakeSocket(); }
  RouteFailure Describe(const Error& error) const { return {stage_, error.message, stream_.Alert()}; }

 private:
  // Repeats `step` until it gives true or an error.
  template <typename Step>
  Result<> Await(Instant deadline, Step step) {
    while (!stop_.stop_requested() && ReadClocks().instant < deadline) {
      const Result<bool> done = step();
      if (!done) return Forward(done);
      if (*done) return {};
      pollfd readable{stream_.Socket(), POLLIN, 0};
      poll(&readable, 1, kPollInterval.count());
    }
    return Fail(ErrorKind::kNotFound, "no answer; check the address, and any firewall on the way");
  }

  Result<> Dial() {
    const auto addresses = Resolve(route_.FirstHop());
    if (!addresses) return Forward(addresses);
    stage_ = Stage::kTcp;
    Result<> outcome;
    for (auto left = std::ssize(*addresses); const SocketAddress& address : *addresses) {
      // A silent address leaves time for the others.
      const Instant now = ReadClocks().instant;
      outcome = DialOne(address, now + (deadline_ - now) / left--);
      if (outcome) return outcome;
    }
    if (outcome.error().kind != ErrorKind::kUnavailable) return outcome;
    return Fail(ErrorKind::kUnavailable, "{}; check that the {} runs there, and the network on the way",
                outcome.error().message, route_.proxy ? "proxy" : "broker");
  }

  Result<> DialOne(const SocketAddress& address, Instant deadline) {
    auto stream = Stream::Dial(address);
    if (!stream) return Forward(stream);
    stream_ = *std::move(stream);
    return Await(deadline, [&] { return stream_.Establish(); });
  }

  Result<> Tunnel(const Proxy& proxy) {
    stage_ = Stage::kProxy;
    std::string unsent = TunnelRequest(proxy, route_.address.endpoint);
    std::string reply;
    const auto answered = Await(deadline_, [&]() -> Result<bool> {
      if (!unsent.empty()) unsent.erase(0, stream_.Write(unsent).value_or(0));
      const auto count = stream_.Read(buffer_);
      if (!count) return count.error().In("the proxy opened no tunnel");
      reply.append(buffer_.data(), *count);
      return reply.find("\r\n\r\n") != std::string::npos || reply.size() > kProxyReplyBytesMax;
    });
    const std::vector<std::string_view> words = Split(reply, ' ');
    const int64_t status = words.size() > 1 ? ParseInteger(words[1].substr(0, 3)).value_or(0) : 0;
    if (status > kHttpSuccessLast) {
      return Invalid(
          "the proxy answered HTTP {}; check its credentials, and that it allows and reaches port {}", status,
          route_.address.endpoint.port);
    }
    if (answered && status == 0) return Invalid("the proxy does not speak HTTP; check its address");
    return answered;
  }

  Result<> ShakeHands(const BrokerAccess& broker) {
    stage_ = Stage::kTls;
    const auto trust = TlsClient::Trusting(broker.ca_pem);
    if (!trust) return Forward(trust);
    const auto client = trust->As(broker.certificate_pem, broker.key_pem);
    if (!client) return Forward(client);
    stream_.StartTls(*client, route_.address.endpoint.host, route_.address.alpn);
    if (auto shaken = Await(deadline_, [&] { return stream_.Establish(); }); !shaken) return shaken;

    // In TLS 1.3 the server judges the client's certificate after the client's handshake has ended.
    const auto heard = Await(ReadClocks().instant + kAlertWaitMax, [&]() -> Result<bool> {
      const auto count = stream_.Read(buffer_);
      if (!count) return Forward(count);
      return *count > 0 || stream_.IsResumable();
    });
    if (heard || stream_.Alert() == TlsAlert::kNone) return {};
    return Invalid(
        "the broker refused our TLS certificate ({}); the certificate must be current, not revoked, and from "
        "a CA that the broker "
        "trusts",
        heard.error().message);
  }

  const Route& route_;
  const std::stop_token& stop_;
  const Instant deadline_;
  Stage stage_ = Stage::kDns;
  Stream stream_;
  std::array<char, 1024> buffer_{};
};

}  // namespace

std::optional<RouteFailure> DiagnoseRoute(const Route& route, const BrokerAccess& broker,
                                          const std::stop_token& stop) {
  Probe probe(route, kProbeConnectTimeout, stop);
  const Result<> way = probe.Run(broker);
  if (way || stop.stop_requested()) return std::nullopt;
  return probe.Describe(way.error());
}

Result<Descriptor> OpenRoute(const Route& route, Duration timeout, const std::stop_token& stop) {
  Probe probe(route, timeout, stop);
  if (const Result<> opened = probe.Open(); !opened) return Forward(opened);
  return probe.TakeSocket();
}

}  // namespace edgejobs::mqtt
