#include "edgecore/executors/update/self_swap.h"

#include "common/base/files.h"
#include "common/base/log.h"
#include "common/base/version.h"
#include "common/protocol/versions.h"
#include "edgecore/executors/update/staging.h"
#include "edgecore/launcher/contract.h"
#include "edgecore/packaging/bundle_layout.h"

namespace edgejobs::update {
namespace {

using Trial = LauncherState::Trial;

// The launcher waits this much longer than the agent on trial, which can give a better cause.
constexpr Duration kLauncherMargin = 5s;

Duration TimeAllowed(const targets::Target& self) {
  // The bridge is reached twice, and a health command has a start timeout of its own.
  return self.start_timeout * (self.health.empty() ? 2 : 3) + self.healthy_for + kLauncherMargin;
}

Result<> Prove(const Change& change, const std::string& version) {
  if (!version.empty() && !FitsTag(Version(), version)) {
    return Invalid("the image of {} holds the agent {}", version, Version());
  }
  const Duration timeout = change.target.start_timeout;
  if (auto reached = change.device.reach_bridge(timeout, change.stop); !reached) return reached;
  if (auto healthy = change.Service().WatchHealth(); !healthy) return healthy;
  return change.device.reach_bridge(timeout, change.stop);
}

// A config is committed by its own rename, which comes before that of the launcher's record.
Result<Trial> TrialOf(const Change& change) {
  if (change.record.phase == Phase::kSwapping && !change.record.staged.empty()) {
    const auto staged = IsStaged(change.record.staged.front());
    if (!staged) return Forward(staged);
    if (!*staged) return Trial::kCommitted;
  }
  return change.device.launcher.StateOf(change.workspace.Id());
}

Result<> Commit(Change& change) {
  if (auto entered = change.Enter(Phase::kSwapping); !entered) return entered;
  for (const std::string& config : change.record.staged) {
    if (auto swapped = SwapIn(config); !swapped) return swapped;
  }
  return change.device.launcher.Commit();
}

// A crash between the renames of a commit leaves the job settings staged, and this agent has read the old
// ones.
Result<SelfSwap> FinishCommit(const Change& change) {
  SelfSwap next = SelfSwap::kDone;
  for (const std::string& path : change.record.staged) {
    const auto staged = IsStaged(path);
    if (!staged) return Forward(staged);
    if (!*staged) continue;
    if (auto swapped = SwapIn(path); !swapped) return Forward(swapped);
    next = SelfSwap::kRestart;
  }
  return next;
}

std::string LibrariesBeside(std::string_view agent) {
  return fmt::format("{}{}", agent, packaging::kLibrariesSuffix);
}

std::string SavedLibraries(const Change& change) {
  return change.workspace.NewFileFor(LibrariesBeside(launcher::kAgentFile));
}

Result<> PutProgram(const std::string& source, const std::string& destination) {
  const auto staged = StageProgram(source, destination);
  return staged ? SwapIn(destination) : staged;
}

}  // namespace

std::string LibrariesInImage(const targets::Target& self) {
  for (const auto& [source, destination] : self.files) {
    if (destination == launcher::kAgentFile) return LibrariesBeside(source);
  }
  return "";
}

Result<> SaveLibrary(const Change& change, const std::string& path, const Descriptor& file) {
  const std::string directory = SavedLibraries(change);
  if (auto made = MakeDurableDirectory(directory, 0700); !made) return made;
  return SaveCopy(file, fmt::format("{}/{}", directory, BaseNameOf(path)));
}

Result<> FillSpareBank(const Change& change) {
  const auto spare = change.device.launcher.Spare();
  if (!spare) return Forward(spare);
  const std::string bank = change.device.launcher.BankDirectory(*spare);
  if (auto emptied = RemoveTree(bank); !emptied) return emptied;
  for (const auto& [source, destination] : change.target.files) {
    const std::string path = fmt::format("{}/{}", bank, destination);
    if (auto put = PutProgram(change.workspace.NewFileFor(destination), path); !put) return put;
  }
  const std::string saved = SavedLibraries(change);
  const auto names = NamesIn(saved);
  if (!names) return Forward(names);
  for (const std::string& name : *names) {
    const std::string path = fmt::format("{}/{}/{}", bank, LibrariesBeside(launcher::kAgentFile), name);
    if (auto put = PutProgram(fmt::format("{}/{}", saved, name), path); !put) return put;
  }
  return {};
}

Result<SelfSwap> SwapSelf(Change& change, const std::string& version) {
  const LauncherState& launcher = change.device.launcher;
  const std::string& id = change.workspace.Id();
  const auto trial = TrialOf(change);
  if (!trial) return Forward(trial);
  if (*trial == Trial::kCommitted) return FinishCommit(change);
  if (*trial == Trial::kFailed) {
    return Invalid("the agent failed its trial of the new {}: {}", version.empty() ? "config" : "version",
                   launcher.Cause());
  }
  if (*trial == Trial::kNotRequested) {
    if (auto entered = change.Enter(Phase::kStarting); !entered) return Forward(entered);
    const auto bank = version.empty() ? launcher.Current() : launcher.Spare();
    if (!bank) return Forward(bank);
    if (auto requested = launcher.Request(id, *bank, TimeAllowed(change.target)); !requested) {
      return Forward(requested);
    }
    return SelfSwap::kRestart;
  }

  log::Info("this agent is on trial, and waits for the bridge's echo");
  Result<> committed = Prove(change, version);
  if (committed) committed = Commit(change);
  if (committed) return SelfSwap::kDone;
  if (!change.stop.stop_requested()) launcher.GiveUp(committed.error().message);
  return SelfSwap::kRestart;
}

Result<SelfSwap> RestoreSelf(Change& change) {
  const LauncherState& launcher = change.device.launcher;
  const auto recorded = launcher.StateOf(change.workspace.Id());
  if (recorded ? *recorded == Trial::kRunning : launcher.StartedOnTrial()) return SelfSwap::kRestart;
  const auto trial = TrialOf(change);
  if (!trial) return Forward(trial);
  if (*trial == Trial::kCommitted) {
    return Invalid("the change was committed already, and the agent runs with it");
  }
  launcher.Withdraw();
  // Saved first, since in kSwapping a staged config that is gone counts as committed.
  change.record.undoing = true;
  if (auto entered = change.Enter(Phase::kDone); !entered) return Forward(entered);
  change.UnstageAll();
  return SelfSwap::kDone;
}

}  // namespace edgejobs::update
