#include "bench/driver/cases.h"

#include <algorithm>
#include <set>

#include "bench/driver/lease_watch.h"
#include "bench/fleet/simulator.h"
#include "broker-bridge/api/job.h"
#include "common/protocol/limits.h"

namespace edgejobs::bench {
namespace {

constexpr int64_t kSmallJobNodes = 10;
// A job in this many waves of slow pulls cannot end before both kills.
constexpr int64_t kWaves = 10;
constexpr size_t kWideSpecBytes = size_t{62} << 10;

// More than one write can bring, so that a bridge which was killed cannot be its source.
void AwaitProgress(Rig& rig, const JobPlan& job) {
  const Cluster::Sighting& seen = rig.Api().Seen(job.name);
  const int64_t within_one_write = seen.succeeded + job.concurrency;
  rig.Api().Await("progress", [&] { return seen.succeeded > within_one_write || seen.ended_at > 0; });
  if (seen.ended_at > 0) throw std::runtime_error("the job ended before the fault could strike");
}

}  // namespace

int64_t CountNodes(JsonView status, std::string_view phase) {
  if (status["packedNodes"].Exists()) {
    int64_t count = 0;
    for (const JsonView state : status["packedNodes"]["states"].Items()) {
      if (state["phase"].String() == phase) count += state["count"].Integer();
    }
    return count;
  }
  std::set<std::string> names;
  for (const JsonView entry : status["nodeStatus"].Items()) {
    if (entry["phase"].String() == phase) names.insert(entry["nodeName"].String());
  }
  for (const JsonView group : status["nodeGroups"].Items()) {
    if (group["phase"].String() != phase) continue;
    for (const std::string& name : group["nodeNames"].Strings()) names.insert(name);
  }
  return std::ssize(names);
}

JobPlan SmallJob(Rig& rig) {
  std::vector<std::string> names;
  for (int64_t number = std::max<int64_t>(0, rig.Nodes() - kSmallJobNodes) + 1; number <= rig.Nodes();
       ++number) {
    names.push_back(SimulatedName(number));
  }
  return rig.NewJobOn(std::move(names));
}

std::vector<std::string> ImagesFilling(size_t spec_bytes) {
  constexpr std::string_view kTag = ":v1";
  const size_t name_bytes = spec_bytes / protocol::kImagesMax - std::string_view(R"("",)").size();
  std::vector<std::string> images;
  while (images.size() < protocol::kImagesMax) {
    std::string name = fmt::format("registry.example/shop/{}-", images.size());
    name.resize(name_bytes - kTag.size(), 'x');
    images.push_back(name.append(kTag));
  }
  return images;
}

double TimeWideSpec(Rig& rig) {
  JobPlan job = rig.NewJob();
  job.images = ImagesFilling(kWideSpecBytes);
  const LeaseWatch lease(rig.Api());
  const double began = Seconds();
  rig.Create(job);
  rig.Api().Await("the end of the job with a wide spec", [&] {
    lease.RequireKept();
    return rig.Api().Seen(job.name).ended_at > 0;
  });
  return rig.AwaitSuccess(job) - began;
}

Json SurviveKills(Rig& rig) {
  JobPlan job = rig.NewJob();
  job.images.back() = kSlowImage;
  job.concurrency = std::max<int64_t>(1, rig.Nodes() / kWaves);
  rig.Create(job);
  for (const char* part : {"bridge", "broker"}) {
    AwaitProgress(rig, job);
    rig.Stack().Kill(part);
    rig.Stack().Start(part);
  }
  rig.Time(SmallJob(rig));
  return rig.Api().AwaitEnd(job.name).object;
}

Json FailEverywhere(Rig& rig) {
  JobPlan job = rig.NewJob();
  job.images.back() = kBadImage;
  rig.Create(job);
  return rig.Api().AwaitEnd(job.name).object;
}

double TimeManyJobs(Rig& rig, int64_t jobs, int64_t nodes) {
  std::vector<JobPlan> plans;
  std::vector<kube::Request> creations;
  while (std::ssize(plans) < jobs) {
    const JobPlan& plan = plans.emplace_back(rig.NewJobOn(Rig::FirstNodes(nodes)));
    creations.push_back(kube::Create(Jobs(), plan.Manifest()).MetadataOnly());
  }
  const double began = Seconds();
  rig.Api().SendAll(std::move(creations));
  double ended = began;
  for (const JobPlan& plan : plans) ended = std::max(ended, rig.AwaitSuccess(plan));
  return ended - began;
}

double TimeStartUp(Rig& rig, int64_t finished_jobs) {
  Cluster& api = rig.Api();
  const JobPlan model = rig.NewJobOn(Rig::FirstNodes(1));
  rig.Time(model);
  Json status(api.Seen(model.name).object["status"]);
  rig.StopBridge();

  std::vector<kube::Request> creations;
  const Json existing = api.Send(kube::List(Jobs()));
  for (auto count = std::ssize(existing["items"].Items()); count < finished_jobs; ++count) {
    creations.push_back(kube::Create(Jobs(), rig.NewJobOn(model.nodes).Manifest()).MetadataOnly());
  }
  std::vector<kube::Request> endings;
  for (const Json& job : api.SendAll(std::move(creations))) {
    const JsonView metadata = job["metadata"];
    const std::string name = metadata["name"].String();
    // A status that names another job would count for nothing.
    status.Set("identity", api::IdentityOf(protocol::JobRef{.name = name, .uid = metadata["uid"].String()}));
    endings.push_back(StatusWrite(name, metadata["resourceVersion"].String(), status.Dump()));
  }
  api.SendAll(std::move(endings));
  api.FollowJobs();
  rig.Settle();

  const double began = Seconds();
  rig.StartBridge();
  const JobPlan job = rig.NewJobOn(model.nodes);
  rig.Create(job);
  return rig.AwaitSuccess(job) - began;
}

SideBySide TimeSideBySide(Rig& rig) {
  const JobPlan large = rig.NewJob();
  const JobPlan small = SmallJob(rig);
  const double began = Seconds();
  rig.Create(large);
  rig.Api().Await("the large job's start", [&] { return rig.Api().Seen(large.name).begun; });
  const double small_seconds = rig.Time(small);
  return {small_seconds, rig.AwaitSuccess(large) - began};
}

}  // namespace edgejobs::bench
