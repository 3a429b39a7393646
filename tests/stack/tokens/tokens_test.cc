#include "common/enroll/token_file.h"
#include "common/protocol/enrollment.h"
#include "tests/stack/tokens/fixture.h"
#include "tests/support/mqtt_observer.h"
#include "tests/support/raw_image.h"
#include "tests/support/schemas/matches_schema.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Tokens : public ImagedDevices {
 protected:
  Tokens() : ImagedDevices(Shared()) {}
  static const Stack& Shared() {
    static const Stack stack;
    return stack;
  }
  void TearDown() override {
    stack_.MustKubectl({"delete", "enrollmenttokens,nodeplans,imageprepulljobs", "--all"});
    EXPECT_TRUE(HasRequests(0));
  }
  std::string KeyOf(const std::string& node) const {
    return stack_.Get("edgenode", node)["spec"]["publicKey"].String();
  }
};

TEST_F(Tokens, TwentyDevicesOfOneImageAreApprovedAtOnceAndAPlanUpgradesThem) {
  const MqttObserver observer(stack_);
  const auto program = [](std::string_view version) { return fmt::format("#!/bin/sh\necho {}\n", version); };
  PushRaw(stack_, "till:v2.0.0", {.layers = {{{"/till", program("v2.0.0")}}}});
  MakeImage("shops", {"--label", "fleet=prod"});
  std::vector<std::unique_ptr<Process>> devices;
  for (int number = 1; number <= 20; ++number) {
    const std::string name = fmt::format("shop-{}", number);
    MustRun({"cp", "--archive", files_.Path("shops"), files_.Path(name)});
    // They share one file system, so each needs paths of its own.
    Must(ReplaceFile(files_.Path(name + "/till"), program("v1.0.0"), 0755));
    files_.Write(
        name + "/config.yaml",
        fmt::format(
            "{{memThreshold: 100, cpuThreshold: 100, targets: {{till: {{image: {1}/till, files: {{/till: "
            "{0}/till}}, version: [{0}/till], "
            "stop: [rm, -f, {0}/up], start: [touch, {0}/up], health: [test, -e, {0}/up], healthyFor: 0}}}}}}",
            files_.Path(name), stack_.Env("REGISTRY")));
    devices.push_back(Boot("shops", name));
  }
  ASSERT_TRUE(HasRequests(20)) << devices[0]->Output();
  EXPECT_TRUE(devices[0]->EventuallyPrints("it waits for `kubectl edgejobs approve shop-1-"));
  const Outcome doctor = test::Run(
      {ProgramPath("edgejobs-edgecore"), "doctor", "--join", files_.Path("shop-1/join.yaml"), "--state-dir",
       files_.Path("shop-1/state"), "--runtime-socket", stack_.RuntimeSocket("edge-1")});
  EXPECT_THAT(doctor.out, HasSubstr("approve shop-1-"));

  EXPECT_EQ(Occurrences(Plugin({"approve", "--all", "--label", "ring=one"}), " created"), 20);
  for (int number = 1; number <= 20; ++number) AwaitOnline(stack_, fmt::format("shop-{}", number));
  // One at a time, since they share a containerd.
  Plugin(Words(
      "plan tills -l fleet=prod,ring=one --target till --version v2.0.0 --concurrency 1   --timeout 80s"));
  for (int number = 1; number <= 20; ++number)
    EXPECT_EQ(MustRun({files_.Path(fmt::format("shop-{}/till", number))}), "v2.0.0\n");
  EXPECT_TRUE(HasRequests(0));
  EXPECT_THAT(Plugin({"token", "list"}), HasSubstr("20/1000"));
  for (const char* type : {"enroll", "enrollment"})
    EXPECT_TRUE(MatchesSchema(observer.OfType(type).back().payload));

  // Its devices stay, and need it no more.
  Plugin({"token", "delete", "shops"});
  devices[0]->Stop();
  AwaitOnline(stack_, "shop-1", false);
  devices[0] = Boot("shops", "shop-1");
  AwaitOnline(stack_, "shop-1");
  const auto late = Boot("shops", "late");
  EXPECT_TRUE(late->EventuallyPrints("revoked")) << late->Output();
}

TEST_F(Tokens, AStolenOneTakesNoNameAndPassesNoCount) {
  MakeImage("stolen", {"--auto-approve", "--uses", "2"});
  const std::string key = KeyOf("edge-1");
  const auto thief = Boot("stolen", "edge-1");
  ASSERT_TRUE(thief->EventuallyPrints("approve --replace")) << thief->Output();
  EXPECT_THAT(Plugin({"approve", "--all"}), HasSubstr("another device is edge-1"));
  EXPECT_THAT(Plugin({"approve", "edge-1"}, 1), HasSubstr("--replace"));
  Plugin({"deny", "edge-1"});
  EXPECT_TRUE(thief->EventuallyPrints("denied"));
  EXPECT_EQ(KeyOf("edge-1"), key);

  const auto second = Boot("stolen", "second");
  AwaitOnline(stack_, "second");
  const auto third = Boot("stolen", "third");
  EXPECT_TRUE(third->EventuallyPrints("has had all of its 2 uses")) << third->Output();
  EXPECT_EQ(Uses("stolen"), 2);
  EXPECT_EQ(Requests().size(), 1);

  MakeImage("brief", {"--auto-approve", "--expires", "1s"});
  ASSERT_TRUE(Eventually([&] { return Occurrences(Plugin({"token", "list"}), "expired") == 1; }));
  EXPECT_TRUE(Boot("brief", "slow")->EventuallyPrints("has expired"));
}

TEST_F(Tokens, AStolenOneReadsNoTaskAndEvictsNoNode) {
  MakeImage("nosy");
  const TokenFile token = Must(ParseTokenFile(Must(ReadFile(files_.Path("nosy/join.yaml")))));
  const std::string seat = protocol::Seat{token.key.Public().Fingerprint()}.Identity();
  Process listener({"mosquitto_sub", "-L", stack_.Env("BROKER") + "/#", "-v", "-i", "edge-1", "--cafile",
                    files_.Write("ca", token.broker.ca_pem), "--cert",
                    files_.Write("crt", token.certificates[0]), "--key",
                    files_.Write("key", token.broker.key_pem)});
  const auto hears = [&](const std::string& marker) {
    return Eventually([&] {
      Publish(stack_, token.topics.OfAnswersTo(seat), marker);
      return Occurrences(listener.Output(), marker) > 0;
    });
  };
  const size_t connections = Occurrences(stack_.Log("edge-1"), "connected to the broker");
  ASSERT_TRUE(hears("before")) << listener.Output();
  Plugin({"pull", stack_.Env("REGISTRY") + "/demo/app:v1", "--nodes", "edge-1"});
  ASSERT_TRUE(hears("after"));
  EXPECT_THAT(listener.Output(), Not(HasSubstr("edge-1")));
  EXPECT_EQ(Occurrences(stack_.Log("edge-1"), "connected to the broker"), connections);

  listener.Stop();
  const auto publish = [&](const std::string& topic, const Argv& flags) {
    const Outcome outcome = test::Run(
        Concat({"mosquitto_pub", "-L",
                stack_.Env("BROKER") + "/" + Replaced(token.topics.OfAnswersTo(seat), "control/down", topic),
                "-V", "5", "-q", "1", "-m", "x", "--cafile", files_.Path("ca"), "--cert", files_.Path("crt"),
                "--key", files_.Path("key")},
               flags));
    return outcome.out + outcome.err;
  };
  EXPECT_EQ(publish("control/up", {}), "");
  EXPECT_THAT(publish("control/up", {"-r"}), HasSubstr("Not authorized"));
  EXPECT_THAT(publish("results/a/b", {}), HasSubstr("Not authorized"));
}

TEST_F(Tokens, AllLeavesOutTheNameOfANodeThatHasJoinedMeanwhile) {
  MakeImage("early");
  const auto device = Boot("early", "vault");
  ASSERT_TRUE(HasRequests(1));
  stack_.Apply("apiVersion: v1\nkind: Node\nmetadata: {name: vault}");
  EXPECT_THAT(Plugin({"approve", "--all"}), HasSubstr("must be approved by name"));
}

TEST_F(Tokens, AReplacementTakesTheNameAndItsLabels) {
  MakeImage("spares", {"--auto-approve", "--label", "shop=spare"});
  const auto broken = Boot("spares", "till", "broken");
  AwaitOnline(stack_, "till");
  stack_.MustKubectl({"label", "edgenode", "till", "shop=north", "--overwrite"});
  const auto spare = Boot("spares", "till", "spare");
  ASSERT_TRUE(HasRequests(1));
  EXPECT_THAT(Plugin({"approve", "--replace", "till"}), HasSubstr("till replaced"));
  EXPECT_TRUE(broken->EventuallyPrints("revoked")) << broken->Output();
  EXPECT_TRUE(spare->EventuallyPrints("connected to the broker")) << spare->Output();
  Plugin({"pull", stack_.Env("REGISTRY") + "/demo/app:v1", "-l", "shop=north"});
}

TEST_F(Tokens, AKillAtAnyStepLeavesOneNodeAndOneUse) {
  MakeImage("fragile");
  int64_t devices = 0;
  for (const std::string victim : {"agent", "bridge", "broker"}) {
    const std::string node = "after-" + victim;
    auto device = Boot("fragile", node);
    const auto kill = [&] {
      if (victim == "agent") {
        device->Kill();
        device = Boot("fragile", node);
      } else {
        stack_.Kill(victim);
        stack_.Start(victim);
      }
    };
    ASSERT_TRUE(device->EventuallyPrints("asks for enrolment"));
    kill();
    ASSERT_TRUE(Eventually([&] { return Uses("fragile") > devices; })) << device->Output();
    kill();
    ASSERT_TRUE(HasRequests(1));
    Plugin({"approve", node});
    kill();
    AwaitOnline(stack_, node);
    EXPECT_TRUE(HasRequests(0));
    EXPECT_EQ(Uses("fragile"), ++devices);
  }
}

}  // namespace
}  // namespace edgejobs::test
