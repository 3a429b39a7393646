#include "tests/support/plans.h"

#include "common/base/yaml.h"
#include "tests/support/eventually.h"
#include "tests/support/must.h"

namespace edgejobs::test {

std::string PlanManifest(const std::string& name, std::string_view spec) {
  return Json::Object({{"apiVersion", "edgejobs.io/v1"},
                       {"kind", "NodePlan"},
                       {"metadata", Json::Object({{"name", name}})},
                       {"spec", Must(ParseYaml(spec))}})
      .Dump();
}

Json AwaitPlan(const Stack& stack, const std::string& name, std::string_view what,
               const std::function<bool(JsonView status)>& holds) {
  Json plan;
  const auto is_there = [&] {
    plan = stack.Get("nodeplan", name);
    const JsonView status = plan["status"];
    return status["identity"].String() == name + "/" + plan["metadata"]["uid"].String() &&
           status["observedGeneration"].Integer() == plan["metadata"]["generation"].Integer() &&
           holds(status);
  };
  if (Eventually(is_there)) return plan["status"];
  throw std::runtime_error(fmt::format("the plan {} never showed {}: {}", name, what, plan["status"].Dump()));
}

Json AwaitPlanPhase(const Stack& stack, const std::string& name, std::string_view phase) {
  return AwaitPlan(stack, name, phase, [&](JsonView status) { return status["phase"].String() == phase; });
}

Json AwaitMatching(const Stack& stack, const std::string& name, int64_t nodes) {
  return AwaitPlan(stack, name, fmt::format("{} nodes that match", nodes), [&](JsonView status) {
    return status["phase"].String() == "Ready" && status["summary"]["matching"].Integer() == nodes;
  });
}

StringMap DifferingNodes(JsonView status) {
  StringMap states;
  for (const JsonView node : status["differing"].Items())
    states[node["nodeName"].String()] = node["state"].String();
  return states;
}

}  // namespace edgejobs::test
