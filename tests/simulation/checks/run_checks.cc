// What a run keeps, when a new one may begin and with which nodes, and when a job may be deleted.
#include "tests/simulation/checks/checks.h"
#include "tests/simulation/parts/wire.h"

namespace edgejobs::simulation {

void Checks::CheckRun(const Write& write) {
  const ShownStatus& before = write.job.status;
  const ShownStatus& after = write.status;
  const std::string& uid = write.run.job.uid;
  timeline_.Require(after.run >= before.run, Rule::kFinality, "{} goes back to run {}", uid, after.run);
  if (after.run == 0) return;
  if (after.run > before.run) return CheckNewRun(write);

  const auto same_name = [](const auto& one, const auto& other) { return one.first == other.first; };
  timeline_.Require(std::ranges::equal(before.nodes, after.nodes, same_name) && before.goal == after.goal &&
                        (before.digest.empty() || before.digest == after.digest),
                    Rule::kFinality, "{} changes its nodes, goal or digest within a run", uid);
  timeline_.Require(!before.IsFinished() || after.phase == before.phase, Rule::kFinality,
                    "{} goes from {} to {}", uid, before.phase, after.phase);
  timeline_.Require(!before.stopped || after.stopped, Rule::kFinality, "{} takes back its stop", uid);
}

void Checks::CheckNewRun(const Write& write) {
  const ShownStatus& before = write.job.status;
  const ShownStatus& after = write.status;
  const auto asked_for = [&](const Manifest& manifest) {
    const std::vector<std::string>& names = manifest.node_names;
    const auto listed = [&](const std::string& node) { return after.nodes.contains(node); };
    const auto may_run = [&](const auto& entry) {
      return entry.second.HasEnded() || std::ranges::count(names, entry.first) > 0;
    };
    return after.goal == manifest.goal &&
           (names.empty() || (std::ranges::all_of(after.nodes, may_run) &&
                              (manifest.continuous || manifest.plan || std::ranges::all_of(names, listed))));
  };
  timeline_.Require(write.AnyObserved(asked_for), Rule::kTruth, "{} begins, which no spec asked for",
                    Label(write.run));

  // Runs that were never stored may lie between the two.
  if (before.run == 0 || after.run != before.run + 1) return;
  if (write.job.IsOfPlan()) return CheckPlannedRerun(write);
  if (after.goal == before.goal) return CheckRerun(write);
  timeline_.Tally("run for new images");
  timeline_.Require(after.Count("Successful") == 0, Rule::kRuns, "{} keeps a success with other images",
                    Label(write.run));
}

void Checks::CheckRerun(const Write& write) {
  const ShownStatus& before = write.job.status;
  const std::string run = Label(write.run);
  const bool retry =
      write.AnyObserved([&](const Manifest& manifest) { return manifest.retry > before.retry; });
  timeline_.Tally(retry ? "run for a retry" : "run for late nodes");
  timeline_.Require(retry || (write.AnyObserved(&Manifest::continuous) && !before.stopped), Rule::kRuns,
                    "{} begins unasked", run);
  timeline_.Require(before.digest.empty() || before.digest == write.status.digest, Rule::kRuns,
                    "{} changes the digest", run);

  const bool health_in_doubt =
      InfoOf(write.run.job.kind).checks_health && before.stage > 0 && !before.IsFinished();
  for (const auto& [node, shown] : before.nodes) {
    const ShownNode& next = write.status.Of(node);
    if (retry && shown.HasSucceeded()) timeline_.Tally("success kept");
    CheckReplacement(write, node);
    // A new key voids a success, even one that a health check has since found unhealthy.
    const bool voided = shown.phase == "Successful" && MayDoubtDevice(write, node);
    timeline_.Require(!shown.HasSucceeded() || next.HasSucceeded() || health_in_doubt || voided, Rule::kRuns,
                      "{} drops the success of {}", run, node);
    timeline_.Require(retry || voided || !shown.FailedAfterDispatch() || next.HasEnded(), Rule::kRuns,
                      "{} runs {} again, which failed", run, node);
  }
}

void Checks::CheckPlannedRerun(const Write& write) {
  const ShownStatus& before = write.job.status;
  const std::string run = Label(write.run);
  const bool retry = write.status.retry > before.retry;
  timeline_.Tally(retry ? "plan retries" : "plan runs late nodes");
  timeline_.Require(retry || !before.stopped, Rule::kPlans, "{} begins after a stop", run);
  for (const auto& [node, shown] : before.nodes) {
    const bool is_dropped = ever_revoked_.contains(node) && !write.status.nodes.contains(node);
    if (write.status.Of(node).HasEnded() || devices_[node].was_replaced || is_dropped) continue;
    timeline_.Require(retry || !shown.FailedAfterDispatch(), Rule::kPlans, "{} runs {} again, which failed",
                      run, node);
    if (!shown.HasSucceeded() || !before.IsFinished() || ever_revoked_.contains(node)) continue;
    timeline_.Tally("drift repaired");
    // It was decided after the stored status was written.
    std::vector<Instant>& repairs = jobs_.at(write.job.ref.uid).repairs[node];
    timeline_.Require(repairs.size() < 3 &&
                          (repairs.empty() || !clocks_are_true_ || timeline_.Time() >= repairs.back() + 1h),
                      Rule::kPlans, "{} puts {} right too often", run, node);
    repairs.push_back(write.job.write_began);
  }
}

void Checks::OnExpired(const std::string& bridge, const protocol::JobRef& ref) {
  const Job& job = jobs_.at(ref.uid);
  if (job.IsOfPlan()) {
    return timeline_.Require(job.status.run == 0 || job.status.IsFinished(), Rule::kPlans,
                             "{} is deleted while it runs", ref.uid);
  }
  const std::optional<Duration>& time_to_live = job.manifests.back().time_to_live;
  const std::optional<WallTime>& completion = job.status.completion_time;
  const auto is_over = [&](WallTime time) { return time >= *completion + *time_to_live; };
  timeline_.Tally("job expired");
  timeline_.Require(time_to_live && completion && job.status.IsFinished() &&
                        job.status.generation == std::ssize(job.manifests) &&
                        AnyReading(bridge, job.write_began, is_over),
                    Rule::kRuns, "{} is deleted before its time to live is over", ref.uid);
}

}  // namespace edgejobs::simulation
