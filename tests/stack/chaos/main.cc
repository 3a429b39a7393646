#include <algorithm>
#include <limits>
#include <thread>

#include "common/crypto/keys.h"
#include "common/flags/command_line.h"
#include "tests/stack/chaos/faults.h"
#include "tests/stack/chaos/plan_workload.h"
#include "tests/stack/chaos/workload.h"

namespace edgejobs::chaos {
namespace {

constexpr int kNodes = 4;
// Several times the longest backoff of the protocol.
constexpr Duration kSettlingMax = 5min;
// A run must show one success for each such part of its length. On a slow machine it takes further rounds for
// that.
constexpr Duration kLengthPerSuccess = 20s;
constexpr int kRoundsMax = 5;

struct Options {
  int64_t seed = static_cast<int64_t>(RandomSeed() % 1'000'000);
  int64_t seconds = 60;
};

// Prints what was done, and says whether that is enough to mean something.
bool Summarise(const test::Evidence& evidence, int faults, Duration length) {
  size_t deleted = 0;
  size_t statuses = 0;
  size_t messages = 0;
  std::map<std::string, int> nodes;
  for (const auto& [uid, job] : evidence.jobs) {
    deleted += job.deleted ? 1 : 0;
    statuses += job.statuses.size();
    for (const JsonView entry : job.statuses.back()["nodeStatus"].Items()) ++nodes[entry["phase"].String()];
  }
  for (const test::Recording& recording : evidence.recordings) messages += recording.size();
  fmt::print("{} faults, {} jobs ({} deleted), {} stored versions, {} messages\n", faults,
             evidence.jobs.size(), deleted, statuses, messages);
  fmt::print("Nodes: {} Successful, {} Failure, {} Unknown\n", nodes["Successful"], nodes["Failure"],
             nodes["Unknown"]);
  size_t restarts = 0;
  for (const auto& [node, demo] : evidence.demos) restarts += demo.starts.size() - 1;
  fmt::print("Upgrades, config changes and rollbacks started a service {} times\n", restarts);
  return faults > 0 && restarts > 0 && messages > 0 && nodes["Successful"] > length / kLengthPerSuccess;
}

// After the jobs, since the checks of those allow a job only one run.
bool RunPlan(const test::Stack& stack, test::Rig& rig, Duration length, Random& seeds) {
  PlanWorkload plan(stack, test::NodeNames(kNodes), seeds.Next());
  std::jthread revisions([&](const std::stop_token& stop) { plan.Run(stop); });
  fmt::print("{} faults under a plan\n", Faults(stack, rig, kNodes, seeds.Next()).Run(length));
  revisions.request_stop();
  rig.Heal();
  revisions.join();
  const std::vector<std::string> violations = plan.AwaitConvergence(kSettlingMax);
  for (const std::string& violation : violations) fmt::print("{}\n", violation);
  return violations.empty();
}

bool RunChaos(const Options& options) {
  fmt::print("Seed {}, for {} s\n", options.seed, options.seconds);
  const Duration length = std::chrono::seconds(options.seconds);
  const test::Stack stack({.nodes = kNodes});
  DefineSecondBridge(stack);
  stack.Start("bridge-2");
  test::Rig rig(stack, test::NodeNames(kNodes));
  Random seeds(options.seed);
  Workload workload(stack, test::NodeNames(kNodes), seeds.Next());

  int faults = 0;
  for (int round = 0; round < kRoundsMax; ++round) {
    std::jthread jobs([&](const std::stop_token& stop) { workload.Run(stop); });
    faults += Faults(stack, rig, kNodes, seeds.Next()).Run(length);
    jobs.request_stop();
    rig.Heal();
    jobs.join();

    const std::vector<std::string> violations = rig.AwaitGuarantees(kSettlingMax);
    const bool is_enough = Summarise(rig.Observer().Gather(), faults, length);
    for (const std::string& violation : violations) fmt::print("{}\n", violation);
    if (!violations.empty()) return false;
    if (is_enough) {
      workload.ProveEveryNodeWorks();
      return RunPlan(stack, rig, length, seeds);
    }
  }
  fmt::print("too little work was done\n");
  return false;
}

int Main(int argc, const char* const* argv) {
  Options options;
  CommandLine line(
      "scripts/chaos",
      "Runs jobs, and then a plan, on a real stack under random faults, and checks the guarantees.");
  line.Add("seed", "Chooses the jobs and the faults; random unless given", options.seed, 0,
           std::numeric_limits<int64_t>::max());
  line.Add("seconds", "How long the faults go on, for the jobs and again for the plan", options.seconds, 10,
           WholeSeconds(24h));
  if (const auto exit_code = line.Parse(argc, argv)) return *exit_code;
  try {
    if (RunChaos(options)) {
      fmt::print("The guarantees held.\n");
      return 0;
    }
  } catch (const std::exception& error) {
    fmt::print("{}\n", error.what());
  }
  fmt::print("Seed {} failed. With EDGEJOBS_KEEP_FILES=1 a run leaves its logs behind.\n", options.seed);
  return kExitFailure;
}

}  // namespace
}  // namespace edgejobs::chaos

int main(int argc, char** argv) { return edgejobs::chaos::Main(argc, argv); }
