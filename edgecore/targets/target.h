#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/base/result.h"
#include "common/base/time.h"
#include "common/base/yaml.h"

// What a job may upgrade or reconfigure on this node. docs/tasks/targets.md describes each field.
namespace edgejobs::targets {

inline constexpr std::string_view kSelf = "self";
inline constexpr std::string_view kDefinitions = "definitions";
// In its folder, beside the drop-in files.
inline constexpr std::string_view kDefinitionsVersionFile = ".version";
inline constexpr std::string_view kKubeEdge = "kubeedge";
// In a `validate` command, this stands for the file to judge.
inline constexpr std::string_view kConfigPlaceholder = "{config}";
// In a `logs` command, this stands for the number of lines.
inline constexpr std::string_view kTailPlaceholder = "{tail}";

// A program and its arguments. An empty one is skipped.
using Arguments = std::vector<std::string>;

struct Target {
  std::string name;
  std::string image;                      // The default repository.
  std::vector<std::string> repositories;  // Allowed besides `image`. One may end in "/*".
  StringMap files;                        // From the path in the image to that on the device, or in a bank.
  std::string config;
  std::string config_format;  // Empty if the file itself decides.
  std::vector<std::string> back_up;
  Arguments stop;
  Arguments start;
  Arguments validate;
  Arguments version;
  Arguments health;
  Duration command_timeout = 120s;
  Duration start_timeout = 60s;
  Duration healthy_for = 30s;
  int64_t keep_backups = 2;
  bool local_confirmation = false;
  bool broker_locked = false;  // For `self`: no job may set `broker`.
  StringMap directories;       // From the path in the image to the folder on the device.
  std::vector<std::string> keep;
  StringMap config_files;  // From the name that a job gives to the path.
  Arguments logs;
  bool reboots = false;      // Its `start` reboots the device.
  std::string secrets_path;  // See known_secrets.h.
  // For `definitions`: the folder that this agent has started with, and why it could not use that.
  uint64_t loaded_inode = 0;
  std::string load_failure;

  bool IsSelf() const { return name == kSelf; }
  bool IsDefinitions() const { return name == kDefinitions && !directories.empty() && start.empty(); }
  bool IsKubeEdge() const { return name == kKubeEdge; }
  // Whether its config and all of its files are on the disk.
  bool IsInstalled() const;
  // The absolute paths that carry over if they are in this one of its folders. They include its configs and
  // backups.
  std::vector<std::string> KeptPaths(const std::string& folder) const;
};

// The built-in targets, and those of the node's config.
class Catalog {
 public:
  Catalog();

  // Takes the config's `targets`. Keys given for a built-in target replace its own.
  Result<> Read(const YamlNode& targets);
  // Takes the `targets` of each YAML file in the directory, which need not exist.
  Result<> ReadDropIns(const std::string& directory);
  // Call it once all are read. It adds the definitions that jobs have installed there, if it can use them.
  void UseStateDirectory(const std::string& directory);
  // This catalog with the drop-in files of that folder in place of its definitions.
  Result<Catalog> WithDefinitions(const std::string& folder) const;

  // Tells `self` how this agent was started, and settles the default: `chosen`, else `kubeedge` if it is
  // installed, else `self`.
  Result<> Complete(std::string chosen, std::string own_config, Arguments validate_own_config);

  void LockOwnBroker();

  // An empty name is the default. The target lives as long as the catalog.
  Result<const Target*> Find(std::string_view name) const;

  // All but a built-in one that is not on this device.
  std::vector<const Target*> Present() const;
  // The names of those that insist on a local confirmation, with "" if the default does.
  std::vector<std::string> Insisting() const;

 private:
  std::map<std::string, Target, std::less<>> targets_;
  std::set<std::string> configured_;
  std::set<std::string> defined_;  // Those of them that come from definitions.
  std::string default_{kSelf};
};

// "<repository>:<version>", if the version is valid and the target allows the repository. An empty one is the
// target's default.
Result<std::string> ChooseImage(const Target& target, std::string_view repository, std::string_view version);

// Whether a file of this name is read as a drop-in file.
bool IsDropIn(std::string_view name);

}  // namespace edgejobs::targets
