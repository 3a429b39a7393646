// Who belongs to a stage, and when the next may begin. A job whose stages were edited is not judged here.
#include "tests/simulation/checks/checks.h"
#include "tests/simulation/parts/wire.h"

namespace edgejobs::simulation {
namespace {

std::span<const Manifest::Stage> FixedStages(const Checks::Job& job) {
  const std::vector<Manifest::Stage>& stages = job.manifests.front().stages;
  if (std::ranges::any_of(job.manifests, [&](const Manifest& each) { return each.stages != stages; }))
    return {};
  return stages;
}

}  // namespace

void Checks::CheckAdmission(const Write& write, const std::string& node) {
  const std::span<const Manifest::Stage> stages = FixedStages(write.job);
  const ShownStatus& status = write.status;
  if (stages.empty()) return;
  const std::string what =
      fmt::format("{} gets a slot in stage {} of {}", node, status.stage, Label(write.run));
  size_t members = 0;
  for (const auto& [other, shown] : status.nodes) {
    const bool earlier = shown.stage > 0 && shown.stage < status.stage;
    timeline_.Require(!earlier || shown.HasEnded(), Rule::kStages, "{} before {} has ended", what, other);
    if (shown.stage == status.stage && PartOf(other, write.run).slot_given_at) ++members;
  }
  if (status.stage > stages.size()) return;
  timeline_.Require(status.stage > 0 && status.Of(node).stage == status.stage, Rule::kStages,
                    "{}, which it is not in", what);
  if (status.stage == 0) return;

  const Manifest::Stage& stage = stages[status.stage - 1];
  timeline_.Tally(stage.only_north ? "stage by selector"
                  : stage.percent  ? "stage by percentage"
                                   : "stage by count");
  timeline_.Require(members <= (stage.percent ? (status.nodes.size() * stage.nodes + 99) / 100 : stage.nodes),
                    Rule::kStages, "{}, which is full", what);
  timeline_.Require(!stage.only_north || devices_[node].sites.contains("north"), Rule::kStages,
                    "{}, which does not select it", what);
}

void Checks::CheckStages(const Write& write) {
  const std::span<const Manifest::Stage> stages = FixedStages(write.job);
  const ShownStatus& before = write.job.status;
  // A later run begins at the stage that the one before it had reached.
  if (before.run == 0 && write.status.run > 1) return;
  for (size_t number = std::max<size_t>(before.stage, 1);
       number < write.status.stage && number <= stages.size(); ++number) {
    CheckPassedStage(write, number, stages[number - 1]);
  }
}

void Checks::CheckPassedStage(const Write& write, size_t number, const Manifest::Stage& stage) {
  const ShownStatus& before = write.job.status;
  const std::string what = fmt::format("{} leaves stage {}", Label(write.run), number);
  std::vector<std::string> members;
  size_t failed = 0;
  for (const auto& [node, shown] : write.status.nodes) {
    if (shown.stage != number) continue;
    members.push_back(node);
    if (!shown.HasSucceeded()) ++failed;
  }
  // A plan passes over a stage whose nodes all match.
  if (members.empty() && write.job.IsOfPlan()) return timeline_.Tally("stage skipped");
  const int64_t resumes = before.paused_at_resume.value_or(write.job.RecentManifests().front().resume);
  const bool resumed = write.AnyObserved([&](const Manifest& manifest) { return manifest.resume > resumes; });
  const bool nodes_remain = write.status.Count("Pending") + write.status.Count("InProgress") > 0;
  // A tolerance counts at once, even while the same edit's new run keeps its generation from being shown.
  const bool passed = failed < members.size() &&
                      std::ranges::any_of(write.job.RecentManifests(), [&](const Manifest& manifest) {
                        return !Exceeds(manifest, failed, members.size());
                      });
  if (resumed && stage.pause) timeline_.Tally("stage resumed");
  timeline_.Require(resumed || !nodes_remain || (passed && !stage.pause), Rule::kStages,
                    "{} without a resume", what);
  // A stage that fell short does not soak, and a late success may hide that it did.
  if (!resumed && nodes_remain) CheckSoak(write, members, stage.soak, what);
}

void Checks::CheckSoak(const Write& write, const std::vector<std::string>& members, Duration soak,
                       const std::string& what) {
  const std::optional<WallTime>& start = write.job.status.soak_start;
  if (soak > 0s) timeline_.Tally("stage soaked");
  // A clock that was set back starts the soak again.
  const auto is_over = [&](WallTime time) { return time >= *start + soak || time < *start - 1s; };
  timeline_.Require(soak == 0s || !start || AnyReading(write.bridge, write.job.write_began, is_over),
                    Rule::kStages, "{} before the end of the soak that its status shows", what);
  for (const std::string& node : members) {
    const Part& part = PartOf(node, write.run);
    if (!part.slot_given_at) continue;
    const Instant soaked_at = *part.slot_given_at + (clocks_are_true_ ? soak : 0s);
    timeline_.Require(timeline_.Time() >= soaked_at, Rule::kStages, "{} before {} has soaked", what, node);

    const bool may_be_late = MayHaveTimedOut(write, node) || part.was_unknown;
    if (!InfoOf(write.run.job.kind).checks_health || !write.status.Of(node).HasSucceeded() || may_be_late)
      continue;
    timeline_.Tally("health check passed");
    timeline_.Require(devices_.at(node).healthy_at >= soaked_at, Rule::kStages,
                      "{} without a fresh health check of {}", what, node);
  }
}

}  // namespace edgejobs::simulation
