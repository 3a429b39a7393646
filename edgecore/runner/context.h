#pragma once

#include <string>
#include <vector>

#include "common/base/random.h"
#include "common/protocol/task_spec.h"
#include "common/protocol/transfer.h"
#include "edgecore/runner/effects.h"

// What the parts of a Runner share.
namespace edgejobs::runner {

struct Settings {
  std::string version;
  std::string architecture;
  Duration presence_interval = protocol::kPresenceInterval;
  std::vector<protocol::Kind> kinds{protocol::Kind::kImagePrePull};  // A task of any other is refused.
  // Targets that insist on a confirmation on the device, with "" among them if the default one does.
  std::vector<std::string> insisting_targets;
  // A task that requires any other is refused.
  std::vector<std::string> capabilities = protocol::OwnCapabilities();
  size_t broker_address_count = 1;
  Duration inventory_interval{};                 // Zero for a node that keeps no inventory.
  int64_t bandwidth_limit = protocol::kNoLimit;  // The agent's own, in bytes a second.
};

struct Context {
  void Emit(Effect effect) { effects.push_back(std::move(effect)); }

  Random random;
  bool connected = false;
  std::vector<std::string> target_versions;  // As the inventory last showed them.
  // These two are of the Step in progress.
  Now now;
  Effects effects;
};

}  // namespace edgejobs::runner
