#include "tests/stack/chaos/plan_workload.h"

#include <thread>

#include "common/base/text.h"
#include "tests/support/changes.h"
#include "tests/support/eventually.h"

namespace edgejobs::chaos {
namespace {

constexpr const char* kPlan = "chaos";
constexpr Duration kRevisionGapMin = 1s;
constexpr uint64_t kRevisionGapSpreadMilliseconds = 9000;

// Of a version v6.N.0 it is N. The version from before the plan has 0.
int64_t NumberOf(const std::string& version) { return ParseInteger(Split(version, '.').at(1)).value(); }

// A start is of a revision that is no older than any before it, or it undoes the last change.
bool NeverGoesBack(std::vector<std::string> starts) {
  starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
  int64_t highest = 0;
  for (size_t start = 1; start < starts.size(); ++start) {
    if (NumberOf(starts[start]) < highest) return false;
    highest = NumberOf(starts[start]);
    if (start + 1 < starts.size() && starts[start + 1] == starts[start - 1]) ++start;
  }
  return true;
}

}  // namespace

PlanWorkload::PlanWorkload(const test::Stack& stack, std::vector<std::string> nodes, uint64_t seed)
    : stack_(stack), nodes_(std::move(nodes)), random_(seed) {
  for (const std::string& node : nodes_) starts_before_[node] = test::Demo(stack, node).Starts().size() - 1;
  Revise(/*is_sick=*/false);
}

void PlanWorkload::Run(const std::stop_token& stop) {
  while (true) {
    std::this_thread::sleep_for(kRevisionGapMin + Duration(random_.Below(kRevisionGapSpreadMilliseconds)));
    if (stop.stop_requested()) return;
    try {
      Revise(/*is_sick=*/random_.Below(3) == 0);
    } catch (const std::runtime_error&) {
      // The API server or a registry is down.
    }
  }
}

void PlanWorkload::Revise(bool is_sick) {
  const std::string version = fmt::format("v6.{}.0{}", ++versions_used_, is_sick ? "-sick" : "");
  PushDemo(stack_, version);
  std::string spec = fmt::format("target: demo, version: {}, nodeNames: {}, concurrency: {}", version,
                                 Json(nodes_).Dump(), 1 + random_.Below(3));
  if (random_.Below(2) == 0) spec += ", rollout: {stages: [{nodes: 1}]}";
  if (random_.Below(3) == 0) spec += fmt::format(", updateFields: {{greeting: hello {}}}", versions_used_);
  if (random_.Below(3) == 0)
    spec +=
        fmt::format(", images: ['{}']", stack_.PushImage(fmt::format("chaos/planned:v{}", versions_used_)));
  stack_.MustKubectl({"apply", "--validate=false", "--filename=-", "--request-timeout=3s"},
                     test::PlanManifest(kPlan, "{" + spec + "}"));
}

bool PlanWorkload::IsReady() {
  const Json plan = stack_.Get("nodeplan", kPlan);
  const JsonView status = plan["status"];
  if (status["observedGeneration"].Integer() != plan["metadata"]["generation"].Integer()) return false;
  const std::string phase = status["phase"].String();
  if (phase == "Stopped" || phase == "Degraded") {
    if (plan["spec"]["version"].String().ends_with("-sick")) {
      Revise(/*is_sick=*/false);
    } else {
      stack_.MustKubectl({"edgejobs", "retry", fmt::format("nodeplan/{}", kPlan)});
    }
  }
  return phase == "Ready" && status["summary"]["matching"].Integer() == std::ssize(nodes_);
}

void PlanWorkload::CheckNode(const std::string& node, JsonView spec,
                             std::vector<std::string>& violations) const {
  const auto require = [&](bool holds, std::string_view otherwise) {
    if (!holds) violations.push_back(fmt::format("guarantee 7: {} {}", node, otherwise));
  };
  const test::Demo demo(stack_, node);
  require(demo.IsWhole() && demo.Version() == spec["version"].String(), "does not run its plan's version");
  require(demo.Config().find(spec["updateFields"]["greeting"].String()) != std::string::npos,
          "lacks its plan's greeting");
  for (const std::string& image : spec["images"].Strings())
    require(stack_.HasImage(node, image), "lacks its plan's image");
  std::vector<std::string> starts = demo.Starts();
  starts.erase(starts.begin(), starts.begin() + static_cast<ptrdiff_t>(starts_before_.at(node)));
  require(NeverGoesBack(starts), "went back to a withdrawn revision: " + Join(starts, " "));
}

std::vector<std::string> PlanWorkload::AwaitConvergence(Duration deadline) {
  const bool is_ready = test::Eventually([this] { return IsReady(); }, deadline);
  const Json plan = stack_.Get("nodeplan", kPlan);
  fmt::print("The plan had {} revisions\n", plan["status"]["revision"].Integer());
  if (!is_ready) return {"guarantee 7: the plan is not ready: " + plan["status"].Dump()};
  std::vector<std::string> violations;
  for (const std::string& node : nodes_) CheckNode(node, plan["spec"], violations);
  return violations;
}

}  // namespace edgejobs::chaos
