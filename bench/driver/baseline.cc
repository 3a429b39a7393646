#include <array>

#include "bench/driver/baseline_crd.h"
#include "bench/driver/baselines.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/protocol/limits.h"
#include "common/protocol/progress.h"

namespace edgejobs::bench {
namespace {

using protocol::Action;

// A node's entry at first, and after each of its three writes. It has only KubeEdge's fields.
std::array<std::string, 4> EntriesOf(const std::string& node, const std::vector<std::string>& images) {
  protocol::Progress progress;
  const auto entry = [&](std::string_view phase) {
    Json object = Json::Object({{"nodeName", node}, {"phase", phase}});
    protocol::WriteProgress(progress, protocol::kReasonBytesMax, object);
    return object.Dump();
  };
  const std::string time = FormatTime(ReadClocks().wall);
  std::array<std::string, 4> entries{entry("Pending"), entry("InProgress")};
  progress.actions.push_back({.action = Action::kCheck, .succeeded = true, .time = time});
  entries[2] = entry("InProgress");
  progress.actions.push_back({.action = Action::kPull, .succeeded = true, .time = time});
  for (const std::string& image : images) progress.images.push_back({.image = image, .succeeded = true});
  entries[3] = entry("Successful");
  return entries;
}

void GetAndPut(Cluster& api, const std::string& name, std::string_view phase,
               const std::vector<std::string>& entries) {
  const Json job = api.Send(kube::Get(BaselineJobs(), name));
  std::string whole = fmt::format(
      R"({{"apiVersion":{},"kind":{},"metadata":{},"spec":{},"status":{{"phase":"{}","nodeStatus":[{}]}}}})",
      job["apiVersion"].Dump(), job["kind"].Dump(), job["metadata"].Dump(), job["spec"].Dump(), phase,
      Join(entries, ","));
  api.Send(kube::Put(BaselineJobs(), name, std::move(whole)).Subresource("status"));
}

}  // namespace

double TimeBaseline(Rig& rig) {
  const JobPlan job = rig.NewJob();
  std::vector<std::array<std::string, 4>> histories;
  std::vector<std::string> entries;
  for (const std::string& node : Rig::FirstNodes(rig.Nodes())) {
    entries.push_back(histories.emplace_back(EntriesOf(node, job.images)).front());
  }

  InstallBaselineCrd(rig.Api());
  Json manifest = job.Manifest();
  manifest.Set("apiVersion", BaselineJobs().api_version).Set("kind", kBaselineKind);
  // The API server holds each creation back for 2 s while the CRD is new, so try until that is over.
  rig.Api().Await("the baseline's CRD to take jobs at once", [&] {
    const double asked = Seconds();
    rig.Api().Send(kube::Create(BaselineJobs(), manifest).With("dryRun", "All"));
    return Seconds() - asked < 2;
  });
  rig.Settle();

  const double began = Seconds();
  rig.Api().Send(kube::Create(BaselineJobs(), manifest).MetadataOnly());
  GetAndPut(rig.Api(), job.name, "InProgress", entries);
  for (size_t node = 0; node < entries.size(); ++node) {
    for (size_t write = 1; write < histories[node].size(); ++write) {
      entries[node] = histories[node].at(write);
      GetAndPut(rig.Api(), job.name, "InProgress", entries);
    }
  }
  GetAndPut(rig.Api(), job.name, "Completed", entries);
  const double seconds = Seconds() - began;
  rig.Api().Send(kube::Delete(BaselineJobs(), job.name));
  return seconds;
}

}  // namespace edgejobs::bench
