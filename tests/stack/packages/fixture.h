#pragma once

#include <gmock/gmock.h>

#include "common/base/text.h"
#include "common/base/version.h"
#include "tests/support/changes.h"
#include "tests/support/debian_root/debian_root.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

namespace edgejobs::test {

using testing::HasSubstr;
using testing::Not;

inline const std::string kNode = "edge-1";
inline const std::string kNumber(Version().substr(1));
// The agent takes this for another version of its own release, so it can upgrade to its own image.
inline const std::string kOwnRelease = fmt::format("{}-image", Version());

inline std::string DebIn(const std::string& folder, std::string_view package) {
  return fmt::format("{}/{}_{}_{}.deb", folder, package, kNumber,
                     Trim(MustRun({"dpkg", "--print-architecture"})));
}

inline std::string ImageIn(const std::string& folder) {
  return fmt::format("{}/edgejobs-edgecore-{}.oci.tar", folder, kNumber);
}

// A test in which packaged programs take the place of a stack's own. The whole program shares that stack.
class Packaged : public testing::Test {
 protected:
  void SetUp() override {
    StopPart(kNode);
    stack_.RemoveImages(kNode);
  }
  void TearDown() override {
    if (HasFailure() && agent_) fmt::print("--- the agent\n{}", agent_->Output());
    if (agent_) agent_->Stop();
    stack_.MustKubectl({"delete", Join({kPrePullJobs, kUpgradeJobs, kConfigJobs}, ","), "--all"});
    stack_.Start("bridge");
  }

  void StopPart(const std::string& part) const {
    stack_.Stop(part);
    if (part == kNode) AwaitOnline(stack_, kNode, false);
  }

  // The flags that make a bridge the stack's.
  Argv BridgeFlags() const {
    return {"--fleet-dir",  stack_.Path("fleet"),
            "--kubeconfig", stack_.Path("bridge/kubeconfig"),
            "--identity",   "stack"};
  }

  // The stack's settings for its node, but for where the state and the join file are.
  std::string NodeConfig() const {
    return Must(ReadFile(stack_.Path(kNode + "/config.yaml"))) +
           fmt::format("runtimeSocket: {}\n", stack_.RuntimeSocket(kNode));
  }

  // Starts the launcher and the agent in the folder `programs`, which write only to `home_`.
  void StartAgent(const Argv& wrapper, const std::string& programs, const Argv& flags = {}) {
    const Argv command{programs + "/edgejobs-launcher",
                       home_.Path("slots"),
                       programs + "/edgejobs-edgecore",
                       "--config",
                       home_.Write("edgecore.yaml", NodeConfig()),
                       "--join",
                       stack_.Path(kNode + "/join.yaml"),
                       "--state-dir",
                       home_.Path()};
    agent_.emplace(Concat(Concat(wrapper, command), flags));
    AwaitOnline(stack_, kNode);
  }

  void ExpectPull(const std::string& name) const { ExpectPull(name, stack_.PushImage(name + ":v1")); }
  void ExpectPull(const std::string& name, const std::string& image) const {
    stack_.Apply(PrePull(name, {image}).On({kNode}).Manifest());
    AwaitPhase(stack_, name, "Completed");
    EXPECT_TRUE(stack_.HasImage(kNode, image));
  }

  // Installs each of the folder's packages in a clean root of its own, of the same release as the agent's.
  void ExpectDebsToCompleteAJob(const std::string& folder, const DebianRoot& device) {
    const DebianRoot cloud(device.Suite());
    const DebianRoot desk(device.Suite());
    cloud.Install(DebIn(folder, "edgejobs-bridge"));
    desk.Install(DebIn(folder, "kubectl-edgejobs"));
    device.Install(DebIn(folder, "edgejobs-edgecore"));
    const auto inside = [&](const DebianRoot& root) -> Argv {
      return {"unshare",           "--mount",       SourcePath("tests/stack/packages/in-root"),
              root.Files().Path(), stack_.Path(""), home_.Path()};
    };

    StopPart("bridge");
    const Process bridge(Concat(Concat(inside(cloud), {"/usr/bin/edgejobs-bridge"}), BridgeFlags()));
    StartAgent(inside(device), "/usr/bin");
    const std::string image = stack_.PushImage("debs:v1");
    MustRun(Concat(inside(desk), {"/usr/bin/kubectl-edgejobs", "pull", image, "--nodes", kNode,
                                  "--kubeconfig", stack_.Env("KUBECONFIG")}));
    EXPECT_TRUE(stack_.HasImage(kNode, image));
    agent_->Stop();
  }

  void ExpectSuccess(ChangeJob job) const {
    stack_.Apply(job.On({kNode}).Manifest());
    const Json entry = NodeOf(AwaitPhase(stack_, job.Ref(), "Completed"), kNode);
    EXPECT_THAT(FlowOf(entry), testing::ContainsRegex("^Successful.* (Upgrade|Update)$"));
  }

  std::string AgentRepository() const { return stack_.Env("REGISTRY") + "/edgejobs/edgecore"; }
  void PushAgentImage(const std::string& archive) const {
    MustRun({"skopeo", "--insecure-policy", "copy", "--all", "--dest-tls-verify=false",
             "oci-archive:" + archive, fmt::format("docker://{}:{}", AgentRepository(), kOwnRelease)});
  }
  ChangeJob UpgradeSelf(const std::string& name, std::string_view version = kOwnRelease) const {
    return ChangeJob::Upgrade(name, version)
        .With("target", "self")
        .With("image", AgentRepository())
        .With("allowDowngrade", true);
  }
  // The running agent starts itself to validate this.
  static ChangeJob ReconfigureSelf(const std::string& name) {
    return ChangeJob::Update(name, {{"parallelPulls", "7"}}).With("target", "self");
  }

  const Stack& stack_ = SharedStack();
  const TempDir files_;
  const TempDir home_;
  std::optional<Process> agent_;

 private:
  static const Stack& SharedStack() {
    static const Stack stack;
    return stack;
  }
};

}  // namespace edgejobs::test
