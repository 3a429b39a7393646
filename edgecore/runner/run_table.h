#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "edgecore/runner/context.h"
#include "edgecore/runner/events.h"
#include "edgecore/runner/inventory_keeper.h"

namespace edgejobs::runner {

// Runs that the bridge has not closed. Past this many, a task is refused.
inline constexpr size_t kOpenRunsMax = 512;
inline constexpr Duration kBytesReportInterval = 5s;

// The latest nonces that the node has sent for one hold. They are never stored, so a restart voids them.
class Nonces {
 public:
  static constexpr size_t kCountMax = 32;

  std::string Issue(Random& random, Instant now);
  bool IsFresh(std::string_view nonce, Instant now) const;
  void Void() { issued_.clear(); }

 private:
  struct Issued {
    std::string nonce;
    Instant expiry;
  };
  std::vector<Issued> issued_;
};

// The node's runs, from the task to the bridge's close. Each change to a run is saved first. Only then is it
// reported, and the next action started.
class RunTable {
 public:
  // Takes the runs out of `memory`.
  RunTable(Context& context, const Settings& settings, Memory& memory, PlanRecords& plans,
           InventoryKeeper& inventory);

  // Continues the runs that a restart has interrupted. Only the first call does anything.
  void Resume();
  Instant NextWake() const;

  void On(const protocol::Task& task);
  void On(const protocol::GoAhead& go_ahead);
  void On(const protocol::Cancel& cancel);
  void On(const protocol::Close& close);

  void On(Tick);
  void On(Connected);
  void On(Disconnected);
  void On(const Saved& saved);
  void On(Recalled recalled);
  void On(ActionEnded ended);
  void On(BytesArrived arrived);
  void On(ImagesProgressed progressed);
  void On(const TrafficCounted& counted);
  void On(ActionWaits waits);
  void On(const Confirmed& confirmed);

  // The node has looked at what it has, so the final results that waited for that go out.
  void OnInventoryTaken();

  // Whether an upgrade or a config change has had its go-ahead, and has not ended.
  bool IsChanging() const;
  // Null unless the run has an action under way.
  const Entry* FindActing(const RunKey& key) const;
  size_t OpenCount() const { return runs_.size(); }
  // What the node would report of each run that is not closed. Holds have no nonce.
  std::vector<protocol::TaskResult> OpenResults() const;
  // The runs that wait for a confirmation, or that have one from the device and wait for their go-ahead.
  std::vector<protocol::RunRef> Confirmable() const;
  // Whether the run cannot go on until another upgrade or config change has ended.
  bool WaitsForAnother(const protocol::RunRef& run) const;

 private:
  // Something to do again on a backoff.
  struct Repeat {
    Instant due = kNever;
    int count = 0;
  };

  struct Run {
    Entry entry;                                  // May be ahead of the journal.
    std::optional<protocol::TaskResult> settled;  // What may be reported: saved, or a refusal.
    bool acting = false;
    bool unsaved = false;
    bool reported = false;          // The bridge may have heard of it.
    bool images_changed = false;    // Since the last save.
    bool carries_bytes = false;     // It is being saved only so that its result can show progress.
    bool awaits_inventory = false;  // Its final result does.
    Nonces nonces;                  // Of the settled hold.
    std::string action_wait;        // What the action waits for.
    std::string save_failure;       // Why the last save failed.
    Instant lapse_due = kNever;
    Repeat save;
    Repeat resend;
  };

  Run* Find(const RunKey& key);
  bool RecallIfClosed(const RunKey& key);
  Entry NewEntry(const protocol::RunRef& run);
  void FollowTransfer(Run& run, const protocol::TaskSpec& spec);
  void Admit(Entry entry);
  void Refuse(Run& run, std::string reason);

  void Journal(Run& run);
  // Makes the entry's result the one that is reported.
  void Settle(Run& run);

  void ActIfFree(Run& run);
  void CancelIfSafe(Run& run, std::string_view why);
  void StopAction(Run& run);

  protocol::Consent ConsentAskedBy(const Entry& entry) const;
  std::optional<protocol::Hold> HoldOf(const Entry& entry) const;
  protocol::TaskResult ResultOf(const Entry& entry) const;
  void Lapse(Run& run);
  bool IsPastItsHold(const Run& run) const;
  bool MustLetAnotherFinish(const Run& run) const;
  void WakeExclusiveRuns();

  void Report(Run& run);
  void ReportBytes();
  void SendResult(protocol::TaskResult result);
  void Log(log::Level level, const Run& run, std::string_view text);

  Context& context_;
  const Settings& settings_;
  PlanRecords& plans_;
  InventoryKeeper& inventory_;
  std::map<RunKey, Run> runs_;
  std::vector<RunKey> closed_;  // Oldest first.
  bool resumed_ = true;

  int64_t bytes_pulled_;
  int64_t bytes_saved_;  // Only this is reported, so that no restart can make the count fall.
  Instant bytes_due_ = kNever;
};

}  // namespace edgejobs::runner
