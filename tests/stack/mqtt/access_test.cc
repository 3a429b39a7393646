#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "common/mqtt/paho/relay.h"
#include "common/mqtt/route.h"
#include "tests/stack/mqtt/link_fixture.h"
#include "tests/support/must.h"
#include "tests/support/socket.h"

namespace edgejobs::mqtt {
namespace {

using test::Certificates;
using test::FreePort;
using test::Mosquitto;
using ::testing::HasSubstr;
using ::testing::Not;

// While it lives, this thread and those that it starts see `source` in place of `path`.
class Overlay {
 public:
  Overlay(const std::string& source, std::string path) : path_(std::move(path)) {
    if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount(source.c_str(), path_.c_str(), nullptr, MS_BIND, nullptr) != 0) {
      test::Must<void>(SystemError("mount over", path_));
    }
  }
  ~Overlay() { umount2(path_.c_str(), MNT_DETACH); }

 private:
  std::string path_;
};

class Access : public LinkTest {
 protected:
  Access() { ClearProxyVariables(); }
  ~Access() override { ClearProxyVariables(); }

  static void ClearProxyVariables() {
    for (const char* name :
         {"http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}) {
      unsetenv(name);
    }
  }

  void ExpectEcho(const ClientSettings& settings) {
    Peer& peer = Connect(settings);
    EXPECT_TRUE(Echoes(peer)) << settings.broker.addresses.front();
    peer.link.reset();
  }

  void ExpectRefusal(const ClientSettings& settings, std::string_view cause) {
    Peer& peer = Open(settings);
    EXPECT_TRUE(RunUntilLogged(cause)) << cause;
    EXPECT_EQ(peer.ups, 0);
    peer.link.reset();
  }

  const Certificates& certificates_ = Certificates::Shared();
  const int port_ = FreePort();
};

TEST_F(Access, MutualTlsWorksByNameAndByAddress) {
  const Mosquitto broker(certificates_.Listener(port_));
  ExpectEcho(Secure("mqtts://localhost", port_));
  ExpectEcho(Secure("mqtts://127.0.0.1", port_));
}

TEST_F(Access, WebSocketsWorkWithAndWithoutTls) {
  const int plain_port = FreePort();
  const Mosquitto broker(fmt::format("{}{}listener {} 127.0.0.1\n{}", certificates_.Listener(port_),
                                     test::kWebSockets, plain_port, test::kWebSockets));
  for (const auto& settings :
       {Secure("wss://localhost", port_), Plain(fmt::format("ws://127.0.0.1:{}/", plain_port))}) {
    Peer& peer = Connect(settings);
    const Publication large{"echo", std::string(20'000, 'x')};
    peer.link->Publish(large);
    for (int i = 0; i < 500; ++i) peer.link->Publish({"echo", "small"});
    ASSERT_TRUE(Echoes(peer));
    EXPECT_EQ(std::ranges::count(peer.messages, large), 1);
    EXPECT_EQ(peer.messages.size(), 502);
    peer.link.reset();
  }
}

TEST_F(Access, EachProblemInTlsIsRefusedAndNamed) {
  const int expired_port = FreePort();
  const int elsewhere_port = FreePort();
  const Mosquitto broker(certificates_.Listener(port_) + certificates_.Listener(expired_port, "expired") +
                         certificates_.Listener(elsewhere_port, "elsewhere"));
  ExpectRefusal(Secure("mqtts://127.0.0.1", expired_port), "check this machine's clock");
  ExpectRefusal(Secure("mqtts://127.0.0.1", elsewhere_port), "certificate is not for 127.0.0.1");
  ExpectRefusal(Secure("mqtts://localhost", elsewhere_port), "certificate is not for localhost");
  ExpectRefusal(Secure("mqtts://127.0.0.1", broker.Port()), "check that the port speaks TLS");
  ExpectRefusal(Plain(fmt::format("mqtt://127.0.0.1:{}", port_)),
                "check that the scheme and path suit its port");

  ClientSettings distrustful = Secure("mqtts://127.0.0.1", port_);
  distrustful.broker.ca_pem = certificates_.Read("stranger.crt");
  ExpectRefusal(distrustful, "certificate is not trusted");

  ClientSettings stranger = Secure("mqtts://127.0.0.1", port_);
  stranger.broker.key_pem = certificates_.Read("stranger.key");
  ExpectRefusal(stranger, "certificate, key or CA is unusable");
  stranger.broker.certificate_pem = certificates_.Read("stranger.crt");
  ExpectRefusal(stranger, "the broker refused our TLS certificate");
}

TEST_F(Access, ANameThatDoesNotResolveIsNamed) {
  // The resolver refuses a label this long without asking any server.
  ExpectRefusal(Plain("mqtt://" + std::string(70, 'x') + ".invalid"), "DNS gives no address");
}

TEST_F(Access, APasswordWorksAndAWrongOneIsNamedButNotShown) {
  const std::string passwords = folder_.Path("passwords");
  test::MustRun({"mosquitto_passwd", "-c", "-b", passwords, "device", "right-password"});
  const Mosquitto broker("password_file " + passwords);
  ClientSettings settings = Plain(broker.Address());
  settings.broker.username = "device";
  settings.broker.password = "wrong-password";
  ExpectRefusal(settings, "not authorised; check the user name and password");
  settings.broker.password = "right-password";
  ExpectEcho(settings);
  EXPECT_THAT(Log(), Not(HasSubstr("-password")));
}

TEST_F(Access, AConnectProxyCarriesEachScheme) {
  const int websocket_port = FreePort();
  const Mosquitto broker(certificates_.Listener(port_) + certificates_.Listener(websocket_port) +
                         test::kWebSockets);
  const int proxy_port = FreePort();
  const std::string config =
      fmt::format("Port {}\nListen 127.0.0.1\nBasicAuth device secret-word\n", proxy_port);
  const test::Process proxy({"tinyproxy", "-d", "-c", folder_.Write("tinyproxy.conf", config)});
  ASSERT_TRUE(test::Eventually([&] { return test::Listens(proxy_port); }));

  for (ClientSettings settings : {Secure("mqtts://localhost", port_),
                                  Secure("wss://127.0.0.1", websocket_port), Plain(broker.Address())}) {
    settings.broker.proxy = fmt::format("http://device:secret%2Dword@127.0.0.1:{}/", proxy_port);
    ExpectEcho(settings);
    const std::string target = Address::Parse(settings.broker.addresses.front())->endpoint.ToText();
    EXPECT_TRUE(proxy.EventuallyPrints("CONNECT " + target));
  }
  ClientSettings anonymous = Plain(broker.Address());
  anonymous.broker.proxy = fmt::format("127.0.0.1:{}", proxy_port);
  ExpectRefusal(anonymous, "the proxy answered HTTP 407");
  EXPECT_THAT(Log(), Not(HasSubstr("secret")));
}

TEST_F(Access, NoProxyKeepsPahoFromTheEnvironmentsProxy) {
  const Mosquitto broker(certificates_.Listener(port_));
  const std::string dead_proxy = fmt::format("http://127.0.0.1:{}", FreePort());
  setenv("http_proxy", dead_proxy.c_str(), 1);
  setenv("https_proxy", dead_proxy.c_str(), 1);
  setenv("no_proxy", "127.0.0.1", 1);
  ExpectEcho(Plain(broker.Address()));
  ExpectEcho(Secure("mqtts://127.0.0.1", port_));
  EXPECT_STREQ(std::getenv("http_proxy"), dead_proxy.c_str());
  EXPECT_STREQ(std::getenv("https_proxy"), dead_proxy.c_str());
  EXPECT_EQ(std::getenv("HTTPS_PROXY"), nullptr);
}

TEST_F(Access, ARelayedLinkCarriesABurstAndNoticesTheBrokersEnd) {
  Mosquitto broker;
  setenv("http_proxy", "", 1);
  Peer& peer = Connect(Plain(broker.Address()));
  for (int i = 0; i < 50; ++i) peer.link->Publish({"echo", std::string(100'000, 'x')});
  ASSERT_TRUE(RunUntil([&] { return peer.messages.size() == 50; }));
  broker.Start();
  ASSERT_TRUE(RunUntil([&] { return peer.ups == 2; }));
  peer.link.reset();
  EXPECT_TRUE(broker.Server().EventuallyPrints(" disconnected.")) << broker.Server().Output();
}

TEST_F(Access, ARelayServesNobodyWhoLacksItsPassword) {
  const Descriptor broker = test::ListenOn(port_);
  setenv("http_proxy", "", 1);
  const std::stop_token stop;
  const auto relay = test::Must(
      Relay::OpenIfNeeded({{.endpoint = {"127.0.0.1", static_cast<uint16_t>(port_)}}}, test::kWaitMax, stop));
  const int relay_port = relay->AsProxy().endpoint.port;
  const Descriptor stranger = test::ConnectTo(relay_port);
  ASSERT_TRUE(test::SendAll(stranger, "CONNECT broker:1883 HTTP/1.1\r\n\r\n"));
  EXPECT_FALSE(relay->Serve(test::kWaitMax, stop));
  EXPECT_FALSE(test::Listens(relay_port));
}

TEST_F(Access, TlsWorksToAnIpv6Address) {
  const int elsewhere_port = FreePort();
  const Mosquitto broker(certificates_.Listener(port_, "broker", "::1") +
                         certificates_.Listener(elsewhere_port, "elsewhere", "::1"));
  ExpectEcho(Secure("mqtts://[::1]", port_));
  ExpectRefusal(Secure("mqtts://[::1]", elsewhere_port), "certificate is not for ::1");
}

TEST_F(Access, EachAddressOfANameIsTriedAndTheNameIsStillVerified) {
  const int elsewhere_port = FreePort();
  const Mosquitto broker(certificates_.Listener(port_, "broker", "::1") +
                         certificates_.Listener(elsewhere_port, "elsewhere", "::1"));
  const Overlay hosts(folder_.Write("hosts", "127.0.0.1 both.test\n::1 both.test\n"), "/etc/hosts");
  ExpectEcho(Secure("mqtts://both.test", port_));
  ExpectRefusal(Secure("mqtts://both.test", elsewhere_port), "certificate is not for both.test");
  ExpectRefusal(Secure("mqtts://both.test", FreePort()), "check that the broker runs there");
}

TEST_F(Access, TheAddressNamesTheProtocolForAlpn) {
  const Descriptor listener = test::ListenOn(port_);
  ClientSettings settings = Secure("mqtts://127.0.0.1", port_);
  settings.broker.addresses.front() += "?alpn=x-shop-mqtt";
  std::atomic<int> named = 0;
  std::atomic<int> hellos = 0;
  const std::jthread server([&] {
    // Paho's, and then the probe's.
    for (; hellos < 2; ++hellos) {
      const Descriptor client(accept4(listener.Get(), nullptr, nullptr, SOCK_CLOEXEC));
      std::array<char, 8192> hello{};
      const ssize_t count = std::max<ssize_t>(0, read(client.Get(), hello.data(), hello.size()));
      if (std::string_view(hello.data(), count).find("\x0bx-shop-mqtt") != std::string_view::npos) ++named;
    }
  });
  Open(settings);
  EXPECT_TRUE(RunUntil([&] { return hellos == 2; }));
  shutdown(listener.Get(), SHUT_RDWR);
  EXPECT_EQ(named, 2);
}

TEST_F(Access, TheBrokersShorterKeepAliveIsUsed) {
  Mosquitto broker("max_keepalive 10");
  Peer& peer = Connect(Plain(broker.Address()));
  EXPECT_EQ(TimesLogged("wants a keep-alive of 10 s"), 1);
  EXPECT_TRUE(Echoes(peer));
  EXPECT_EQ(peer.attempts, 2);
  EXPECT_TRUE(broker.Server().EventuallyPrints("k10"));
}

TEST_F(Access, ASocketThatCannotBeFoundIsLogged) {
  const Mosquitto broker;
  const std::string warning = "cannot find the connection's socket";
  ExpectEcho(Plain(broker.Address()));
  EXPECT_EQ(TimesLogged(warning), 0);
  const test::TempDir empty;
  const Overlay descriptors(empty.Path(), "/proc/self/fd");
  ExpectEcho(Plain(broker.Address()));
  EXPECT_EQ(TimesLogged(warning), 1);
}

TEST_F(Access, TheEnvironmentChoosesEachRoutesProxy) {
  setenv("HTTPS_PROXY", "http://user:password@secure.invalid:3128", 1);
  setenv("http_proxy", "plain.invalid", 1);
  setenv("NO_PROXY", "inside.invalid", 1);
  const auto routes =
      PlanRoutes({{"wss://a.invalid", "mqtt://a.invalid", "mqtts://b.inside.invalid", "ws://[::1]"}});
  std::vector<std::string> texts;
  for (const Route& route : routes.value()) texts.push_back(route.ToText());
  EXPECT_THAT(texts, ::testing::ElementsAre("wss://a.invalid:443/mqtt through the proxy secure.invalid:3128",
                                            "mqtt://a.invalid:1883 through the proxy plain.invalid:80",
                                            "mqtts://b.inside.invalid:8883", "ws://[::1]:80/mqtt"));
}

TEST_F(Access, BadSettingsAreNamedAndSecretsAreNot) {
  const std::vector<std::string> good = {"mqtts://a.invalid"};
  const std::pair<BrokerAccess, const char*> cases[] = {
      {{}, "no broker address"},
      {{{"a.invalid:8883"}}, "must start with mqtts://"},
      {{{"mqtts://a.invalid:70000"}}, "port"},
      {{{"mqtts://"}}, "host"},
      {{{"mqtts://a.invalid/path"}}, "take a path"},
      {{{"wss://a.invalid/a\r\nb"}}, "percent-encoded"},
      {{{"mqtt://a.invalid?alpn=mqtt"}}, "only mqtts:// takes alpn"},
      {{{"mqtts://a.invalid?alpn="}}, "one protocol's name"},
      {{{"mqtts://user:hunter2@a.invalid"}}, "own settings"},
      {{.addresses = good, .ca_pem = "/etc/ca.crt"}, "not in PEM form"},
      {{.addresses = good, .key_pem = "-----BEGIN hunter2"}, "given together"},
      {{.addresses = good, .password = "hunter2"}, "needs a user name"},
      {{.addresses = good, .proxy = "socks5://user:hunter2@p.invalid"}, "only an http:// proxy"},
  };
  EventLoop loop;
  for (const auto& [broker, cause] : cases) {
    const auto link = Client::Open(loop, {broker}, {});
    ASSERT_FALSE(link) << cause;
    EXPECT_THAT(link.error().message, HasSubstr(cause));
    EXPECT_THAT(link.error().message, Not(HasSubstr("hunter2")));
  }
}

}  // namespace
}  // namespace edgejobs::mqtt
