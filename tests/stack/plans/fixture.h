#pragma once

#include <gmock/gmock.h>

#include "tests/support/changes.h"
#include "tests/support/eventually.h"
#include "tests/support/fresh_logs.h"
#include "tests/support/must.h"
#include "tests/support/plans.h"

namespace edgejobs::test {

using testing::ElementsAre;
using testing::HasSubstr;

// A test on three nodes that the whole program shares. The first two are of one shop. Its plans and jobs go
// when it ends, and the nodes are put back as they were.
class ThreeNodes : public testing::Test {
 protected:
  void SetUp() override {
    stack_.MustKubectl({"label", "--overwrite", "edgenode", "edge-1", "edge-2", "shop=north"});
    stack_.MustKubectl({"label", "--overwrite", "edgenode", "edge-3", "shop=south"});
    for (const std::string& node : nodes_) {
      AwaitOnline(stack_, node);
      AwaitTarget(node, "v1.0.0", /*healthy=*/true);
    }
  }

  void TearDown() override {
    if (HasFailure()) logs_.Print({"bridge", "edge-1", "edge-2", "edge-3"});
    stack_.MustKubectl({"delete", "nodeplans", "--all"});
    stack_.MustKubectl({"delete", "edgejobs", "--all"});
    for (const std::string& node : nodes_) {
      stack_.Start(node);
      DemoOf(node).Reset();
    }
  }

  Demo DemoOf(const std::string& node) const { return {stack_, node}; }
  Json InventoryOf(const std::string& node) const {
    return stack_.Get("edgenode", node)["status"]["inventory"];
  }

  // Until the node's EdgeNode shows this of its demo.
  void AwaitTarget(const std::string& node, std::string_view version, bool healthy) const {
    const auto is_it = [&](JsonView target) {
      return target["name"].String() == "demo" && target["version"].String() == version &&
             target["healthy"].Bool() == healthy;
    };
    Json inventory;
    if (!Eventually(
            [&] { return std::ranges::any_of((inventory = InventoryOf(node))["targets"].Items(), is_it); }))
      throw std::runtime_error(fmt::format("{} does not show {}: {}", node, version, inventory.Dump()));
  }

  std::string Plugin(Argv arguments) const {
    arguments.insert(arguments.begin(), "edgejobs");
    return stack_.MustKubectl(arguments);
  }

  void TurnOff(const std::string& node) const {
    stack_.Stop(node);
    AwaitOnline(stack_, node, /*online=*/false);
  }

  const std::vector<std::string> nodes_{"edge-1", "edge-2", "edge-3"};
  const Stack& stack_ = SharedStack();

 private:
  static const Stack& SharedStack() {
    static const Stack stack({.nodes = 3});
    return stack;
  }

  const FreshLogs logs_{stack_};
};

}  // namespace edgejobs::test
