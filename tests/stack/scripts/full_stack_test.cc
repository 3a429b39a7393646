// The contract of scripts/stack with every piece running, and the demo that stands on it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "tests/support/mqtt_observer.h"
#include "tests/support/paths.h"
#include "tests/support/stack.h"

namespace edgejobs::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

void PrePull(const Stack& stack, const std::string& name, const std::string& image) {
  stack.Apply(fmt::format(R"(
apiVersion: operations.kubeedge.io/v1alpha2
kind: ImagePrePullJob
metadata: {{name: {}}}
spec:
  imagePrePullTemplate: {{images: ["{}"], nodeNames: [edge-1, edge-2], concurrency: 2}}
)",
                          name, image));
  stack.MustKubectl({"wait", "--for=condition=Complete", "--timeout=120s", "imageprepulljob/" + name});
}

void ExpectMqttAccess(const Stack& stack) {
  EXPECT_THAT(RetainedTopics(stack),
              UnorderedElementsAre("edgejobs/v1/nodes/edge-1/presence", "edgejobs/v1/nodes/edge-2/presence"));
  const Outcome watched = stack.Run({"sh", "-c", "mosquitto_sub $MQTT_WATCH -v -t 'edgejobs/#' -C 1 -W 60"});
  EXPECT_THAT(watched.out, HasSubstr(R"("type":"presence")"));

  const MqttObserver observer(stack, "edgejobs/v1/note");
  stack.Run({"sh", "-c", "mosquitto_pub $MQTT_WATCH -q 1 -t edgejobs/v1/note -m forbidden"});
  const std::string binary("two\nlines\0\xff", 11);
  Publish(stack, "edgejobs/v1/note", binary);
  observer.CatchUp();
  ASSERT_EQ(observer.Messages().size(), 1);
  EXPECT_EQ(observer.Messages().front().payload, binary);
}

void ExpectLeastPrivilege(const Stack& stack) {
  const auto can = [&](const Argv& what) {
    return stack.Kubectl(Concat({"--kubeconfig", stack.Path("bridge/kubeconfig"), "auth", "can-i"}, what))
        .out;
  };
  EXPECT_EQ(can({"list", "secrets", "--namespace", "default"}), "yes\n");
  EXPECT_EQ(can({"list", "secrets", "--namespace", "kube-system"}), "no\n");
  EXPECT_EQ(can({"create", "pods"}), "no\n");
}

TEST(FullStack, KeepsItsContractAcrossARestartOfEveryPart) {
  const Stack stack({.nodes = 2});
  for (const char* node : {"edge-1", "edge-2"}) {
    EXPECT_TRUE(stack.Get("edgenode", node)["status"]["online"].Bool()) << node;
  }
  EXPECT_EQ(stack.Kubectl({"edgejobs", "--help"}).exit_code, 0);
  ExpectMqttAccess(stack);
  ExpectLeastPrivilege(stack);

  stack.Configure("edge-1", "diskThreshold", "100");
  for (const char* part : {"edge-1", "bridge", "containerd-1", "registry", "broker", "apiserver"}) {
    const pid_t before = stack.Pid(part);
    stack.Stop(part);
    stack.Start(part);
    EXPECT_NE(stack.Pid(part), before) << part;
  }
  EXPECT_TRUE(Exists(stack.Path("broker/data/mosquitto.db")));

  const std::string image = stack.Env("REGISTRY") + "/demo/app:v2";
  PrePull(stack, "after-restarts", image);
  EXPECT_TRUE(stack.HasImage("edge-1", image));
  EXPECT_THAT(stack.Log("edge-2"), HasSubstr("after-restarts"));
  stack.RemoveImages("edge-1");
  EXPECT_THAT(stack.Images("edge-1"), IsEmpty());
}

class DemoTest : public testing::Test {
 protected:
  void ExpectNothingLeft() const {
    EXPECT_EQ(test::Run({"pgrep", "--list-full", "--full", folder_.Path()}).out, "");
    EXPECT_EQ(MustRun({"ls", folder_.Path()}), "");
  }

  TempDir folder_;
  Process demo_{{SourcePath("scripts/lib/run-demo"), ProgramPath("")},
                {.environment = {{"TMPDIR", folder_.Path()}}}};
};

TEST_F(DemoTest, CompletesAJobOnThreeNodes) {
  ASSERT_EQ(demo_.Wait(5min), 0) << demo_.Output();
  EXPECT_THAT(demo_.Output(), ContainsRegex("nodes/edge-3/results/imageprepulljob/demo +result +Successful"));
  EXPECT_THAT(demo_.Output(), ContainsRegex("edge-3 +[0-9.:]+/demo/sidecar:v1"));
  EXPECT_THAT(demo_.Output(), HasSubstr("Completed"));
  ExpectNothingLeft();
}

TEST_F(DemoTest, LeavesNothingAfterCtrlC) {
  ASSERT_TRUE(Eventually([&] {
    return !test::Run({"find", folder_.Path(), "-name", "apiserver.pid"}).out.empty();
  }));
  kill(-demo_.Pid(), SIGINT);
  EXPECT_EQ(demo_.Wait(), 130);
  ExpectNothingLeft();
}

}  // namespace
}  // namespace edgejobs::test
