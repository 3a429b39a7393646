#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>

#include "edgecore/executors/update/slots.h"
#include "edgecore/executors/update/workspace.h"
#include "edgecore/runner/events.h"
#include "edgecore/targets/service.h"

namespace edgejobs::update {

// What changes need to know of the node. Safe to share between threads.
struct Node {
  std::string state_folder;
  targets::Catalog catalog;
  std::vector<std::string> runtime_sockets;
  std::string architecture;
  Slots slots;
  Duration runtime_retry = 2s;  // Between tries to read an image while containerd is down.
  // Blocks until the bridge has echoed a fresh nonce.
  std::function<Result<>(Duration patience, const std::stop_token& stop)> reach_bridge;
  // By workspace: the records of rollbacks that are ahead of the disk. Only for the thread that runs steps.
  mutable std::map<std::string, Record> unsaved_records;
};

// A verdict, or none if the agent must restart before there can be one.
using Ending = std::optional<runner::Verdict>;

// One run's change to one target, loaded from its workspace. Everything that takes it blocks.
struct Change {
  static Result<Change> Load(const Node& node, Workspace workspace, std::stop_token stop);

  // Saves the record. This fails once a stop is requested, so that an interrupted step is never taken as
  // done.
  Result<> Enter(Phase phase);
  // Brings the backup of every covered file up to date.
  Result<> BackUpFiles() const;
  void UnstageAll() const;

  targets::Service Service() const { return {target, stop}; }

  const Node& node;
  const targets::Target& target;
  Workspace workspace;
  Record record;
  std::stop_token stop;
};

}  // namespace edgejobs::update
