#include "bench/driver/plugin_cases.h"

#include <algorithm>

#include "bench/driver/cases.h"
#include "bench/fleet/simulator.h"
#include "tests/support/must.h"
#include "tests/support/views/terminal.h"

namespace edgejobs::bench {
namespace {

constexpr int64_t kLongJobWaves = 100;
constexpr double kFrameSecondsMax = 60;

void Require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

// The view that `watch` and `status` share.
void RequireTotal(Rig& rig, std::string view) {
  std::erase(view, ',');
  Require(view.find(fmt::format("/{}", rig.Nodes())) != std::string::npos,
          "the view lacks the number of the job's nodes:\n" + view);
}

}  // namespace

JobPlan StartLongJob(Rig& rig) {
  JobPlan job = rig.NewJob();
  job.images.back() = kSlowImage;
  job.concurrency = std::max<int64_t>(1, rig.Nodes() / kLongJobWaves);
  rig.Create(job);
  const Cluster::Sighting& seen = rig.Api().Seen(job.name);
  rig.Api().Await("the first success", [&] { return seen.succeeded > 0 || seen.ended_at > 0; });
  return job;
}

double TimeFirstFrame(Rig& rig, const JobPlan& job) {
  const test::Stack& stack = rig.Stack();
  const double began = Seconds();
  test::Terminal terminal({stack.Path("bin/kubectl"), "edgejobs", "watch", job.name}, stack.Environment());
  // Terminal::Await would look too seldom for a timing.
  rig.Api().Await("the first frame", [&] {
    terminal.Until("a whole frame", [] { return true; });
    return terminal.Screen().find(" succeeded") != std::string::npos || Seconds() - began > kFrameSecondsMax;
  });
  const double seconds = Seconds() - began;
  RequireTotal(rig, terminal.Screen());
  return seconds;
}

double TimeStatus(Rig& rig, const JobPlan& job) {
  const int64_t succeeded_before = rig.Api().Seen(job.name).succeeded;
  const double began = Seconds();
  const std::string view = rig.Stack().MustKubectl({"edgejobs", "status", job.name});
  const double seconds = Seconds() - began;
  RequireTotal(rig, view);

  const Json document =
      test::Must(Json::Parse(rig.Stack().MustKubectl({"edgejobs", "status", job.name, "-o", "json"})));
  std::vector<std::string> names;
  int64_t succeeded = 0;
  for (const JsonView node : document["nodes"].Items()) {
    names.push_back(node["name"].String());
    if (node["phase"].String() == "Successful") ++succeeded;
  }
  Require(names == Rig::FirstNodes(rig.Nodes()), "`status` does not name each of the job's nodes once");
  Require(succeeded >= succeeded_before && succeeded == document["counts"]["succeeded"].Integer(),
          fmt::format("`status` lists {} successes and counts {}; the job had {} before", succeeded,
                      document["counts"].Dump(), succeeded_before));
  return seconds;
}

double TimeNodes(Rig& rig) {
  const double began = Seconds();
  const std::string table = rig.Stack().MustKubectl({"edgejobs", "nodes"});
  const double seconds = Seconds() - began;
  std::vector<std::string> online;
  for (const std::string& line : test::Words(table, '\n')) {
    const std::vector<std::string> cells = test::Words(line);
    if (line.starts_with("sim-") && cells.at(1) == "Online") online.push_back(cells.front());
  }
  Require(online == Rig::FirstNodes(rig.Nodes()),
          fmt::format("`nodes` shows {} simulated nodes as online, and not the fleet's {}", online.size(),
                      rig.Nodes()));
  return seconds;
}

Json RollOutAndRetry(Rig& rig) {
  JobPlan job = rig.NewJob();
  job.images.back() = kFlakyImage;
  // So that a flaky node does not fail a stage of a small fleet.
  job.failure_tolerate = "0.5";
  // Half of each site at a time.
  const Json per_group =
      Json::Object({{"labelKey", kSiteLabel}, {"concurrency", rig.Nodes() / kSites / 2 + 1}});
  const Json stages = Json::Array({Json::Object({{"nodes", "1%"}}), Json::Object({{"nodes", "10%"}})});
  job.rollout = Json::Object({{"stages", stages}, {"perGroup", per_group}});
  rig.Create(job);

  const Cluster::Sighting& seen = rig.Api().AwaitEnd(job.name);
  const int64_t flaky = std::ranges::count_if(Rig::FirstNodes(rig.Nodes()), IsFlaky);
  const JsonView status = seen.object["status"];
  Require(CountNodes(status, "Failure") == flaky && seen.succeeded == rig.Nodes() - flaky,
          fmt::format("just {} nodes should have failed the first run: {} {}", flaky,
                      status["summary"].Dump(), status["reason"].String()));

  const int64_t generation = seen.generation;
  rig.Stack().MustKubectl({"edgejobs", "retry", job.name});
  rig.Api().Await("the retry", [&] { return seen.generation > generation; });
  return rig.Api().AwaitEnd(job.name).object;
}

double TimeEnroll(Rig& rig, int64_t nodes) {
  std::string list;
  for (int64_t number = 1; number <= nodes; ++number) list += fmt::format("listed-{:06}\n", number);
  const test::TempDir folder;
  const int64_t enrolled = rig.BridgeMetric("edgejobs_nodes_enrolled");
  const double began = Seconds();
  rig.Stack().MustKubectl({"edgejobs", "enroll", "--from", "-", "--output-dir", folder.Path("joins")}, list);
  const double seconds = Seconds() - began;
  for (const std::string& name : test::Words(list, '\n')) {
    Require(Exists(folder.Path("joins/" + name + ".join")), "`enroll` wrote no join file for " + name);
  }
  rig.Api().Await("the bridge to know the listed nodes", [&] {
    rig.Api().Pause(100ms);
    return rig.BridgeMetric("edgejobs_nodes_enrolled") >= enrolled + nodes;
  });
  return seconds;
}

}  // namespace edgejobs::bench
