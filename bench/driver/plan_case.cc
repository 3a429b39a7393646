#include "bench/driver/plan_case.h"

#include "bench/fleet/simulator.h"
#include "broker-bridge/kube/collections.h"

namespace edgejobs::bench {
namespace {

constexpr const char* kPlanName = "bench";

Json PlanFor(const JobPlan& job) {
  return Json::Object({{"apiVersion", kube::NodePlans().api_version},
                       {"kind", "NodePlan"},
                       {"metadata", Json::Object({{"name", kPlanName}})},
                       {"spec", job.Manifest()["spec"]["imagePrePullTemplate"]}});
}

}  // namespace

JobPlan JobForNewImages(Rig& rig) {
  JobPlan job = rig.NewJob();
  for (std::string& image : job.images) image += "-" + job.name;
  return job;
}

double TimePlanRevision(Rig& rig, const JobPlan& present) {
  Cluster& api = rig.Api();
  Json status;
  const kube::Watcher watcher(api.Client(), {.collection = kube::NodePlans()},
                              {.on_object = [&](JsonView plan) { status = plan["status"]; }});
  const auto await_ready = [&](int64_t revision) {
    api.Await("the plan to be ready", [&] {
      const std::string phase = status["phase"].String();
      if (status["revision"].Integer() != revision || phase == "Progressing") return false;
      if (phase == "Ready" && status["summary"]["matching"].Integer() == rig.Nodes()) return true;
      throw std::runtime_error("the plan does not have all nodes: " + status["reason"].String());
    });
  };
  api.Send(kube::Create(kube::NodePlans(), PlanFor(present)).MetadataOnly());
  await_ready(1);
  rig.AwaitNodesStored();
  rig.Settle();

  const double began = Seconds();
  api.Send(kube::MergePatch(kube::NodePlans(), kPlanName, PlanFor(JobForNewImages(rig))).MetadataOnly());
  await_ready(2);
  const double seconds = Seconds() - began;
  const JsonView job = status["jobs"].At(0)["name"];
  if (api.AwaitEnd(job.String()).succeeded != rig.Nodes())
    throw std::runtime_error("the plan's job has not run on every node");
  api.Send(kube::Delete(kube::NodePlans(), kPlanName));
  return seconds;
}

}  // namespace edgejobs::bench
