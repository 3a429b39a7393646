#include "edgecore/executors/update/service_swap.h"

#include <tuple>

#include "common/protocol/versions.h"
#include "edgecore/executors/update/edited_config.h"
#include "edgecore/executors/update/staging.h"

namespace edgejobs::update {
namespace {

// How long a start command that outlived the agent gets to take effect.
constexpr Duration kStartGrace = 3s;

// For a service that may be stopped already, whose stop command may then fail.
Result<> EnsureStopped(const Change& change) {
  const auto stopped = change.Service().Stop();
  const bool is_down = !stopped && !change.Service().CheckHealth() && !change.stop.stop_requested();
  return is_down ? Result<>() : stopped;
}

// For a service that may have been started already.
Result<> EnsureStarted(const Change& change) {
  const targets::Service service = change.Service();
  if (service.AwaitHealth(kStartGrace)) return {};
  if (auto stopped = EnsureStopped(change); !stopped) return stopped;
  return service.Start();
}

// It returns a success only in an agent that the device has started since.
Result<> EnsureRebooted(const Change& change) {
  if (change.HasRebooted()) return {};
  if (auto started = change.Service().Start(); !started) return started;
  targets::Pause(change.target.command_timeout, change.stop);
  return Invalid("the device has not rebooted {} s after the start command of {}",
                 WholeSeconds(change.target.command_timeout), change.target.name);
}

Result<> SwapInFiles(const Change& change) {
  if (auto swapped =
          change.ForEachFolder([](const FolderSwap& folder) { return folder.SwitchTo(/*new_tree=*/true); });
      !swapped)
    return swapped;
  for (const std::string& path : change.record.staged) {
    if (auto swapped = SwapIn(path); !swapped) return swapped;
  }
  return {};
}

void NoteUndoFailure(Record& record, const Result<>& result) {
  if (!result && record.undo_failure.empty()) record.undo_failure = result.error().message;
}

// The service may well run without a file that cannot be restored.
void RestoreFiles(Change& change) {
  for (const Record::Folder& folder : change.record.folders)
    NoteUndoFailure(change.record, FolderSwap(folder, change.workspace.Id()).SwitchTo(/*new_tree=*/false));
  for (const std::string& path : change.record.covered) {
    NoteUndoFailure(change.record, Mirror(change.workspace.BackupOf(path), path));
  }
}

// From the record's phase to kWatching. `resumed` says that this phase's work may be partly done.
Result<> Cycle(Change& change, bool resumed) {
  const targets::Service service = change.Service();
  const Record& record = change.record;
  // After a power cut in mid-swap, the device has started the service again by itself.
  if (record.phase <= Phase::kSwapping) {
    if (auto stopped = EnsureStopped(change); !stopped) return stopped;
  }
  if (record.phase == Phase::kStopping) {
    // Otherwise the old process could pass the health checks that are meant for the new one.
    if (auto down = change.target.reboots ? Result<>() : service.AwaitDown(); !down) return down;
    // Only now is a copy of a database sure to be whole and current.
    if (auto copied = change.BackUpFiles(); !copied) return copied;
    if (auto entered = change.Enter(Phase::kSwapping); !entered) return entered;
  }
  if (record.phase == Phase::kSwapping) {
    if (record.undoing) {
      RestoreFiles(change);
    } else if (auto swapped = SwapInFiles(change); !swapped) {
      return swapped;
    }
    if (auto entered = change.Enter(Phase::kStarting); !entered) return entered;
    resumed = false;
  }
  // After a power cut in kWatching too, nothing else may have started it.
  auto started = change.target.reboots ? EnsureRebooted(change)
                 : resumed             ? EnsureStarted(change)
                                       : service.Start();
  if (!started) return started;
  if (auto entered = change.Enter(Phase::kWatching); !entered) return entered;
  return service.WatchHealth();
}

Result<> CheckRelease(const Change& change, const std::string& wanted) {
  const auto version = change.Service().Version();
  if (!version) return Forward(version);
  if (FitsTag(*version, wanted)) return {};
  return Invalid("the image of {} holds {} {}", wanted, change.target.name, *version);
}

// Finds a swap that did not happen, or that was undone without a record.
Result<> CheckReplaced(const Change& change) {
  for (const std::string& path : change.record.staged) {
    const auto is_old = HaveSameBytes(change.workspace.BackupOf(path), path);
    if (!is_old) return Forward(is_old);
    if (!*is_old) continue;
    const auto is_new = HaveSameBytes(change.workspace.NewFileFor(path), path);
    if (!is_new) return Forward(is_new);
    if (!*is_new) return Invalid("the change was undone: {} has its old content", path);
  }
  return change.ForEachFolder([](const FolderSwap& folder) {
    return folder.HasNewTree() ? Result<>()
                               : Invalid("the change was undone: a folder does not have its new tree");
  });
}

Result<> Swap(Change& change, const std::string& version, const WantedConfig& config) {
  if (change.record.phase == Phase::kDone) return {};
  const bool resumed = change.record.phase != Phase::kPreparing;
  if (!resumed) {
    if (auto entered = change.Enter(Phase::kStopping); !entered) return entered;
  }
  if (auto cycled = Cycle(change, resumed); !cycled) return cycled;
  if (auto replaced = CheckReplaced(change); !replaced) return replaced;
  auto checked = version.empty() ? CheckValues(change.target, config) : CheckRelease(change, version);
  if (!checked) return checked;
  return change.Enter(Phase::kDone);
}

}  // namespace

Result<> SwapService(Change& change, const std::string& version, const WantedConfig& config) {
  if (!change.record.undoing) {
    auto swapped = Swap(change, version, config);
    if (swapped) return swapped;
    change.record.failure = swapped.error().message;
  }
  // RollBack starts only once the journal is saved, which a failed disk would put off for good.
  std::ignore = RestoreService(change);
  return Invalid("{}", change.record.failure);
}

Result<> RestoreService(Change& change) {
  Record& record = change.record;
  if (record.phase == Phase::kPreparing) return {};
  if (!record.undoing) {
    record.undoing = true;
    // While it was only stopping no file had changed, and the backup may be older than they are.
    const Phase first = record.phase == Phase::kStopping ? Phase::kStarting : Phase::kSwapping;
    if (auto entered = change.Enter(first); !entered) return entered;
    change.UnstageAll();
  }
  if (record.phase != Phase::kDone) {
    const auto cycled = Cycle(change, true);
    NoteUndoFailure(record, cycled);
    if (auto entered = change.Enter(Phase::kDone); !entered && cycled) return entered;
  }
  if (record.undo_failure.empty()) return {};
  return Invalid("{}; its backup is the newest in {}", record.undo_failure,
                 change.workspace.ArchiveOf(record.target));
}

}  // namespace edgejobs::update
