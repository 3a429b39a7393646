#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/random.h"
#include "common/protocol/task_spec.h"
#include "edgecore/runner/effects.h"
#include "edgecore/runner/events.h"
#include "edgecore/runner/health_queue.h"
#include "edgecore/runner/nonces.h"

namespace edgejobs::runner {

// Runs that the bridge has not closed. Past this many, a task is refused.
inline constexpr size_t kOpenRunsMax = 512;
inline constexpr Duration kBytesReportInterval = 5s;

struct Settings {
  std::string version;
  std::string architecture;
  Duration presence_interval = protocol::kPresenceInterval;
  std::vector<protocol::Kind> kinds{protocol::Kind::kImagePrePull};  // A task of any other is refused.
  // Targets that insist on a confirmation on the device, with "" among them if the default one does.
  std::vector<std::string> insisting_targets;
  // A task that requires any other is refused.
  std::vector<std::string> capabilities = protocol::OwnCapabilities();
};

// A node's side of the protocol, as a state machine that touches no socket, file, clock or thread.
//
// The host performs effects in order. It gives the answer to a Save or a Recall to Step at once, and
// performs what comes back after the effects that are already waiting. It brings no other event until none
// is left. It may crash between any two effects, and then makes a new Runner from what its journal holds.
class Runner {
 public:
  // The unfinished runs of `memory` resume at the first Tick, which is due at once.
  Runner(Settings settings, Memory memory, Random random);

  [[nodiscard]] Effects Step(Event event, Now now);

  // When the next Tick is due, or kNever. Any Step may change it.
  Instant NextWake() const;

  // Call it before each attempt to connect. Gives that connection's last will.
  protocol::Presence BeginConnection();

  size_t OpenRunCount() const { return runs_.size(); }

  // What the node would report of each run that is not closed. Holds have no nonce.
  std::vector<protocol::TaskResult> OpenResults() const;

  // The runs that wait for a confirmation, or that have one from the device and wait for their release.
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
    bool images_changed = false;  // Since the last save.
    bool carries_bytes = false;   // It is being saved only so that its result can show progress.
    Nonces nonces;                // Of the settled hold.
    std::string action_wait;      // What the action waits for.
    std::string save_failure;     // Why the last save failed.
    Instant lapse_due = kNever;
    Repeat save;
    Repeat resend;
  };

  void On(Tick);
  void On(Connected);
  void On(Disconnected);
  void On(CredentialsKnown known);
  void On(const Received& received);
  void On(const Saved& saved);
  void On(Recalled recalled);
  void On(ActionEnded ended);
  void On(BytesArrived arrived);
  void On(ImagesProgressed progressed);
  void On(ActionWaits waits);
  void On(const Confirmed& confirmed);
  void On(HealthChecked checked);

  void OnTask(const protocol::Task& task);
  void OnCancel(const protocol::Cancel& cancel);
  void OnClose(const protocol::Close& close);
  void OnRelease(const protocol::GoAhead& release);

  protocol::Consent ConsentAskedBy(const Entry& entry) const;
  std::optional<protocol::Hold> HoldOf(const Entry& entry) const;
  protocol::TaskResult ResultOf(const Entry& entry) const;
  void Lapse(Run& run);
  bool MustLetAnotherFinish(const Run& run) const;
  void WakeDisruptiveRuns();
  void CancelIfSafe(Run& run, std::string_view why);
  void StopAction(Run& run);

  Run* Find(const RunKey& key);
  bool RecallIfClosed(const RunKey& key);
  Entry NewEntry(const protocol::RunRef& run);
  void Admit(Entry entry);
  void Refuse(Run& run, std::string reason);
  void Resume();
  void Journal(Run& run);
  void Settle(Run& run);
  void ActIfFree(Run& run);
  void Report(Run& run);
  void ReportBytes();
  void SendResult(protocol::TaskResult result);
  void SendPresence();
  void Log(log::Level level, const Run& run, std::string_view text);

  std::vector<protocol::Kind> kinds_;
  std::vector<std::string> insisting_targets_;
  Random random_;
  std::map<RunKey, Run> runs_;
  std::vector<RunKey> closed_;  // Oldest first.
  bool resumed_ = true;

  protocol::Presence presence_;
  bool connected_ = false;
  Instant presence_due_ = kNever;

  int64_t bytes_pulled_;
  int64_t bytes_saved_;  // Only this is reported, so that no restart can make the count fall.
  Instant bytes_due_ = kNever;

  HealthQueue health_;

  // Of the Step in progress.
  Now now_;
  Effects effects_;
};

}  // namespace edgejobs::runner
