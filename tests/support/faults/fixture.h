#pragma once

#include <gmock/gmock.h>
#include <sched.h>

#include <algorithm>
#include <csignal>

#include "common/base/text.h"
#include "tests/support/faults/rig.h"
#include "tests/support/fresh_logs.h"
#include "tests/support/must.h"
#include "tests/support/strings.h"

namespace edgejobs::test {

// A test on a stack of three nodes that the whole program shares. When it ends, the guarantees are checked
// and the stack is healed. The program has its own mounts and its own network, so the machine's stay as they
// are.
class FaultTest : public testing::Test {
 protected:
  static constexpr int kNodes = 3;
  static constexpr size_t kLayerBytes = size_t{128} << 10;

  void TearDown() override {
    CheckGuarantees();
    if (HasFailure()) logs_.Print(Concat({"bridge"}, NodeNames(kNodes)));
    stack_.Kubectl({"delete", kPrePullJobs, "--all"});
    rig_.Heal();
  }

  // Only the first call counts. A test makes it before it removes what its jobs have brought.
  void CheckGuarantees() {
    if (std::exchange(has_checked_, true) || HasFailure()) return;
    EXPECT_THAT(rig_.AwaitGuarantees(), testing::IsEmpty());
  }

  // Creates the test's job, for a fresh image that comes through registry_.
  void CreateJob(const std::vector<std::string>& nodes = NodeNames(kNodes), int concurrency = 1) {
    job_ = ToLower(testing::UnitTest::GetInstance()->current_test_info()->name());
    std::erase(job_, '/');
    job_ += fmt::format("-{}", ++jobs_created);
    image_ = PushImageBehind(registry_, stack_, job_ + ":v1", kLayerBytes);
    stack_.Apply(
        PrePull(job_, {image_}).On(nodes).With("concurrency", concurrency).With("retryTimes", 8).Manifest());
    job_nodes_ = nodes;
  }

  // The same, and returns with a node stuck in the middle of the layer until registry_.Pass().
  void CreateStalledJob(const std::vector<std::string>& nodes = NodeNames(kNodes)) {
    const size_t stall_at = registry_.BytesToClients() + kLayerBytes / 2;
    registry_.Stall(kLayerBytes / 2);
    CreateJob(nodes);
    if (!Eventually([&] { return registry_.BytesToClients() >= stall_at; })) {
      throw std::runtime_error("no node began to pull: " + StatusOf(stack_, job_).Dump());
    }
  }

  // Returns the final status.
  Json ExpectJobSucceeds() const {
    Json status = AwaitPhase(stack_, job_, "Completed");
    for (const std::string& node : job_nodes_) {
      EXPECT_EQ(StateOf(NodeOf(status, node)), "Successful") << node;
      EXPECT_EQ(NodeOf(status, node)["actionFlow"].Items().size(), 2) << status.Dump();
      EXPECT_TRUE(stack_.HasImage(node, image_)) << node;
    }
    return status;
  }

  // What the part has logged during this test.
  std::string Log(const std::string& part) const { return logs_.Of(part); }

  [[nodiscard]] bool EventuallyLogs(const std::string& part, std::string_view text, size_t times = 1) const {
    return logs_.EventuallyShow(part, text, times);
  }

  const Stack& stack_ = SharedStack();
  Rig rig_{stack_, NodeNames(kNodes)};
  Proxy registry_{stack_.Env("REGISTRY")};
  std::string job_;
  std::string image_;

 private:
  static const Stack& SharedStack() {
    static const std::unique_ptr<Stack> stack = [] {
      if (unshare(CLONE_NEWNS | CLONE_NEWNET) != 0) Must<void>(SystemError("make", "namespaces"));
      MustRun({"mount", "--make-rprivate", "/"});
      MustRun({"ip", "link", "set", "lo", "up"});
      auto made = std::make_unique<Stack>(StackOptions{.nodes = kNodes});
      DefineSecondBridge(*made);
      return made;
    }();
    return *stack;
  }

  static inline int jobs_created = 0;
  const FreshLogs logs_{stack_};
  std::vector<std::string> job_nodes_;
  bool has_checked_ = false;
};

}  // namespace edgejobs::test
