#pragma once

#include <gmock/gmock.h>

#include <algorithm>

#include "common/base/text.h"
#include "tests/support/changes.h"
#include "tests/support/faults/rig.h"
#include "tests/support/fresh_logs.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/schemas/matches_schema.h"
#include "tests/support/strings.h"

namespace edgejobs::test {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

inline const std::vector<std::string> kNodes = NodeNames(3);
inline const std::string kUpgraded = "Successful Check WaitingConfirmation BackUp Upgrade";
inline const std::string kUpgradeUndone = "Failure Check WaitingConfirmation BackUp !Upgrade RollBack";
inline const std::string kUpdated = "Successful Check BackUp Update";
inline const std::string kUpdateUndone = "Failure Check BackUp !Update RollBack";
inline const std::string kRefused = "Failure !Check";

// A test on a stack of three nodes that the whole program shares. When it ends, the guarantees are checked,
// its traffic is held against schemas/messages, and the nodes are put back as they were.
class Changes : public testing::Test {
 protected:
  void TearDown() override {
    if (!HasFailure()) {
      EXPECT_THAT(rig_.AwaitGuarantees(), IsEmpty());
    }
    for (const SeenMessage& message : rig_.Observer().Recent()) EXPECT_TRUE(MatchesSchema(message.payload));
    if (HasFailure()) logs_.Print(Concat({"bridge"}, kNodes));
    stack_.MustKubectl({"delete", "edgejobs", "--all", "--wait=false"});
    for (const std::string& node : kNodes) {
      MustRun({"ln", "-sf", SourcePath("scripts/stack"), DemoOf(node).Path("stack")});
      stack_.Start(node);
      DemoOf(node).Reset();
      const std::string slot_record = stack_.Path(node + "/slots/current");
      if (!Exists(slot_record)) continue;
      rig_.Stop(node);
      MustRun({"rm", slot_record});
    }
    rig_.Heal();
  }

  Demo DemoOf(const std::string& node) const { return {stack_, node}; }
  std::string Repository(std::string_view name) const {
    return fmt::format("{}/{}", stack_.Env("REGISTRY"), name);
  }

  // A node that was still starting would lose its turn to the next.
  void Apply(const ChangeJob& job) const {
    const auto all_online = [&] {
      std::map<std::string, bool> online;
      for (const SeenMessage& message : rig_.Observer().Recent()) {
        if (message.topic.ends_with("/presence")) online[message.topic] = message.Body()["online"].Bool();
      }
      return std::ranges::count_if(online, [](const auto& node) { return node.second; }) ==
             std::ssize(kNodes);
    };
    EXPECT_TRUE(Eventually(all_online));
    // The bridge believes a restarted agent only once that has answered its ping.
    for (const std::string& node : kNodes) AwaitOnline(stack_, node);
    stack_.Apply(job.Manifest());
  }
  Json AwaitEnd(const std::string& job) const {
    return AwaitStatus(stack_, job, "its end",
                       [](JsonView status) { return status["completionTime"].Exists(); });
  }
  Json Finish(const ChangeJob& job) const {
    Apply(job);
    return AwaitEnd(job.Ref());
  }
  // These run the job on edge-1, and give that node's entry.
  Json RunOnOne(ChangeJob job) const { return NodeOf(Finish(job.On({"edge-1"})), "edge-1"); }
  void ExpectOnOne(const ChangeJob& job, const std::string& flow, const std::string& reason = "") const {
    const Json entry = RunOnOne(job);
    EXPECT_EQ(FlowOf(entry), flow) << entry.Dump();
    EXPECT_THAT(entry["reason"].String(), HasSubstr(reason));
  }

  // Replaces a piece of a file of the node's, such as "edge-1/config.yaml", and leaves the node stopped.
  void Replace(const std::string& node, const std::string& file, std::string_view old,
               std::string_view text) {
    rig_.Edit(node, file, [&](std::string& content) { content = Replaced(content, old, text); });
  }

  // For a test in which a trial of `self` waits in vain. The node's config is put back afterwards.
  void ShortenTrials(const std::string& node) {
    Replace(node, node + "/config.yaml", "startTimeout: 10", "startTimeout: 2");
    rig_.Start(node);
  }

  // Puts shell lines around the demo's stop and start commands. $1 is "stop" or "start", and $PPID the agent.
  void Intercept(const std::string& node, std::string_view before, std::string_view after = ":") const {
    const std::string path = DemoOf(node).Path("stack");
    MustRun({"rm", path});
    Must(ReplaceFile(path,
                     fmt::format("#!/bin/sh\ncd '{}'\n{}\n'{}' \"$@\" || exit\n{}\n", files_.Path(), before,
                                 SourcePath("scripts/stack"), after),
                     0755));
  }

  // Pushes a release of the agent whose program runs `lines` of shell, and then the test agent.
  void PushAgent(std::string_view version, std::string_view lines = ":") const {
    PushProgram(stack_, fmt::format("{}:{}", Repository("edge/agent"), version),
                "/usr/local/bin/edgejobs-edgecore",
                fmt::format("#!/bin/sh\n{}\nEDGEJOBS_TEST_VERSION={} exec '{}' \"$@\"\n", lines, version,
                            ProgramPath("edgejobs-test-agent")));
  }
  ChangeJob UpgradeSelf(const std::string& name, std::string_view version) const {
    return ChangeJob::Upgrade(name, version).With("target", "self").With("image", Repository("edge/agent"));
  }
  void ExpectAgentVersion(const std::string& node, std::string_view version) const {
    const auto shown = [&] { return stack_.Get("edgenode", node)["status"]["version"].String(); };
    EXPECT_TRUE(Eventually([&] { return shown() == version; })) << node << " shows " << shown();
  }

  const Stack& stack_ = SharedStack();
  mutable Rig rig_{stack_, kNodes};
  const TempDir files_;

 private:
  static const Stack& SharedStack() {
    static const Stack stack({.nodes = static_cast<int>(kNodes.size())});
    return stack;
  }

  const FreshLogs logs_{stack_};
};

}  // namespace edgejobs::test
