#include "broker-bridge/pki/certificates.h"
#include "common/crypto/pem.h"
#include "tests/stack/tokens/fixture.h"
#include "tests/support/free_port.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;

// Each test changes its broker, and so has a stack of its own.
struct OwnStack {
  Stack own;
};

class Moving : private OwnStack, public ImagedDevices {
 protected:
  Moving() : ImagedDevices(own) {}

  std::string FleetFile(const std::string& name) const {
    return Must(ReadFile(stack_.Path("fleet/" + name)));
  }
  void RestartBroker() const {
    stack_.Stop("broker");
    stack_.Start("broker");
  }
  // Gives its port.
  std::string AddListener(const std::string& host, std::string_view protocol) const {
    std::string port = std::to_string(FreePort());
    const std::string config = FleetFile("mosquitto.conf");
    const size_t begin = config.find('\n', config.find("\nlistener ") + 1);
    const std::string settings = config.substr(begin, config.find("\nlistener ", begin) - begin);
    Must(ReplaceFile(
        stack_.Path("fleet/mosquitto.conf"),
        fmt::format("{}\nlistener {} {}\nprotocol {}{}\n", config, port, host, protocol, settings),
        kPublicFile));
    return port;
  }
  [[nodiscard]] bool HasNewCa(const std::string& node) const {
    return Eventually([&] {
      return stack_.Get("edgenode", node)["status"]["authority"].String() == AuthorityOf(FleetFile("ca.crt"));
    });
  }
};

TEST_F(Moving, ToANewNameAndANewCaLosesNoNodeAndNoJob) {
  const std::string port = AddListener("127.0.0.2", "mqtt");
  Plugin({"set-broker", "mqtts://127.0.0.2:" + port});
  RestartBroker();
  MakeImage("shops", {"--auto-approve"});
  files_.Write("shops/config.yaml", "targets: {self: {healthyFor: 0, startTimeout: 10s}}\n");
  auto awake = Boot("shops", "awake");
  auto asleep = Boot("shops", "asleep");
  AwaitOnline(stack_, "awake");
  AwaitOnline(stack_, "asleep");
  asleep->Stop();
  AwaitOnline(stack_, "asleep", false);
  // The node is offline while it tries the address, and the plan is not ready meanwhile.
  EXPECT_THAT(
      Plugin(Words("plan astray --nodes awake --target self --set broker=mqtts://127.0.0.4:" + port), 1),
      HasSubstr("1 failed"));
  stack_.MustKubectl({"delete", "nodeplan", "astray"});
  EXPECT_THAT(Plugin({"set-broker", "mqtt://127.0.0.2:" + port}, 1), HasSubstr("TLS"));
  const std::vector<std::string> nodes{"awake", "asleep", "edge-1"};
  stack_.Apply(PrePull("across", {stack_.Env("REGISTRY") + "/demo/app:v1"})
                   .On(nodes)
                   .With("timeoutSeconds", 600)
                   .Manifest());

  const std::string address = "mqtts://127.0.0.3:" + AddListener("127.0.0.3", "mqtt");
  const std::string old_ca = FleetFile("ca.crt");
  Plugin({"set-broker", address});
  Plugin({"rotate-ca"});
  RestartBroker();
  Plugin({"plan", "move", "--nodes", "awake,asleep", "--target", "self", "--set", "broker=" + address,
          "--no-wait"});
  ASSERT_TRUE(HasNewCa("awake") && HasNewCa("edge-1")) << awake->Output() << stack_.Log("bridge");
  EXPECT_THAT(Plugin({"rotate-ca", "--retire"}, 3),
              testing::AllOf(HasSubstr("asleep"), HasSubstr("the token shops")));

  asleep = Boot("shops", "asleep");
  ASSERT_TRUE(HasNewCa("asleep")) << asleep->Output();
  AwaitPhase(stack_, "across", "Completed");
  stack_.MustKubectl({"wait", "--for=condition=Ready", "nodeplan/move", "--timeout=90s"});
  Plugin({"token", "delete", "shops"});
  Plugin({"rotate-ca", "--retire"});
  EXPECT_THAT(Plugin({"rotate-ca", "--retire"}), HasSubstr("no old CA"));
  EXPECT_THAT(Plugin({"set-broker", "--retire-name", "127.0.0.3"}, 1), HasSubstr("still have"));
  Plugin({"set-broker", "--retire-name", "127.0.0.2"});
  EXPECT_THAT(pki::HostsOf(FleetFile("broker.crt")), testing::Not(testing::Contains("127.0.0.2")));
  EXPECT_THAT(FleetFile("ca.crt"), testing::Not(HasSubstr(old_ca)));
  EXPECT_EQ(SplitPem(FleetFile("ca.key")).size(), 1);

  asleep->Stop();
  RestartBroker();
  asleep = Boot("shops", "asleep");
  Plugin({"pull", stack_.Env("REGISTRY") + "/demo/app:v2", "--nodes", Join(nodes, ","), "--timeout", "80s"});
  EXPECT_THAT(asleep->Output(), HasSubstr("connected to the broker at " + address));
}

class Revoking : public Moving {};

TEST_F(Revoking, DisconnectsThatDeviceAndNoOtherOverEitherProtocol) {
  const StringMap addresses{{"tls", stack_.Env("BROKER")},
                            {"wss", "wss://127.0.0.1:" + AddListener("127.0.0.1", "websockets")}};
  RestartBroker();
  for (const auto& [name, address] : addresses) {
    Plugin({"set-broker", address});
    MakeImage(name, {"--auto-approve"});
    const auto kept = Boot(name, name + "-kept");
    const auto stolen = Boot(name, name + "-stolen");
    AwaitOnline(stack_, name + "-kept");
    AwaitOnline(stack_, name + "-stolen");
    // With no fleet directory, only the bridge can tell the broker.
    stack_.Kubectl({"edgejobs", "revoke", name + "-stolen", "--fleet-dir", files_.Path("none")});
    EXPECT_TRUE(stolen->EventuallyPrints("lost the broker")) << stolen->Output();
    EXPECT_TRUE(stolen->EventuallyPrints("cannot connect")) << stolen->Output();
    Plugin({"pull", stack_.Env("REGISTRY") + "/demo/app:v1", "--nodes", name + "-kept"});
    EXPECT_EQ(Occurrences(stolen->Output(), "connected to the broker"), 1) << stolen->Output();
    EXPECT_EQ(Occurrences(kept->Output(), "lost the broker"), 0) << kept->Output();
  }
}

}  // namespace
}  // namespace edgejobs::test
