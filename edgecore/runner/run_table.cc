#include "edgecore/runner/run_table.h"

#include <algorithm>
#include <utility>

#include "edgecore/runner/flow.h"

namespace edgejobs::runner {
namespace {

using protocol::Action;
using protocol::Consent;
using protocol::Outcome;

constexpr Backoff kSaveBackoff{1s, 30s};
constexpr Backoff kResendBackoff{2s, 60s};
// A wide job takes seconds to close. Repeats that come sooner would only make its bridge slower.
constexpr Backoff kFinalResendBackoff{10s, 60s};
// The bridge repeats a task until it hears of it, so a run's only result is not lost for want of repeats. A
// bridge that is behind with a whole fleet's closes is then spared their repeats.
constexpr Backoff kOnlyResultResendBackoff{60s, 60s};
// A pull of images that the node has ends within moments, and its final result then says it all.
constexpr Duration kPullProgressDelay = 500ms;
// The inventory rides on a final result, which spares the bridge a request. A slow command must not hold it
// up.
constexpr Duration kInventoryWaitMax = 2s;
// Refusals wait in memory for their close, on top of the open runs.
constexpr size_t kRefusalsMax = 512;

void FailAsDisabled(Entry& entry) {
  EndRun(entry, Outcome::kFailure,
         fmt::format("{} is disabled on this node; add it to `kinds` in the agent's config",
                     protocol::InfoOf(entry.result.run.job.kind).name));
}

// Echoes the requirements that the agent meets. If it lacks one, the run fails, and this returns false.
bool MeetRequirements(Entry& entry, const std::vector<std::string>& capabilities) {
  const std::vector<std::string> unmet = protocol::Unmet(entry.spec.requirements, capabilities);
  entry.result.requirements_met = protocol::Unmet(entry.spec.requirements, unmet);
  if (!unmet.empty()) EndRun(entry, Outcome::kFailure, protocol::ExplainUnmet(unmet));
  return unmet.empty();
}

// A bridge of 0.1.0 sends such a task for a status that it cannot read, and would show it as a success.
void FailIfNothingToPull(Entry& entry) {
  if (!InfoOf(entry.result.run.job.kind).lists_images || !entry.spec.images.empty() ||
      entry.spec.RemovesImages())
    return;
  EndRun(entry, Outcome::kFailure, "the task names no image, so the job's status is damaged; retry the job");
}

// Whether a go-ahead has begun something that must be finished or undone.
bool IsUnderWay(const Entry& entry) {
  if (HeldBefore(entry)) return false;
  const Action action = CurrentAction(entry);
  return entry.has_go_ahead || (action != Action::kCheck && action != Action::kPull);
}

// Takes the entry back to the hold that `held` shows.
void UndoGoAhead(Entry& entry, protocol::TaskResult held, bool confirmed) {
  entry.lapses = std::exchange(held.hold, std::nullopt)->point.lapses;
  entry.result = std::move(held);
  entry.has_go_ahead = false;
  entry.confirmed = confirmed;
}

// About what they add to a result.
size_t ImageListBytes(const protocol::Progress& progress) {
  size_t bytes = 0;
  for (const protocol::ImageRecord& record : progress.images)
    bytes += record.image.size() + record.digest.size() + record.reason.size();
  return std::min(bytes, protocol::kMessageBytesMax);
}

bool IsPastBackUpHold(const protocol::TaskResult& result) {
  return InfoOf(result.run.job.kind).changes_target && !result.IsFinal() &&
         !result.progress.actions.empty() && !(result.hold && result.hold->point.before == Action::kBackUp);
}

}  // namespace

std::string Nonces::Issue(Random& random, Instant now) {
  std::erase_if(issued_, [&](const Issued& issued) { return issued.expiry <= now; });
  if (issued_.size() == kCountMax) issued_.erase(issued_.begin());
  issued_.push_back({random.Id(), now + protocol::kNonceLifetime});
  return issued_.back().nonce;
}

bool Nonces::IsFresh(std::string_view nonce, Instant now) const {
  return std::ranges::any_of(
      issued_, [&](const Issued& issued) { return issued.nonce == nonce && now < issued.expiry; });
}

RunTable::RunTable(Context& context, const Settings& settings, Memory& memory, PlanRecords& plans,
                   InventoryKeeper& inventory)
    : context_(context),
      settings_(settings),
      plans_(plans),
      inventory_(inventory),
      closed_(std::move(memory.closed)),
      bytes_pulled_(memory.bytes_pulled),
      bytes_saved_(memory.bytes_pulled) {
  for (Entry& entry : memory.open) {
    if (!entry.result.IsFinal()) resumed_ = false;
    Run& run = runs_[KeyOf(entry.result.run)];
    run.settled = ResultOf(entry);
    run.entry = std::move(entry);
    run.reported = true;
  }
}

void RunTable::Resume() {
  if (std::exchange(resumed_, true)) return;
  for (auto& [key, run] : runs_) {
    if (run.entry.result.IsFinal()) continue;
    if (run.entry.spec.plan) plans_.Record(*run.entry.spec.plan);
    if (run.entry.confirmed) Lapse(run);
    if (std::ranges::find(settings_.kinds, run.entry.result.run.job.kind) == settings_.kinds.end() &&
        !IsUnderWay(run.entry)) {
      FailAsDisabled(run.entry);
      Journal(run);
    } else if (!IsUnderWay(run.entry) && !MeetRequirements(run.entry, settings_.capabilities)) {
      // A newer agent took the task, and has been rolled back since.
      Journal(run);
    } else if (!HeldBefore(run.entry)) {
      ResumeAction(run.entry, context_.now.wall);
      Journal(run);
    }
  }
}

Instant RunTable::NextWake() const {
  if (!resumed_) return Instant{};
  Instant wake = bytes_due_;
  for (const auto& [key, run] : runs_) wake = std::min({wake, run.save.due, run.resend.due, run.lapse_due});
  return wake;
}

std::vector<protocol::TaskResult> RunTable::OpenResults() const {
  std::vector<protocol::TaskResult> results;
  for (const auto& [key, run] : runs_) {
    if (run.settled) results.push_back(*run.settled);
  }
  return results;
}

std::vector<protocol::RunRef> RunTable::Confirmable() const {
  std::vector<protocol::RunRef> waiting;
  for (const auto& [key, run] : runs_) {
    if (ConsentAskedBy(run.entry) != Consent::kNone) waiting.push_back(run.entry.result.run);
  }
  return waiting;
}

bool RunTable::WaitsForAnother(const protocol::RunRef& run) const {
  const auto found = runs_.find(KeyOf(run));
  return found != runs_.end() && MustLetAnotherFinish(found->second);
}

void RunTable::On(Tick) {
  if (bytes_due_ <= context_.now.instant) ReportBytes();
  for (auto& [key, run] : runs_) {
    if (run.save.due <= context_.now.instant) Journal(run);
    if (run.lapse_due <= context_.now.instant) {
      Lapse(run);
    } else if (run.resend.due <= context_.now.instant && !run.carries_bytes) {
      ++run.resend.count;
      Report(run);
    }
  }
}

void RunTable::On(Connected) {
  for (auto& [key, run] : runs_) {
    run.resend = {};
    Report(run);
  }
}

void RunTable::On(Disconnected) {
  for (auto& [key, run] : runs_) run.resend = {};
}

// ---- Taking and closing runs.

void RunTable::On(const protocol::Task& task) {
  const RunKey key = KeyOf(task.run);
  if (task.spec.plan) plans_.Record(*task.spec.plan);
  if (Run* run = Find(key)) {
    Report(*run);
    FollowTransfer(*run, task.spec);
    Entry& entry = run->entry;
    // A config change keeps its first values, so that it checks, writes and verifies the same.
    if (entry.result.IsFinal() || entry.spec.config.HasSources() || task.sealed_credentials.empty() ||
        task.sealed_credentials == entry.sealed_credentials) {
      return;
    }
    entry.sealed_credentials = task.sealed_credentials;
    Journal(*run);
    if (run->acting) context_.Emit(RenewCredentials{key, task.sealed_credentials, entry.result.run.job.kind});
    return;
  }
  if (RecallIfClosed(key)) return;
  for (auto& [other_key, other] : runs_) {
    if (JobOfRun(other.entry.result.run) == JobOfRun(task.run) && other_key.number < key.number)
      CancelIfSafe(other, "replaced by a later run");
  }

  Entry entry = NewEntry(task.run);
  entry.spec = task.spec;
  entry.sealed_credentials = task.sealed_credentials;
  entry.starts = 1;
  const bool able = MeetRequirements(entry, settings_.capabilities);
  if (able && std::ranges::find(settings_.kinds, task.run.job.kind) == settings_.kinds.end())
    FailAsDisabled(entry);
  if (!entry.result.IsFinal()) FailIfNothingToPull(entry);
  if (auto outdated = entry.spec.plan ? plans_.WhyOutdated(*entry.spec.plan) : std::nullopt)
    EndRun(entry, Outcome::kFailure, *std::move(outdated));
  Admit(std::move(entry));
}

// An edit of the job can ask for grants, and then require them. No task takes that back, since the broker
// could replay an earlier one. The bridge then grants without a limit.
void RunTable::FollowTransfer(Run& run, const protocol::TaskSpec& spec) {
  Entry& entry = run.entry;
  if (entry.result.IsFinal() || !spec.needs_grants) return;
  const bool is_stricter =
      !entry.spec.needs_grants || spec.requirements.size() > entry.spec.requirements.size();
  if (!is_stricter || (CurrentAction(entry) != Action::kCheck && CurrentAction(entry) != Action::kPull))
    return;
  const bool had_grants = entry.spec.needs_grants;
  entry.spec = spec;
  if (!MeetRequirements(entry, settings_.capabilities) || !had_grants) StopAction(run);
  Journal(run);
}

void RunTable::On(const protocol::Cancel& cancel) {
  const RunKey key = KeyOf(cancel.run);
  Run* run = Find(key);
  if (run == nullptr) {
    if (RecallIfClosed(key)) return;
    // The entry keeps a task that comes late from starting.
    Entry entry = NewEntry(cancel.run);
    EndRun(entry, Outcome::kCancelled, "cancelled before it started");
    Admit(std::move(entry));
  } else if (run->entry.result.IsFinal()) {
    // An unfinished result would only draw another cancel.
    if (run->settled && run->settled->IsFinal()) Report(*run);
  } else {
    CancelIfSafe(*run, "cancelled");
  }
}

void RunTable::On(const protocol::Close& close) {
  const RunKey key = KeyOf(close.run);
  Run* run = Find(key);
  if (run == nullptr || !run->settled || !run->settled->IsFinal()) return;
  Log(log::Level::kDebug, *run, "closed");
  context_.Emit(Archive{std::move(run->entry)});
  runs_.erase(key);
  closed_.push_back(key);
  if (closed_.size() > kClosedRunsMax) closed_.erase(closed_.begin());
}

void RunTable::On(Recalled recalled) { SendResult(std::move(recalled.result)); }

RunTable::Run* RunTable::Find(const RunKey& key) {
  const auto found = runs_.find(key);
  return found == runs_.end() ? nullptr : &found->second;
}

bool RunTable::RecallIfClosed(const RunKey& key) {
  if (std::ranges::find(closed_, key) == closed_.end()) return false;
  context_.Emit(Recall{key});
  return true;
}

Entry RunTable::NewEntry(const protocol::RunRef& run) {
  return {.result = {.run = run, .attempt = context_.random.Id()}};
}

void RunTable::Admit(Entry entry) {
  const RunKey key = KeyOf(entry.result.run);
  Run& run = runs_[key];
  run.entry = std::move(entry);
  if (runs_.size() <= kOpenRunsMax) {
    Journal(run);
    return;
  }
  Refuse(run, fmt::format("the node is at its limit of {} open jobs; try again when some have ended",
                          kOpenRunsMax));
  if (runs_.size() > kOpenRunsMax + kRefusalsMax) runs_.erase(key);
}

// Nothing was done for the run, so this is the one result that may be reported without being saved.
void RunTable::Refuse(Run& run, std::string reason) {
  if (!run.entry.result.IsFinal()) EndRun(run.entry, Outcome::kFailure, std::move(reason));
  Settle(run);
}

// ---- The journal.

void RunTable::Journal(Run& run) {
  run.save.due = kNever;
  run.unsaved = true;
  // A save that is still waiting would be answered first, and be taken for this one.
  const RunKey key = KeyOf(run.entry.result.run);
  std::erase_if(context_.effects, [&](const Effect& effect) {
    const auto* save = std::get_if<Save>(&effect);
    return save != nullptr && KeyOf(save->entry.result.run) == key;
  });
  context_.Emit(Save{run.entry, bytes_pulled_});
}

void RunTable::On(const Saved& saved) {
  Run* run = Find(saved.run);
  if (run == nullptr) return;
  const bool carries_bytes = std::exchange(run->carries_bytes, false);

  if (!saved.failure) {
    run->save = {};
    const bool waited = !std::exchange(run->save_failure, "").empty();
    bytes_saved_ = bytes_pulled_;
    run->unsaved = false;
    run->images_changed = false;
    if (!run->entry.confirmed) run->lapse_due = kNever;
    if (carries_bytes) {
      run->settled = ResultOf(run->entry);
      Report(*run);
    } else if (run->settled != ResultOf(run->entry)) {
      Settle(*run);
    } else if (waited) {
      Report(*run);
    }
    ActIfFree(*run);
  } else if (!run->settled) {
    Refuse(*run, "the node cannot write its journal, so it did not run the task: " + *saved.failure);
  } else {
    // A disk that is repaired hours later must not start a change that nobody expects any more.
    if (run->settled->hold && run->entry.has_go_ahead) {
      UndoGoAhead(run->entry, *run->settled, run->lapse_due != kNever);
      for (auto& [key, other] : runs_) ActIfFree(other);
    }
    run->save_failure = *saved.failure;
    if (run->save.count == 0) {
      Log(log::Level::kError, *run, "waits until the journal can be written: " + *saved.failure);
      Report(*run);
    }
    run->save.due = context_.now.instant + kSaveBackoff.Wait(run->save.count++, context_.random);
  }
}

void RunTable::Settle(Run& run) {
  const std::optional<protocol::TaskResult> before = std::exchange(run.settled, ResultOf(run.entry));
  const protocol::TaskResult& result = *run.settled;
  if (!before || !before->hold || !result.hold || before->hold->point != result.hold->point) {
    run.nonces.Void();
    if (result.hold)
      Log(log::Level::kInfo, run, fmt::format("holds before {}", NameOf(result.hold->point.before)));
  }
  if (result.outcome == Outcome::kSuccessful) Log(log::Level::kInfo, run, "succeeded");
  if (result.outcome == Outcome::kFailure) Log(log::Level::kWarning, run, "failed: " + result.reason);
  if (result.outcome == Outcome::kCancelled) Log(log::Level::kInfo, run, result.reason);

  run.resend = {};
  const bool has_acted = !result.progress.actions.empty();
  if (result.IsFinal() && before) inventory_.OnRunEnded(result.run.job.kind);
  run.awaits_inventory =
      result.IsFinal() && before && inventory_.IsOn() && context_.connected && !IsChanging();
  if (run.awaits_inventory) {
    run.resend.due = context_.now.instant + kInventoryWaitMax;
  } else if (result.IsFinal() ||
             (has_acted && (run.reported || result.hold || InfoOf(result.run.job.kind).changes_target))) {
    Report(run);
  } else if (context_.connected) {
    // The first action usually ends within moments too.
    run.resend.due =
        context_.now.instant + (has_acted ? kPullProgressDelay : kResendBackoff.Wait(0, context_.random));
  }
  if (before && result.IsFinal() && InfoOf(result.run.job.kind).exclusive) WakeExclusiveRuns();
}

void RunTable::OnInventoryTaken() {
  for (auto& [key, run] : runs_) {
    if (run.awaits_inventory) Report(run);
  }
}

bool RunTable::IsChanging() const {
  return std::ranges::any_of(runs_, [this](const auto& keyed) { return IsPastItsHold(keyed.second); });
}

// ---- Actions.

void RunTable::ActIfFree(Run& run) {
  const Entry& entry = run.entry;
  if (run.acting || run.unsaved || entry.result.IsFinal() || HeldBefore(entry)) return;
  if (entry.result.progress.actions.empty() && MustLetAnotherFinish(run)) return;
  const Action action = CurrentAction(entry);
  Log(log::Level::kInfo, run,
      fmt::format("{} {}", entry.starts > 1 ? "resuming" : "starting", protocol::NameOf(action)));
  run.acting = true;
  protocol::TaskSpec spec = protocol::WithoutNewerAgentCheck(entry.spec);
  // What a target runs is the base of its next patch, also when a later upgrade was rolled back.
  if (!spec.prune.repositories.empty())
    std::ranges::copy(context_.target_versions, std::back_inserter(spec.prune.spared_tags));
  context_.Emit(
      Start{entry.result.run, action, std::move(spec), entry.sealed_credentials, entry.result.progress});
}

void RunTable::On(ActionEnded ended) {
  Run* run = Find(ended.run);
  if (run == nullptr || !run->acting || CurrentAction(run->entry) != ended.action) return;
  run->acting = false;
  run->action_wait.clear();
  EndAction(run->entry, std::move(ended.verdict), context_.now.wall);
  Journal(*run);
}

void RunTable::On(BytesArrived arrived) {
  if (arrived.count <= 0) return;
  bytes_pulled_ += arrived.count;
  if (bytes_due_ == kNever) bytes_due_ = context_.now.instant + kBytesReportInterval;
}

void RunTable::On(ImagesProgressed progressed) {
  Run* run = Find(progressed.run);
  if (run == nullptr || !run->acting) return;
  const std::vector<protocol::ImageRecord> before = run->entry.result.progress.images;
  MergeImages(run->entry, std::move(progressed.images));
  if (run->entry.result.progress.images == before) return;
  run->images_changed = true;
  if (bytes_due_ == kNever) bytes_due_ = context_.now.instant + kBytesReportInterval;
}

void RunTable::On(const TrafficCounted& counted) {
  Run* run = Find(counted.run);
  if (run == nullptr || !run->acting) return;
  protocol::Progress& progress = run->entry.result.progress;
  progress.traffic = protocol::Traffic(TrafficOf(progress) += counted.traffic);
  run->images_changed = true;
  if (bytes_due_ == kNever) bytes_due_ = context_.now.instant + kBytesReportInterval;
}

const Entry* RunTable::FindActing(const RunKey& key) const {
  const auto found = runs_.find(key);
  return found != runs_.end() && found->second.acting ? &found->second.entry : nullptr;
}

void RunTable::On(ActionWaits waits) {
  Run* run = Find(waits.run);
  if (run == nullptr || !run->acting || run->action_wait == waits.reason) return;
  run->action_wait = std::move(waits.reason);
  Report(*run);
}

void RunTable::CancelIfSafe(Run& run, std::string_view why) {
  if (run.entry.result.IsFinal()) return;
  const Action action = CurrentAction(run.entry);
  const bool holds = HeldBefore(run.entry).has_value();
  if (!holds && action != Action::kCheck && action != Action::kPull) return;
  StopAction(run);
  run.lapse_due = kNever;
  EndRun(run.entry, Outcome::kCancelled,
         fmt::format("{} {} {}", why, holds && action != Action::kWaitingConfirmation ? "before" : "during",
                     protocol::NameOf(action)));
  Journal(run);
}

void RunTable::StopAction(Run& run) {
  const protocol::RunRef& ref = run.entry.result.run;
  if (std::exchange(run.acting, false)) context_.Emit(Stop{KeyOf(ref), ref.job.kind});
}

// ---- Holds, and which exclusive run may go on.

void RunTable::On(const protocol::GoAhead& go_ahead) {
  const RunKey key = KeyOf(go_ahead.run);
  Run* run = Find(key);
  if (run == nullptr) {
    RecallIfClosed(key);
    return;
  }
  if (run->lapse_due <= context_.now.instant) return Lapse(*run);
  const std::optional<protocol::Hold> hold = HoldOf(run->entry);
  // The bridge answers a hold with another go-ahead. So where no go-ahead can help for now, the node keeps
  // silent, and reports when that changes.
  if (!run->settled || run->settled->hold != hold) return;
  const bool consented = hold && (hold->needs == Consent::kNone ||
                                  (hold->needs == Consent::kConfirmation && go_ahead.confirmed));
  if (!consented || !run->nonces.IsFresh(go_ahead.nonce, context_.now.instant)) return Report(*run);
  if (MustLetAnotherFinish(*run)) return;
  if (auto refusal = run->entry.spec.plan ? plans_.WhyNoChange(*run->entry.spec.plan) : std::nullopt) {
    EndRun(run->entry, Outcome::kFailure, *std::move(refusal));
    return Journal(*run);
  }

  if (inventory_.IsOn() && InfoOf(go_ahead.run.job.kind).changes_target)
    plans_.RecordChange(JobOfRun(go_ahead.run));
  PassHold(run->entry, context_.now.wall);
  Journal(*run);
  // A Check that ran on would judge a target that is being changed.
  for (auto& [other_key, other] : runs_) {
    if (other.acting && MustLetAnotherFinish(other)) StopAction(other);
  }
}

void RunTable::On(const Confirmed& confirmed) {
  Run* run = Find(confirmed.run);
  if (run == nullptr || ConsentAskedBy(run->entry) == Consent::kNone) return;
  Log(log::Level::kInfo, *run, "confirmed on the device");
  run->lapse_due = context_.now.instant + protocol::kNonceLifetime;
  if (!std::exchange(run->entry.confirmed, true)) Journal(*run);
}

Consent RunTable::ConsentAskedBy(const Entry& entry) const {
  const std::optional<Action> before = HeldBefore(entry);
  if (before != Action::kBackUp && before != Action::kUpgrade) return Consent::kNone;
  if (std::ranges::find(settings_.insisting_targets, entry.spec.target) !=
      settings_.insisting_targets.end()) {
    return Consent::kLocalConfirmation;
  }
  // A confirmation from the cluster does not lapse, so it is not asked for again.
  if (before == Action::kUpgrade && !entry.confirmed && entry.lapses == 0) return Consent::kNone;
  return entry.spec.require_confirmation ? Consent::kConfirmation : Consent::kNone;
}

std::optional<protocol::Hold> RunTable::HoldOf(const Entry& entry) const {
  const std::optional<Action> before = HeldBefore(entry);
  if (!before) return std::nullopt;
  return protocol::Hold{.point = {*before, entry.lapses},
                        .needs = entry.confirmed ? Consent::kNone : ConsentAskedBy(entry)};
}

protocol::TaskResult RunTable::ResultOf(const Entry& entry) const {
  protocol::TaskResult result = entry.result;
  result.hold = HoldOf(entry);
  return result;
}

void RunTable::Lapse(Run& run) {
  Log(log::Level::kWarning, run,
      "the confirmation has expired, because the bridge sent no go-ahead in time; confirm again");
  run.lapse_due = kNever;
  run.entry.confirmed = false;
  ++run.entry.lapses;
  Journal(run);
}

// What is saved counts as well, since a crash would bring it back.
bool RunTable::IsPastItsHold(const Run& run) const {
  return InfoOf(run.entry.result.run.job.kind).exclusive && run.settled &&
         (IsPastBackUpHold(*run.settled) || IsPastBackUpHold(ResultOf(run.entry)));
}

bool RunTable::MustLetAnotherFinish(const Run& run) const {
  return InfoOf(run.entry.result.run.job.kind).exclusive &&
         std::ranges::any_of(
             runs_, [&](const auto& keyed) { return &keyed.second != &run && IsPastItsHold(keyed.second); });
}

void RunTable::WakeExclusiveRuns() {
  for (auto& [key, run] : runs_) {
    if (!InfoOf(run.entry.result.run.job.kind).exclusive || run.entry.result.IsFinal()) continue;
    if (run.settled && run.settled->hold) Report(run);
    ActIfFree(run);
  }
}

// ---- Reports.

void RunTable::Report(Run& run) {
  run.awaits_inventory = false;
  if (!context_.connected || !run.settled) return;
  protocol::TaskResult result = *run.settled;
  if (!result.IsFinal()) {
    result.reason = run.save_failure.empty()
                        ? run.action_wait
                        : "waiting until the node can write its journal: " + run.save_failure;
  }
  if (result.hold) result.hold->nonce = run.nonces.Issue(context_.random, context_.now.instant);
  const bool is_first = !std::exchange(run.reported, true);
  const Duration transfer = protocol::TransferTime(ImageListBytes(result.progress));
  SendResult(std::move(result));
  const Backoff& backoff = !run.settled->IsFinal() ? kResendBackoff
                           : is_first              ? kOnlyResultResendBackoff
                                                   : kFinalResendBackoff;
  run.resend.due = context_.now.instant + transfer + backoff.Wait(run.resend.count, context_.random);
}

// Each run whose images have changed reports them. If none has, one result carries the node's count for all
// runs: the one that would be repeated next in any case.
void RunTable::ReportBytes() {
  bytes_due_ = kNever;
  if (!context_.connected) return;
  const auto carry = [this](Run& run) {
    run.carries_bytes = true;
    Journal(run);
  };
  Run* next = nullptr;
  bool carried = false;
  for (auto& [key, run] : runs_) {
    if (!run.acting) continue;
    if (run.images_changed) carry(run);
    carried = carried || run.images_changed;
    if (next == nullptr || run.resend.due < next->resend.due) next = &run;
  }
  if (!carried && next != nullptr) carry(*next);
}

void RunTable::SendResult(protocol::TaskResult result) {
  result.bytes_pulled = bytes_saved_;
  if (result.IsFinal()) result.inventory = inventory_.TakeNews();
  context_.Emit(Send{std::move(result)});
}

void RunTable::Log(log::Level level, const Run& run, std::string_view text) {
  context_.Emit(log::Line{level, fmt::format("{}: {}", Describe(run.entry.result.run), text)});
}

}  // namespace edgejobs::runner
