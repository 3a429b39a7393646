// When a stored status may give a node a slot.
#include "tests/simulation/checks/checks.h"
#include "tests/simulation/parts/wire.h"

namespace edgejobs::simulation {
namespace {

// A node that gets a go-ahead takes its slot anew, even if no stored status showed it waiting.
bool TakesSlot(const ShownNode& before, const ShownNode& after) {
  return after.phase == "InProgress" && (before.phase != "InProgress" || before.hold != after.hold ||
                                         before.lapses != after.lapses || before.attempt != after.attempt);
}

}  // namespace

void Checks::CheckSlots(const Write& write) {
  bool dispatches = false;
  for (const auto& [node, shown] : write.status.nodes) {
    if (!TakesSlot(write.job.status.Of(node), shown)) continue;
    dispatches = true;
    Part& part = PartOf(node, write.run);
    if (!shown.attempt.empty()) part.go_aheads_stored.emplace(shown.attempt, shown.hold);
    const bool first = !std::exchange(part.slot_given_at, timeline_.Time()).has_value();
    part.ever_had_slot = true;
    CheckWaitForRetry(write);
    CheckNotSuperseded(write, node);
    if (first) CheckAdmission(write, node);
    if (first) CheckTurn(write, node);
    if (!shown.attempt.empty() && write.job.status.Of(node).attempt.empty()) {
      CheckMinHealthy(write, node);
      CheckNotOvertaken(write, node);
    }
    CheckGroup(write, node);
    CheckWindow(write, node);
    CheckLockstep(write, node);
  }
  // A lower concurrency takes no slot away.
  if (!dispatches) return;
  const size_t slots = write.status.Count("InProgress");
  timeline_.Require(write.AnyObserved([&](const Manifest& each) { return slots <= each.concurrency; }),
                    Rule::kSlots, "{} has {} nodes in progress, over its concurrency", write.run.job.uid,
                    slots);
  CheckHalts(write);
}

void Checks::CheckHalts(const Write& write) {
  const ShownStatus& before = write.job.status;
  const size_t failed = std::ranges::count_if(before.nodes, [&](const auto& entry) {
    return entry.second.FailedAfterDispatch() && write.status.Of(entry.first).FailedAfterDispatch();
  });
  // A lower number does not take a resume back.
  const bool was_resumed =
      std::ranges::any_of(write.job.manifests, [](const Manifest& each) { return each.resume > 0; });
  const auto may_go_on = [&](const Manifest& manifest) {
    using enum Manifest::OnFailure;
    const bool forgiven = manifest.on_failure == kContinue || (manifest.on_failure == kPause && was_resumed);
    return forgiven || failed == 0 || !Exceeds(manifest, failed, before.nodes.size());
  };
  timeline_.Require(!before.stopped && !before.IsFinished() && write.AnyObserved(may_go_on), Rule::kSlots,
                    "{} dispatches a node after it had to stop", write.run.job.uid);

  const auto is_running = [&](const Manifest& manifest) {
    return !manifest.paused && !manifest.mistyped && !manifest.cancelled &&
           (!before.paused_at_resume || manifest.resume > *before.paused_at_resume);
  };
  timeline_.Require(write.AnyObserved(is_running), Rule::kGates, "{} gives a slot while it is paused",
                    write.run.job.uid);
}

// A node that has been relabelled may count for either site, so it is left out.
void Checks::CheckGroup(const Write& write, const std::string& node) {
  const std::set<std::string>& sites = devices_[node].sites;
  if (sites.size() != 1) return;
  const size_t slots = std::ranges::count_if(write.status.nodes, [&](const auto& entry) {
    return entry.second.phase == "InProgress" && devices_[entry.first].sites == sites;
  });
  const auto has_room = [&](const Manifest& manifest) {
    const bool held_back =
        slots == manifest.concurrency_per_site && write.status.Count("InProgress") < manifest.concurrency;
    if (held_back && write.status.HasCode("Queued")) timeline_.Tally("site is full");
    return manifest.concurrency_per_site == 0 || slots <= manifest.concurrency_per_site;
  };
  timeline_.Require(write.AnyObserved(has_room), Rule::kSlots,
                    "{} has {} nodes in progress at the site of {}", write.run.job.uid, slots, node);
}

void Checks::CheckWindow(const Write& write, const std::string& node) {
  if (InfoOf(write.run.job.kind).prepares_outside_window && write.status.Of(node).hold.empty()) return;
  const auto was_open = [&](const Manifest& manifest) {
    if (!manifest.window) return true;
    const auto zone = manifest.window->follows_nodes ? TimeZoneOf(node) : TimeZone();
    timeline_.Tally(manifest.window->follows_nodes ? "slot within a node's own window"
                                                   : "slot within a window");
    return zone && AnyReading(write.bridge, write.job.write_began,
                              [&](WallTime time) { return manifest.window->Contains(time + zone->offset); });
  };
  timeline_.Require(write.AnyObserved(was_open), Rule::kGates, "{} gets a slot in {} outside the window",
                    node, Label(write.run));
}

void Checks::CheckLockstep(const Write& write, const std::string& node) {
  // The nodes of a stage change as they come and go.
  if (!write.status.lockstep || write.status.stage > 0) return;
  for (const auto& [other, shown] : write.status.nodes) {
    const ShownStatus& before = write.job.status;
    if (shown.code == "OtherJob" || (before.nodes.contains(other) && before.Of(other).code == "OtherJob"))
      continue;
    // Another job may have let go of it since the go-ahead was decided.
    const auto had_it = [&, &name = other](const auto& entry) {
      const Job& job = entry.second;
      return entry.first != JobOfRun(write.run).uid && InfoOf(job.manifests.front().kind).exclusive &&
             job.status.nodes.contains(name) && job.write_began >= write.job.write_began;
    };
    if (std::ranges::any_of(jobs_, had_it)) continue;
    // The names of a kind's holds happen to sort in the order of its flow.
    timeline_.Require(shown.HasEnded() || shown.hold >= write.status.Of(node).hold, Rule::kGates,
                      "{} leaves {} behind in {}", node, other, Label(write.run));
  }
}

// Each job has a fence of its own, so where bridges overlap only the node can keep two changes apart.
void Checks::CheckTurn(const Write& write, const std::string& node) {
  if (!InfoOf(write.run.job.kind).exclusive || reach_.size() > 1) return;
  for (const auto& [uid, other] : jobs_) {
    if (&other == &write.job || other.deleted || !InfoOf(other.manifests.front().kind).exclusive) continue;
    // A run that is not stored yet may have let the node go.
    const auto names_it = [&](const Manifest& each) { return std::ranges::count(each.node_names, node) > 0; };
    if (other.RecentManifests().size() > 1 && !std::ranges::all_of(other.RecentManifests(), names_it))
      continue;
    const ShownNode& shown = other.status.Of(node);
    // If an edit drops `supersede` before the task is stored, the other job may go ahead meanwhile.
    const bool gave_way = !write.job.manifests.back().supersede && write.status.Of(node).attempt.empty();
    if ((shown.attempt.empty() || gave_way) && std::ranges::any_of(write.job.manifests, &Manifest::supersede))
      continue;
    const bool has_task = shown.phase == "InProgress" || (!shown.hold.empty() && shown.code != "Stopped");
    timeline_.Require(!has_task, Rule::kGates, "{} gets {} while it has {}", node, Label(write.run), uid);
  }
}

}  // namespace edgejobs::simulation
