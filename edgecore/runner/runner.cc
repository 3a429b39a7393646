#include "edgecore/runner/runner.h"

#include <algorithm>
#include <utility>

#include "common/base/overloaded.h"
#include "common/protocol/messages.h"
#include "edgecore/runner/flow.h"

namespace edgejobs::runner {
namespace {

using protocol::Outcome;

constexpr Backoff kSaveBackoff{1s, 30s};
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
      !entry.spec.remove_images.empty())
    return;
  EndRun(entry, Outcome::kFailure, "the task names no image, so the job's status is damaged; retry the job");
}

// Whether a release has begun something that must be finished or undone.
bool IsUnderWay(const Entry& entry) {
  if (HeldBefore(entry)) return false;
  const protocol::Action action = CurrentAction(entry);
  return entry.released || (action != protocol::Action::kCheck && action != protocol::Action::kPull);
}

// Takes the entry back to the hold that `held` shows.
void UndoRelease(Entry& entry, protocol::TaskResult held, bool confirmed) {
  entry.lapses = std::exchange(held.hold, std::nullopt)->point.lapses;
  entry.result = std::move(held);
  entry.released = false;
  entry.confirmed = confirmed;
}

}  // namespace

Runner::Runner(Settings settings, Memory memory, Random random)
    : kinds_(std::move(settings.kinds)),
      insisting_targets_(std::move(settings.insisting_targets)),
      random_(random),
      closed_(std::move(memory.closed)),
      presence_{.connection = random_.Id(),
                .version = std::move(settings.version),
                .architecture = std::move(settings.architecture),
                .interval = settings.presence_interval,
                .instance = random_.Id(),
                .capabilities = std::move(settings.capabilities)},
      bytes_pulled_(memory.bytes_pulled),
      bytes_saved_(memory.bytes_pulled) {
  for (Entry& entry : memory.open) {
    if (!entry.result.IsFinal()) resumed_ = false;
    Run& run = runs_[KeyOf(entry.result.run)];
    run.settled = ResultOf(entry);
    run.entry = std::move(entry);
  }
}

Effects Runner::Step(Event event, Now now) {
  now_ = now;
  // Before any event, so that none finds a run that is neither acting nor being saved.
  if (!resumed_) Resume();
  std::visit([this](auto& happened) { On(std::move(happened)); }, event);
  return std::exchange(effects_, {});
}

Instant Runner::NextWake() const {
  if (!resumed_) return Instant{};
  Instant wake = std::min(presence_due_, bytes_due_);
  for (const auto& [key, run] : runs_) wake = std::min({wake, run.save.due, run.resend.due, run.lapse_due});
  return wake;
}

std::vector<protocol::TaskResult> Runner::OpenResults() const {
  std::vector<protocol::TaskResult> results;
  for (const auto& [key, run] : runs_) {
    if (run.settled) results.push_back(*run.settled);
  }
  return results;
}

void Runner::On(Tick) {
  if (presence_due_ <= now_.instant) SendPresence();
  if (bytes_due_ <= now_.instant) ReportBytes();
  for (auto& [key, run] : runs_) {
    if (run.save.due <= now_.instant) Journal(run);
    if (run.lapse_due <= now_.instant) {
      Lapse(run);
    } else if (run.resend.due <= now_.instant && !run.carries_bytes) {
      ++run.resend.count;
      Report(run);
    }
  }
}

void Runner::On(const Received& received) {
  std::visit(Overloaded{[this](const protocol::Task& task) { OnTask(task); },
                        [this](const protocol::Cancel& cancel) { OnCancel(cancel); },
                        [this](const protocol::Close& close) { OnClose(close); },
                        [this](const protocol::GoAhead& release) { OnRelease(release); },
                        [this](const protocol::HealthCheck& check) { health_.Ask(check, effects_); },
                        [this](const protocol::Ping& ping) {
                          effects_.emplace_back(Send{protocol::Pong{ping.nonce, presence_}});
                        },
                        [](const auto& /*what only nodes send*/) {}},
             received.body);
}

void Runner::On(const Saved& saved) {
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
    // A disk that is mended hours later must not start a change that nobody expects any more.
    if (run->settled->hold && run->entry.released) {
      UndoRelease(run->entry, *run->settled, run->lapse_due != kNever);
      for (auto& [key, other] : runs_) ActIfFree(other);
    }
    run->save_failure = *saved.failure;
    if (run->save.count == 0) {
      Log(log::Level::kError, *run, "waits until the journal can be written: " + *saved.failure);
      Report(*run);
    }
    run->save.due = now_.instant + kSaveBackoff.Wait(run->save.count++, random_);
  }
}

void Runner::On(ActionEnded ended) {
  Run* run = Find(ended.run);
  if (run == nullptr || !run->acting || CurrentAction(run->entry) != ended.action) return;
  run->acting = false;
  run->action_wait.clear();
  EndAction(run->entry, std::move(ended.verdict), now_.wall);
  Journal(*run);
}

void Runner::On(HealthChecked checked) {
  health_.Answer({.healthy = checked.healthy, .reason = std::move(checked.reason)}, effects_);
}

void Runner::OnTask(const protocol::Task& task) {
  const RunKey key = KeyOf(task.run);
  if (Run* run = Find(key)) {
    Report(*run);
    Entry& entry = run->entry;
    if (entry.result.IsFinal() || task.sealed_credentials.empty() ||
        task.sealed_credentials == entry.sealed_credentials) {
      return;
    }
    entry.sealed_credentials = task.sealed_credentials;
    Journal(*run);
    if (run->acting) effects_.emplace_back(RenewLogins{key, task.sealed_credentials});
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
  const bool able = MeetRequirements(entry, presence_.capabilities);
  if (able && std::ranges::find(kinds_, task.run.job.kind) == kinds_.end()) FailAsDisabled(entry);
  if (!entry.result.IsFinal()) FailIfNothingToPull(entry);
  Admit(std::move(entry));
}

void Runner::OnCancel(const protocol::Cancel& cancel) {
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

void Runner::OnClose(const protocol::Close& close) {
  const RunKey key = KeyOf(close.run);
  Run* run = Find(key);
  if (run == nullptr || !run->settled || !run->settled->IsFinal()) return;
  Log(log::Level::kDebug, *run, "closed");
  effects_.emplace_back(Archive{std::move(run->entry)});
  runs_.erase(key);
  closed_.push_back(key);
  if (closed_.size() > kClosedRunsMax) closed_.erase(closed_.begin());
}

Runner::Run* Runner::Find(const RunKey& key) {
  const auto found = runs_.find(key);
  return found == runs_.end() ? nullptr : &found->second;
}

bool Runner::RecallIfClosed(const RunKey& key) {
  if (std::ranges::find(closed_, key) == closed_.end()) return false;
  effects_.emplace_back(Recall{key});
  return true;
}

Entry Runner::NewEntry(const protocol::RunRef& run) {
  return {.result = {.run = run, .attempt = random_.Id()}};
}

void Runner::Admit(Entry entry) {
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
void Runner::Refuse(Run& run, std::string reason) {
  if (!run.entry.result.IsFinal()) EndRun(run.entry, Outcome::kFailure, std::move(reason));
  Settle(run);
}

void Runner::Resume() {
  resumed_ = true;
  for (auto& [key, run] : runs_) {
    if (run.entry.result.IsFinal()) continue;
    if (run.entry.confirmed) Lapse(run);
    if (std::ranges::find(kinds_, run.entry.result.run.job.kind) == kinds_.end() && !IsUnderWay(run.entry)) {
      FailAsDisabled(run.entry);
      Journal(run);
    } else if (!IsUnderWay(run.entry) && !MeetRequirements(run.entry, presence_.capabilities)) {
      // A newer agent took the task, and has been rolled back since.
      Journal(run);
    } else if (!HeldBefore(run.entry)) {
      ResumeAction(run.entry, now_.wall);
      Journal(run);
    }
  }
}

void Runner::Journal(Run& run) {
  run.save.due = kNever;
  run.unsaved = true;
  // A save that is still waiting would be answered first, and be taken for this one.
  const RunKey key = KeyOf(run.entry.result.run);
  std::erase_if(effects_, [&](const Effect& effect) {
    const auto* save = std::get_if<Save>(&effect);
    return save != nullptr && KeyOf(save->entry.result.run) == key;
  });
  effects_.emplace_back(Save{run.entry, bytes_pulled_});
}

void Runner::ActIfFree(Run& run) {
  const Entry& entry = run.entry;
  if (run.acting || run.unsaved || entry.result.IsFinal() || HeldBefore(entry)) return;
  if (entry.result.progress.actions.empty() && MustLetAnotherFinish(run)) return;
  const protocol::Action action = CurrentAction(entry);
  Log(log::Level::kInfo, run,
      fmt::format("{} {}", entry.starts > 1 ? "resuming" : "starting", protocol::NameOf(action)));
  run.acting = true;
  effects_.emplace_back(Start{entry.result.run, action, protocol::WithoutNewerAgentCheck(entry.spec),
                              entry.sealed_credentials, entry.result.progress});
}

void Runner::Log(log::Level level, const Run& run, std::string_view text) {
  effects_.emplace_back(log::Line{level, fmt::format("{}: {}", Describe(run.entry.result.run), text)});
}

}  // namespace edgejobs::runner
