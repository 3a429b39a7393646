#include "tests/support/faults/fixture.h"
#include "tests/support/free_port.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;

// stack 198.18.0.1 --- 198.18.0.2 router 198.19.0.1 --- 198.19.0.2 edge-1, 198.19.0.3 edge-2, and so on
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
    CertifyBrokerForItsOuterAddress();
    MoveBehindTheRouter(1);
  }

  void MoveBehindTheRouter(int number) {
    const std::string node = fmt::format("edge-{}", number);
    const std::string containerd = fmt::format("containerd-{}", number);
    const Network& device = devices_.emplace_back();
    router_.Do(
        "ip -batch -",
        fmt::format("link add name {0} type veth peer name eth0 netns {1}\nlink set {0} master lan up\n",
                    node, device.Id()));
    device.Do("ip -batch -",
              fmt::format(
                  "address add 198.19.0.{}/24 dev eth0\nlink set eth0 up\nroute add default via 198.19.0.1\n",
                  number + 1));

    const std::string broker =
        fmt::format("mqtts://{}:{}", kStackAddress, Split(stack_.Env("BROKER"), ':').back());
    rig_.SetBroker(node, "addresses", Json::Array({broker}));
    rig_.Configure(node, "keepAlive", "2s");
    rig_.Configure(node, "share", "0.0.0.0");
    const std::string mirror = stack_.Path(node + "/containerd/hosts/" + registry_.Address());
    Must(MakeDirectory(mirror, 0755));
    Must(ReplaceFile(mirror + "/hosts.toml",
                     fmt::format("[host.'http://{}:{}']\n", kStackAddress, registry_.Port()), kPublicFile));
    // The stack's usual test for readiness sees only the sockets of its own network.
    rig_.Edit(containerd, fmt::format("parts/{}.ready", containerd), [&](std::string& command) {
      command = fmt::format("ctr\n--address\n{}\nversion\n", stack_.RuntimeSocket(node));
    });
    for (const std::string& part : {containerd, node}) {
      rig_.Wrap(part, Concat({"no_proxy=*", "NO_PROXY=*"}, device.Enter()));
      rig_.Start(part);
    }
  }

  void TearDown() override {
    FaultTest::TearDown();
    MustRun(Words("ip link delete uplink"));
    MustRun(Words("nft delete table ip stack"));
  }

  Network router_;
  std::list<Network> devices_;

 private:
  void Wire() const {
    MustRun(Words("ip link add name uplink type veth peer name wan netns " + router_.Id()));
    MustRun(Words("ip address add 198.18.0.1/24 dev uplink"));
    MustRun(Words("ip link set uplink up"));
    MustRun(Words("ip route add 198.19.0.0/24 via 198.18.0.2"));
    MustRun(Words("sysctl net.ipv4.conf.uplink.route_localnet=1"));
    MustRun(Words("nft -f -"), kStackRules);

    router_.Do("ip link add name lan type bridge");
    router_.Do("ip -batch -",
               "address add 198.18.0.2/24 dev wan\naddress add 198.19.0.1/24 dev lan\n"
               "link set wan up\nlink set lan up\n");
    router_.Do("nft -f -", kRouterRules);
    // Strict tracking keeps the router from picking up a connection that it has forgotten.
    router_.Do("sysctl net.ipv4.ip_forward=1 net.netfilter.nf_conntrack_tcp_loose=0");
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

TEST_F(Nat, KillingTheFetcherCostsTheSiteUnderTwoImages) {
  constexpr size_t kImageBytes = size_t{4} << 20;
  for (const int number : {2, 3}) MoveBehindTheRouter(number);
  for (const std::string& node : NodeNames(kNodes)) {
    ASSERT_TRUE(EventuallyLogs("broker", " as " + node));
    AwaitOnline(stack_, node);
  }
  stack_.MustKubectl({"label", "edgenodes", "--all", "site=shop"});
  const std::string image = PushImageBehind(registry_, stack_, "site:v1", kImageBytes);
  registry_.Stall(kImageBytes * 3 / 4);
  stack_.Apply(PrePull("site", {image})
                   .On(NodeNames(kNodes))
                   .With("concurrency", kNodes)
                   .WithTransfer("siteLabel", "site")
                   .Manifest());
  ASSERT_TRUE(Eventually([&] { return registry_.BytesToClients() >= kImageBytes * 3 / 4; }));
  const Json status = StatusOf(stack_, "site");
  const StringMap states = NodeStates(status);
  const std::string fetcher = std::ranges::find(states, "InProgress", &StringMap::value_type::second)->first;
  rig_.Kill(fetcher);
  registry_.Cut();
  registry_.Pass();
  AwaitStatus(stack_, "site", "the other two",
              [](JsonView now) { return now["summary"]["succeeded"].Integer() == 2; });
  rig_.Start(fetcher);

  const Json end = AwaitPhase(stack_, "site", "Completed");
  for (const std::string& node : NodeNames(kNodes)) EXPECT_TRUE(stack_.HasImage(node, image)) << node;
  EXPECT_GT(NodeOf(end, fetcher)["transfer"]["peerBytes"].Integer(), 0);
  EXPECT_LT(registry_.BytesToClients(), 2 * kImageBytes);
}

}  // namespace
}  // namespace edgejobs::test
