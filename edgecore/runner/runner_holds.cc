// The part of Runner that decides when a run may go on: holds, confirmations and cancellation.
#include <algorithm>
#include <utility>

#include "edgecore/runner/flow.h"
#include "edgecore/runner/runner.h"

namespace edgejobs::runner {
namespace {

using protocol::Action;
using protocol::Consent;

bool IsPastBackUpHold(const protocol::TaskResult& result) {
  return InfoOf(result.run.job.kind).changes_target && !result.IsFinal() &&
         !result.progress.actions.empty() && !(result.hold && result.hold->point.before == Action::kBackUp);
}

}  // namespace

std::vector<protocol::RunRef> Runner::Confirmable() const {
  std::vector<protocol::RunRef> waiting;
  for (const auto& [key, run] : runs_) {
    if (ConsentAskedBy(run.entry) != Consent::kNone) waiting.push_back(run.entry.result.run);
  }
  return waiting;
}

bool Runner::WaitsForAnother(const protocol::RunRef& run) const {
  const auto found = runs_.find(KeyOf(run));
  return found != runs_.end() && MustLetAnotherFinish(found->second);
}

void Runner::On(const Confirmed& confirmed) {
  Run* run = Find(confirmed.run);
  if (run == nullptr || ConsentAskedBy(run->entry) == Consent::kNone) return;
  Log(log::Level::kInfo, *run, "confirmed on the device");
  run->lapse_due = now_.instant + protocol::kNonceLifetime;
  if (!std::exchange(run->entry.confirmed, true)) Journal(*run);
}

void Runner::OnRelease(const protocol::GoAhead& release) {
  const RunKey key = KeyOf(release.run);
  Run* run = Find(key);
  if (run == nullptr) {
    RecallIfClosed(key);
    return;
  }
  if (run->lapse_due <= now_.instant) return Lapse(*run);
  const std::optional<protocol::Hold> hold = HoldOf(run->entry);
  // The bridge answers a hold with another release. So where no release can help for now, the node keeps
  // silent, and reports when that changes.
  if (!run->settled || run->settled->hold != hold) return;
  const bool consented =
      hold && (hold->needs == Consent::kNone || (hold->needs == Consent::kConfirmation && release.confirmed));
  if (!consented || !run->nonces.IsFresh(release.nonce, now_.instant)) return Report(*run);
  if (MustLetAnotherFinish(*run)) return;

  PassHold(run->entry, now_.wall);
  Journal(*run);
  // A Check that ran on would judge a target that is being changed.
  for (auto& [other_key, other] : runs_) {
    if (other.acting && MustLetAnotherFinish(other)) StopAction(other);
  }
}

protocol::Consent Runner::ConsentAskedBy(const Entry& entry) const {
  const std::optional<Action> before = HeldBefore(entry);
  if (before != Action::kBackUp && before != Action::kUpgrade) return Consent::kNone;
  if (std::ranges::find(insisting_targets_, entry.spec.target) != insisting_targets_.end()) {
    return Consent::kLocalConfirmation;
  }
  // A confirmation from the cluster does not lapse, so it is not asked for again.
  if (before == Action::kUpgrade && !entry.confirmed && entry.lapses == 0) return Consent::kNone;
  return entry.spec.require_confirmation ? Consent::kConfirmation : Consent::kNone;
}

std::optional<protocol::Hold> Runner::HoldOf(const Entry& entry) const {
  const std::optional<Action> before = HeldBefore(entry);
  if (!before) return std::nullopt;
  return protocol::Hold{.point = {*before, entry.lapses},
                        .needs = entry.confirmed ? Consent::kNone : ConsentAskedBy(entry)};
}

protocol::TaskResult Runner::ResultOf(const Entry& entry) const {
  protocol::TaskResult result = entry.result;
  result.hold = HoldOf(entry);
  return result;
}

void Runner::Lapse(Run& run) {
  Log(log::Level::kWarning, run, "the confirmation has lapsed, since no release came; confirm again");
  run.lapse_due = kNever;
  run.entry.confirmed = false;
  ++run.entry.lapses;
  Journal(run);
}

bool Runner::MustLetAnotherFinish(const Run& run) const {
  if (!InfoOf(run.entry.result.run.job.kind).exclusive) return false;
  return std::ranges::any_of(runs_, [&](const auto& keyed) {
    const Run& other = keyed.second;
    // What is saved counts as well, since a crash would bring it back.
    return &other != &run && InfoOf(other.entry.result.run.job.kind).exclusive && other.settled &&
           (IsPastBackUpHold(*other.settled) || IsPastBackUpHold(ResultOf(other.entry)));
  });
}

void Runner::WakeDisruptiveRuns() {
  for (auto& [key, run] : runs_) {
    if (!InfoOf(run.entry.result.run.job.kind).exclusive || run.entry.result.IsFinal()) continue;
    if (run.settled && run.settled->hold) Report(run);
    ActIfFree(run);
  }
}

void Runner::CancelIfSafe(Run& run, std::string_view why) {
  if (run.entry.result.IsFinal()) return;
  const Action action = CurrentAction(run.entry);
  const bool holds = HeldBefore(run.entry).has_value();
  if (!holds && action != Action::kCheck && action != Action::kPull) return;
  StopAction(run);
  run.lapse_due = kNever;
  EndRun(run.entry, protocol::Outcome::kCancelled,
         fmt::format("{} {} {}", why, holds && action != Action::kWaitingConfirmation ? "before" : "during",
                     protocol::NameOf(action)));
  Journal(run);
}

void Runner::StopAction(Run& run) {
  if (std::exchange(run.acting, false)) effects_.emplace_back(Stop{KeyOf(run.entry.result.run)});
}

}  // namespace edgejobs::runner
