#pragma once

#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/protocol/kinds.h"

namespace edgejobs::protocol {

// What every node of a run must do. It is fixed when the run starts, and holds no secret, command or path.
struct TaskSpec {
  std::vector<std::string> check_items;

  // A pre-pull.
  std::vector<std::string> images;  // As the user wrote them.
  int64_t retry_times = 0;
  bool pull_always = false;
  bool pin = false;
  std::vector<std::string> remove_images;
  std::vector<std::string> image_digests;  // If any, the digest that each of `images` must end up with.

  // An upgrade or a config change.
  std::string target;  // Empty for the node's default.
  bool require_confirmation = false;

  // An upgrade.
  std::string version;
  std::string repository;  // Empty for the target's default. The image is "<repository>:<version>".
  StringMap digests;       // By architecture, or under "value" for any.
  bool allow_downgrade = false;

  // A config change.
  StringMap update_fields;

  // Makes the nodes hold before each stage of KubeEdge's v1alpha1 engine.
  bool lockstep = false;

  // The capabilities that an agent needs for it. See capabilities.h.
  std::vector<std::string> requirements;

  bool operator==(const TaskSpec&) const = default;
};

// Whether a node must wait for a release before `action`. Both sides work this out from the task alone, so no
// task can leave out a hold that keeps a replay harmless.
bool HoldsBefore(Kind kind, const TaskSpec& spec, Action action);
bool HasHolds(Kind kind, const TaskSpec& spec);

// The images that a task's logins refer to by their place.
std::vector<std::string> ImagesNamedBy(const TaskSpec& spec);

Json ToJson(const TaskSpec& spec);
Result<TaskSpec> ReadTaskSpec(JsonView object);

}  // namespace edgejobs::protocol
