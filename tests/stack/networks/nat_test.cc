#include "tests/support/faults/fixture.h"
#include "tests/support/free_port.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;

// stack 198.18.0.1 --- 198.18.0.2 router 198.19.0.1 --- 198.19.0.2 device
constexpr const char* kStackAddress = "198.18.0.1";

constexpr const char* kRouterRules = R"(
table ip router {
  chain input { type filter hook input priority filter; policy drop; }
  chain forward {
    type filter hook forward priority filter; policy drop;
    ct state established accept
    iifname "lan" ct state new accept
    iifname "wan" tcp flags syn counter drop
  }
  chain postrouting { type nat hook postrouting priority srcnat; oifname "wan" masquerade; }
}
)";

// The stack listens on loopback alone.
constexpr const char* kStackRules = R"(
table ip stack {
  chain prerouting { type nat hook prerouting priority dstnat; iifname "uplink" dnat to 127.0.0.1; }
}
)";

// A network namespace that lasts as long as this object and whatever was started in it.
class Network {
 public:
  Network() {
    if (!holder_.EventuallyPrints("ready")) throw std::runtime_error("no namespace: " + holder_.Output());
    Do("ip link set lo up");
  }

  std::string Id() const { return std::to_string(holder_.Pid()); }
  Argv Enter() const { return {"nsenter", "--net", "--target", Id()}; }
  std::string Do(std::string_view command, std::string_view input = {}) const {
    return MustRun(Concat(Enter(), Words(command)), input);
  }

 private:
  Process holder_{{"unshare", "--net", "sh", "-c", "echo ready && exec sleep infinity"}};
};

// edge-1 and its containerd are behind a router that masquerades and lets nothing in.
class Nat : public FaultTest {
 protected:
  void SetUp() override {
    Wire();
    const std::string broker =
        fmt::format("mqtts://{}:{}", kStackAddress, Split(stack_.Env("BROKER"), ':').back());
    CertifyBrokerForItsOuterAddress();
    rig_.SetBroker("edge-1", "addresses", Json::Array({broker}));
    rig_.Configure("edge-1", "keepAlive", "2s");
    const std::string mirror = stack_.Path("edge-1/containerd/hosts/" + registry_.Address());
    Must(MakeDirectory(mirror, 0755));
    Must(ReplaceFile(mirror + "/hosts.toml",
                     fmt::format("[host.'http://{}:{}']\n", kStackAddress, registry_.Port()), kPublicFile));
    // The stack's usual test for readiness sees only the sockets of its own network.
    rig_.Edit("containerd-1", "parts/containerd-1.ready", [&](std::string& command) {
      command = fmt::format("ctr\n--address\n{}\nversion\n", stack_.RuntimeSocket("edge-1"));
    });
    for (const char* part : {"containerd-1", "edge-1"}) {
      rig_.Wrap(part, Concat({"no_proxy=*", "NO_PROXY=*"}, device_.Enter()));
      rig_.Start(part);
    }
  }

  void TearDown() override {
    FaultTest::TearDown();
    MustRun(Words("ip link delete uplink"));
    MustRun(Words("nft delete table ip stack"));
  }

  Network router_;
  Network device_;

 private:
  void Wire() const {
    MustRun(Words("ip link add name uplink type veth peer name wan netns " + router_.Id()));
    MustRun(Words("ip address add 198.18.0.1/24 dev uplink"));
    MustRun(Words("ip link set uplink up"));
    MustRun(Words("ip route add 198.19.0.0/24 via 198.18.0.2"));
    MustRun(Words("sysctl net.ipv4.conf.uplink.route_localnet=1"));
    MustRun(Words("nft -f -"), kStackRules);

    router_.Do("ip link add name lan type veth peer name eth0 netns " + device_.Id());
    router_.Do("ip -batch -",
               "address add 198.18.0.2/24 dev wan\naddress add 198.19.0.1/24 dev lan\n"
               "link set wan up\nlink set lan up\n");
    router_.Do("nft -f -", kRouterRules);
    // Strict tracking keeps the router from picking up a connection that it has forgotten.
    router_.Do("sysctl net.ipv4.ip_forward=1 net.netfilter.nf_conntrack_tcp_loose=0");
    device_.Do("ip -batch -",
               "address add 198.19.0.2/24 dev eth0\nlink set eth0 up\nroute add default via 198.19.0.1\n");
  }

  void CertifyBrokerForItsOuterAddress() {
    rig_.Edit("broker", "fleet/broker.crt", [&](std::string& certificate) {
      certificate =
          MustRun({"openssl", "req", "-x509", "-subj", "/CN=broker", "-key", stack_.Path("fleet/broker.key"),
                   "-CA", stack_.Path("fleet/ca.crt"), "-CAkey", stack_.Path("fleet/ca.key"), "-addext",
                   fmt::format("subjectAltName=IP:127.0.0.1,IP:{}", kStackAddress)});
    });
    rig_.Start("broker");
  }
};

TEST_F(Nat, ANodeThatNothingCanReachFinishesAJob) {
  CreateJob({"edge-1"});
  ExpectJobSucceeds();
  EXPECT_THAT(Log("broker"), testing::ContainsRegex("from 198.18.0.2:[0-9]+ as edge-1"));
  // The way in is closed: the router drops a connection from outside.
  const Process inbound({"curl", "--disable", "--noproxy", "*", fmt::format("198.19.0.2:{}", FreePort())});
  EXPECT_TRUE(Eventually([&] { return Occurrences(router_.Do("nft list ruleset"), "packets 0 ") == 0; }));
}

TEST_F(Nat, ANodeWhoseMappingIsDroppedInSilenceFinishesAJob) {
  ASSERT_TRUE(EventuallyLogs("edge-1", "connected to the broker"));
  router_.Do("conntrack --flush");
  CreateJob({"edge-1"});
  ExpectJobSucceeds();
  EXPECT_THAT(Log("edge-1"), HasSubstr("lost the broker"));
}

}  // namespace
}  // namespace edgejobs::test
