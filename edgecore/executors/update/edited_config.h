#pragma once

#include <string>
#include <vector>

#include "common/protocol/config_change.h"
#include "edgecore/config_edit/apply_updates.h"
#include "edgecore/targets/target.h"

// The new texts that a config change gives to a target's files.
namespace edgejobs::update {

// A ConfigChange together with what its sources hold for this node.
struct WantedConfig {
  config_edit::Edits edits;
  StringMap files;  // By their names in the target's `configFiles`.
  std::vector<std::string> secrets;
};

// `delivery` is null if the change has no sources.
Result<WantedConfig> WantedConfigOf(const protocol::ConfigChange& change, JsonView delivery);

struct NewTexts {
  StringMap by_path;  // A file that stays as it is has none.
  std::vector<std::string> new_keys;
};

// For `self`, it refuses any key that a job may not set, and for `kubeedge` any that EdgeCore does not know.
Result<NewTexts> EditFiles(const std::string& state_directory, const targets::Target& target,
                           WantedConfig wanted);

// Whether the config still has the values, now that its service has started with it.
Result<> CheckValues(const targets::Target& target, WantedConfig wanted);

// Whether the change would have nothing to do. `delivery` is that of a probe.
bool HasValues(const std::string& state_directory, const targets::Target& target,
               const protocol::ConfigChange& change, JsonView delivery);

}  // namespace edgejobs::update
