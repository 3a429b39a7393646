#pragma once

#include <string>
#include <vector>

#include "edgecore/executors/pull/executor.h"
#include "edgecore/executors/update/slots.h"
#include "edgecore/targets/target.h"

namespace edgejobs::edgecore {

struct AgentSettings {
  std::string join_path;
  std::string join_digest;  // Of the join file when it was read, so that a later change can be told.
  std::string state_folder;
  std::vector<std::string> runtime_sockets;  // The first that listens is used.
  pull::Settings actions;
  std::vector<protocol::Kind> kinds;
  targets::Catalog targets;
  update::Slots slots;
  Duration presence_interval = protocol::kPresenceInterval;
  Duration keep_alive = 60s;
};

}  // namespace edgejobs::edgecore
