// The chart, and pre-pulled images, under a real kubelet. The device's agent shares that kubelet's
// containerd.
#include <gmock/gmock.h>

#include "common/base/version.h"
#include "tests/stack/kubelet/cluster.h"
#include "tests/support/agent_command.h"
#include "tests/support/jobs.h"
#include "tests/support/kubernetes_program.h"
#include "tests/support/strings.h"

namespace edgejobs::test {
namespace {

constexpr const char* kNamespace = "edgejobs";
constexpr const char* kDevice = "edge-1";

// Installs the chart as docs/tasks/helm.md says, and enrolls a device that reaches its broker by a node port.
class Installation {
 public:
  Installation() {
    cluster.PushImage(fmt::format("edgejobs:{}", Version().substr(1)),
                      {ProgramPath("edgejobs-bridge"), "/usr/sbin/mosquitto"});
    stack.MustKubectl({"create", "namespace", kNamespace});
    stack.MustKubectl({"label", "namespace", kNamespace, "pod-security.kubernetes.io/enforce=restricted"});
    Plugin({"init", "--broker", fmt::format("mqtts://{}:30883", Cluster::kNodeAddress)});
    stack.Apply(Plugin({"export"}));
    Helm({"install", "--set", "image.repository=" + stack.Env("REGISTRY") + "/edgejobs", "--set",
          "mosquitto.service.type=NodePort,mosquitto.service.nodePort=30883"});
    cluster.PublishService(kNamespace, "edgejobs-broker");
    AwaitRollout();
    Plugin({"enroll", kDevice, "--output", files_.Path("join")});
    agent_.emplace(Concat(AgentCommand(stack, files_.Path("join"), files_.Path("state")),
                          {"--min-free-disk-percent=0"}));
    AwaitOnline(stack, kDevice);
  }

  // Enrolls a device that shares, and has a containerd of its own. Its name makes it the first of a job.
  std::string AddPeer() {
    std::string name = "depot";
    Plugin({"enroll", name, "--output", files_.Path("peer-join")});
    peer_.emplace(Concat(AgentCommand(stack, files_.Path("peer-join"), files_.Path("peer-state"), "edge-2"),
                         {"--min-free-disk-percent=0", "--share=127.0.0.1"}));
    AwaitOnline(stack, name);
    return name;
  }

  void Helm(const Argv& arguments) const {
    MustRun(Concat(Concat({KubernetesProgram("helm")}, arguments),
                   {"edgejobs", SourcePath("broker-bridge/chart"), "--namespace", kNamespace}),
            "", stack.Environment());
  }

  void AwaitRollout() const {
    const Argv status{"rollout", "status", "deployment", "--namespace", kNamespace, "--timeout=20s"};
    if (!Eventually([&] { return stack.Kubectl(status).exit_code == 0; }, 5min))
      throw std::runtime_error("the chart's pods are not ready:\n" + cluster.Describe());
  }

  Cluster cluster;
  const Stack& stack = cluster.Parts();

 private:
  std::string Plugin(const Argv& arguments) const {
    return stack.MustKubectl(Concat(Concat({"edgejobs"}, arguments), {"--fleet-dir", files_.Path("fleet")}));
  }

  const TempDir files_;
  std::optional<Process> agent_;
  std::optional<Process> peer_;
};

class UnderAKubelet : public testing::Test {
 protected:
  void TearDown() override {
    if (HasFailure()) fmt::print("{}", cluster_.Describe());
  }

  void Pull(const std::string& image, const Argv& flags = {}) const {
    stack_.MustKubectl(Concat({"edgejobs", "pull", image, "--nodes", kDevice}, flags));
  }

  // Runs a pod to its end, and returns those of its fields. The message is what its image says that its name
  // is.
  std::string RunPod(const std::string& image, const std::string& pull_policy,
                     const std::string& fields = "{..state.terminated.message}") const {
    stack_.MustKubectl({"run", "reader", "--image", image, "--image-pull-policy", pull_policy,
                        "--restart=Never", "--command", "--", "cp", "/name", "/dev/termination-log"});
    stack_.MustKubectl({"wait", "pod/reader", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=80s"});
    std::string name = stack_.MustKubectl({"get", "pod/reader", "--output=jsonpath=" + fields});
    stack_.MustKubectl({"delete", "pod/reader"});
    return name;
  }

  std::string Leader() const {
    return stack_.MustKubectl(
        {"get", "leases", "--namespace", kNamespace, "--output=jsonpath={..holderIdentity}"});
  }

  static Installation& Shared() {
    static Installation installation;
    return installation;
  }

  Installation& installation_ = Shared();
  Cluster& cluster_ = installation_.cluster;
  const Stack& stack_ = installation_.stack;
};

TEST_F(UnderAKubelet, TheChartRunsJobsBeforeAndAfterARollingUpdate) {
  const std::string first = cluster_.PushImage("before:v1");
  Pull(first);
  EXPECT_TRUE(stack_.HasImage(kDevice, first));
  const std::string leader = Leader();
  EXPECT_THAT(leader, testing::StartsWith("edgejobs-bridge-"));

  installation_.Helm({"upgrade", "--reset-then-reuse-values", "--set", "bridge.logFormat=json"});
  installation_.AwaitRollout();
  EXPECT_TRUE(Eventually([&] { return Leader() != leader; }));
  const std::string second = cluster_.PushImage("after:v1");
  Pull(second);
  EXPECT_TRUE(stack_.HasImage(kDevice, second));
  EXPECT_THAT(Words(stack_.MustKubectl(
                  {"get", "pods", "--namespace", kNamespace, "--output=jsonpath={..restartCount}"})),
              testing::AllOf(testing::SizeIs(testing::Ge(3)), testing::Each("0")));
}

TEST_F(UnderAKubelet, APodStartsFromAPrePulledImageWhileTheRegistryIsDown) {
  const std::string image = cluster_.PushImage("offline:v1");
  Pull(image);
  stack_.Stop("registry");
  EXPECT_EQ(RunPod(image, "IfNotPresent"), "offline:v1");
  stack_.Start("registry");
}

TEST_F(UnderAKubelet, APodStartsFromPatchesThatCameFromAPeer) {
  const std::string peer = installation_.AddPeer();
  const std::string both = fmt::format("{},{}", peer, kDevice);
  stack_.MustKubectl({"label", "edgenodes", "--all", "site=shop"});
  std::string base = cluster_.PushImage("patched:v1");
  stack_.MustKubectl({"edgejobs", "pull", base, "--nodes", both});
  for (const char* name : {"patched:v2", "patched:v3"}) {
    const std::string image = cluster_.PushImage(name);
    const std::string digest = stack_.DigestOf(image);
    stack_.MustKubectl({"edgejobs", "delta", image, "--base", std::exchange(base, image)});
    const std::string job = Replaced(name, ":", "-");
    stack_.MustKubectl(
        {"edgejobs", "pull", image, "--name", job, "--nodes", both, "--deltas", "--site-label", "site"});
    const Json traffic = NodeOf(StatusOf(stack_, job), kDevice)["transfer"];
    EXPECT_GT(traffic["peerBytes"].Integer(), 0) << traffic.Dump();
    EXPECT_GT(traffic["savedBytes"].Integer(),
              20 * (traffic["peerBytes"].Integer() + traffic["registryBytes"].Integer()))
        << traffic.Dump();

    stack_.Stop("registry");
    EXPECT_EQ(RunPod(image, "IfNotPresent", "{..state.terminated.message} {..imageID}"),
              fmt::format("{} {}/patched@{}", name, stack_.Env("REGISTRY"), digest));
    stack_.Start("registry");
  }
}

// This one is last, since the kubelet goes on collecting.
TEST_F(UnderAKubelet, APinOutlastsAPodsPullAndACollection) {
  const std::string pinned = cluster_.PushImage("pinned:v1");
  const std::string loose = cluster_.PushImage("loose:v1");
  Pull(pinned, {"--pin"});
  Pull(loose);
  EXPECT_EQ(RunPod(pinned, "Always"), "pinned:v1");

  cluster_.CollectImages();
  // The kubelet reports this once it has deleted all that it may, and that was not enough.
  const Argv collected{"get", "events", "--field-selector=reason=FreeDiskSpaceFailed", "--output=name"};
  ASSERT_TRUE(Eventually(
      [&] { return !stack_.HasImage(kDevice, loose) && !stack_.MustKubectl(collected).empty(); }, 12min));
  EXPECT_EQ(RunPod(pinned, "Never"), "pinned:v1");
}

}  // namespace
}  // namespace edgejobs::test
