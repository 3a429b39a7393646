// What a stored status may say, given the one before it and what really happened.

#include <cmath>

#include "tests/simulation/checks/checks.h"
#include "tests/simulation/parts/wire.h"

namespace edgejobs::simulation {

using protocol::Outcome;

bool Exceeds(const Manifest& manifest, size_t failed, size_t total) {
  if (manifest.tolerance_percent == 0) return failed > 0;
  const double percent = 100.0 * static_cast<double>(failed) / static_cast<double>(total);
  return std::round(percent) > static_cast<double>(manifest.tolerance_percent);
}

std::span<const Manifest> Checks::Job::RecentManifests() const {
  return std::span(manifests).subspan(std::max<int64_t>(status.generation, 1) - 1);
}

bool Checks::Write::AnyObserved(const std::function<bool(const Manifest&)>& holds) const {
  const std::span<const Manifest> recent = job.RecentManifests();
  const size_t unobserved = std::min(job.manifests.size() - status.generation, recent.size());
  return std::ranges::any_of(recent.first(recent.size() - unobserved), holds);
}

void Checks::OnApplied(const protocol::JobRef& job, const Manifest& manifest) {
  Job& known = jobs_.try_emplace(job.uid, Job{.name = job.name, .ref = job, .origin = job.uid}).first->second;
  known.manifests.push_back(manifest);
  known.applied_at.push_back(timeline_.Time());
}

void Checks::OnStatusStored(const std::string& bridge, Instant began, const protocol::JobRef& ref,
                            JsonView status, const std::vector<std::string>& names) {
  Job& job = jobs_.at(ref.uid);
  Write write{bridge, job, protocol::RunWithId(ref, status["run"].Integer(), status["runID"].String()),
              ShownStatus::Read(status, names)};
  if (timeline_.IsTracing()) {
    timeline_.Note("api", "stores {}/{} for {}: {}", ref.name, ref.uid, bridge, write.status.Describe());
  }
  if (status["packedNodes"].Exists()) timeline_.Tally("status packed");
  if (status["nodeGroups"].Exists())
    timeline_.Tally(status["nodeStatus"].Exists() ? "status grouped" : "status bare");

  write.status.restored ? CheckRestored(write) : CheckWrite(job, write);
  job.status = std::move(write.status);
  job.write_began = job.last_write_began_by[bridge] = began;
  if (!job.first_stored_at) job.first_stored_at = timeline_.Time();
  NoteSuperseding(job);
}

void Checks::CheckWrite(Job& job, const Write& write) {
  CheckRun(write);
  CheckCancellation(write);
  const bool new_run = write.status.run != job.status.run;
  if (new_run && !run_numbers_.emplace(job.ref.uid, write.status.run).second)
    timeline_.Tally("run number reused");
  if (new_run) job.status = {.generation = job.status.generation};
  if (write.status.run > 0) {
    CheckSlots(write);
    CheckStages(write);
    for (const auto& [node, shown] : write.status.nodes) {
      if (shown.phase == "Skipped" && !(job.IsOfPlan() && shown.code == "Deferred")) CheckSkip(write, node);
      if (new_run && write.status.run > 1 && shown.HasEnded()) {
        if (shown.phase == "Successful") CheckSuccess(write, node, /*carried=*/true);
      } else if (shown != job.status.Of(node)) {
        CheckNode(write, node);
      }
    }
    if (write.status.stopped && !job.status.stopped) CheckStop(write);
    if (write.status.IsFinished() && !job.status.IsFinished()) CheckVerdict(write);
  }
  if (write.status.paused_at_resume && !job.status.paused_at_resume) timeline_.Tally("job pauses itself");
}

void Checks::CheckNode(const Write& write, const std::string& node) {
  const ShownNode& before = write.job.status.Of(node);
  const ShownNode& after = write.status.Of(node);
  const std::string what = fmt::format("{} is {} {} in {}", node, after.phase, after.code, Label(write.run));
  timeline_.Tally("node " + (after.code.empty() ? after.phase : after.code));

  const bool late_result =
      before.HasEnded() && !before.HasOutcome() && after.HasOutcome() && after.code != "Cancelled";
  if (late_result) timeline_.Tally("late result");
  if (after.phase == "Unknown") PartOf(node, write.run).was_unknown = true;
  if (after.lapses > before.lapses) timeline_.Tally("confirmation lapsed");
  const bool falls_ill = before.HasSucceeded() && after.code == "Unhealthy";
  const bool goes_back = before.phase == "InProgress" && after.phase == "Pending" && after.hold.empty();
  timeline_.Require((!before.HasEnded() || late_result || falls_ill) && !goes_back, Rule::kFinality,
                    "{}, but was {}", what, before.phase);
  timeline_.Require(!after.code.empty() || after.phase == "InProgress" || after.phase == "Successful",
                    Rule::kTruth, "{}, and does not say why", what);

  const auto require_report = [&](Outcome outcome) {
    timeline_.Require(PartOf(node, write.run).reported.contains(outcome), Rule::kTruth,
                      "{}, which it never reported", what);
  };
  if (after.phase == "Successful" && !falls_ill) CheckSuccess(write, node, /*carried=*/false);
  if (after.phase == "Successful" && !falls_ill) require_report(Outcome::kSuccessful);
  if (after.code == "ActionFailed" || after.code == "Refused") require_report(Outcome::kFailure);
  if (after.code == "Cancelled") require_report(Outcome::kCancelled);
  if (after.code == "JournalLost")
    timeline_.Require(BeganTwice(node, write.run), Rule::kTruth, "{}, and never lost it", what);
  if (after.code == "Revoked")
    timeline_.Require(ever_revoked_.contains(node), Rule::kTruth, "{}, and never was", what);
  if (after.code == "TimedOut")
    timeline_.Require(MayHaveTimedOut(write, node), Rule::kTimeouts, "{} too early", what);
  if (after.code == "StayedOffline")
    timeline_.Require(MayHaveStayedOffline(write), Rule::kTimeouts, "{} too early", what);
}

void Checks::CheckStop(const Write& write) {
  const auto& manifests = write.job.manifests;
  const bool lacks_secret = secret_was_missing_ && std::ranges::any_of(manifests, &Manifest::uses_secret);
  const auto may_stop = [&](const Manifest& manifest) {
    using enum Manifest::OnFailure;
    return manifest.on_failure == kStop || (manifest.on_failure == kContinue && !manifest.stages.empty());
  };
  const bool lacks_digest = write.status.goal.resolves_digest && write.status.digest.empty();
  timeline_.Require(lacks_secret || lacks_digest || write.status.cancelled ||
                        std::ranges::any_of(write.job.RecentManifests(), may_stop),
                    Rule::kVerdict, "{} stops early, which it must not", write.run.job.uid);
}

void Checks::CheckVerdict(const Write& write) {
  const ShownStatus& status = write.status;
  timeline_.Tally("job " + status.phase);
  timeline_.Require(status.Count("InProgress") == 0 && (status.stopped || status.Count("Pending") == 0),
                    Rule::kVerdict, "{} ends before its nodes do", write.run.job.uid);

  // A late success may come between the verdict and its write, and a finished job keeps its phase.
  const size_t failed =
      std::ranges::count_if(status.nodes, [](const auto& entry) { return entry.second.HasFailed(); });
  const size_t maybe_late = std::ranges::count_if(status.nodes, [&](const auto& entry) {
    const ShownNode& before = write.job.status.Of(entry.first);
    return entry.second.phase == "Successful" && !before.HasOutcome() &&
           (before.phase == "Unknown" || MayHaveTimedOut(write, entry.first));
  });
  // So may the failure of a node that a newer job has taken from this one.
  const bool has_rival = std::ranges::any_of(jobs_, [](const auto& entry) {
    return std::ranges::any_of(entry.second.manifests, &Manifest::supersede);
  });
  const size_t maybe_skipped = std::ranges::count_if(status.nodes, [&](const auto& entry) {
    const ShownNode& before = write.job.status.Of(entry.first);
    return entry.second.phase == "Failure" && !before.HasOutcome() &&
           (before.phase == "Skipped" ||
            (has_rival && before.attempt.empty() && InfoOf(write.run.job.kind).exclusive));
  });
  const size_t judged = status.nodes.size() - status.Count("Skipped");
  const auto agrees = [&](const Manifest& manifest) {
    if (status.phase == "Completed")
      return !status.stopped && !Exceeds(manifest, failed - maybe_skipped, judged - maybe_skipped);
    return status.stopped || Exceeds(manifest, failed + maybe_late, judged);
  };
  timeline_.Require(std::ranges::any_of(write.job.RecentManifests(), agrees), Rule::kVerdict,
                    "{} ends {} with {} of {} nodes failed", write.run.job.uid, status.phase, failed,
                    status.nodes.size());
}

}  // namespace edgejobs::simulation
