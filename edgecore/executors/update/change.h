#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "common/crypto/keys.h"
#include "edgecore/executors/pull/signed_images.h"
#include "edgecore/executors/update/folder_swap.h"
#include "edgecore/executors/update/launcher_state.h"
#include "edgecore/executors/update/workspace.h"
#include "edgecore/runner/events.h"
#include "edgecore/targets/service.h"
#include "edgecore/targets/target.h"

namespace edgejobs::update {

// What changes need to know of the device. Safe to share between threads.
struct DeviceContext {
  std::string state_directory;
  targets::Catalog catalog;
  std::vector<std::string> runtime_sockets;
  std::string architecture;
  LauncherState launcher;
  Duration runtime_retry = 2s;  // Between tries to read an image while containerd is down.
  // Blocks until the bridge has echoed a fresh nonce.
  std::function<Result<>(Duration timeout, const std::stop_token& stop)> reach_bridge;
  // By workspace: the records of rollbacks that are ahead of the disk. Only for the thread that runs steps.
  mutable std::map<std::string, Record> unsaved_records;
  std::optional<PrivateKey> node_key;
  pull::SignedImages signed_images;
};

// A verdict, or none if the agent must restart before there can be one.
using StepResult = std::optional<runner::Verdict>;

// One run's change to one target, loaded from its workspace. Everything that takes it blocks.
struct Change {
  static Result<Change> Load(const DeviceContext& device, Workspace workspace, std::stop_token stop);

  // Saves the record. This fails once a stop is requested, so that an interrupted step is never taken as
  // done.
  Result<> Enter(Phase phase);
  // Brings the backup of every covered file up to date.
  Result<> BackUpFiles() const;
  void UnstageAll() const;
  // Stops at the first failure.
  Result<> ForEachFolder(const std::function<Result<>(const FolderSwap&)>& act) const;
  bool HasRebooted() const;

  targets::Service Service() const { return {target, stop}; }

  const DeviceContext& device;
  const targets::Target& target;
  Workspace workspace;
  Record record;
  std::stop_token stop;
};

// The files that an upgrade replaces. One of `self` replaces none.
std::vector<std::string> ProgramFiles(const targets::Target& target);

// The files that the backup of a change stands for. It refuses one that it could not restore exactly, or one
// of `changing` that it could not replace. It writes only to the workspace, so Check can refuse a change
// while its service still runs.
Result<std::vector<std::string>> CoveredFiles(const targets::Target& target, bool is_upgrade,
                                              std::vector<std::string> changing, const Workspace& workspace);

}  // namespace edgejobs::update
