#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "common/protocol/config_change.h"
#include "common/protocol/kinds.h"
#include "common/protocol/plan_revision.h"

namespace edgejobs::protocol {

// Which old images a pre-pull removes.
struct Prune {
  std::vector<std::string> repositories;
  int64_t keep = 0;  // Of each, besides those that are spared.
  // What plans keep: names of images, and versions of targets whose repository only a node knows.
  std::vector<std::string> spared_images;
  std::vector<std::string> spared_tags;
  bool operator==(const Prune&) const = default;
};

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
  ConfigChange config;

  // Makes the nodes hold before each stage of KubeEdge's v1alpha1 engine.
  bool lockstep = false;

  // The capabilities that an agent needs for it.
  std::vector<std::string> requirements;

  // If a plan has made the job.
  std::optional<PlanRevision> plan;

  Prune prune;
  // The node downloads only as the bridge grants. An edit can set it during a run, so no status holds it.
  bool needs_grants = false;
  // An upgrade or a config change restarts its target even if nothing changes.
  bool restart = false;

  bool RemovesImages() const { return !remove_images.empty() || !prune.repositories.empty(); }

  bool operator==(const TaskSpec&) const = default;
};

// Whether a node must wait for a go-ahead before `action`. Both sides work this out from the task alone, so
// no task can leave out a hold that keeps a replay harmless.
bool HoldsBefore(Kind kind, const TaskSpec& spec, Action action);
bool HasHolds(Kind kind, const TaskSpec& spec);

// The images that a task's registry credentials refer to by their place.
std::vector<std::string> ImagesNamedBy(const TaskSpec& spec);

Json ToJson(const TaskSpec& spec);
Result<TaskSpec> ReadTaskSpec(JsonView object);

// A capability is something that an agent can do beyond version 0.1.0, and that a task may require.
// docs/reference/protocol.md gives the rules.

// The check item that leads a task with requirements. An agent of 0.1.0 ignores the requirements, but fails
// this item before it downloads or changes anything.
inline constexpr std::string_view kNewerAgentCheck = "newerAgent";

// The agent can keep to a bandwidth limit and a download window, and take blobs from peers and patches.
inline constexpr std::string_view kTransferCapability = "Transfer";
// It can also give blobs to peers.
inline constexpr std::string_view kShareCapability = "Share";

// It can send what a target's `logs` command prints.
inline constexpr std::string_view kLogsCapability = "Logs";

// All that this version's agent can have.
std::vector<std::string> OwnCapabilities();

std::vector<std::string> RequirementsOf(const TaskSpec& spec);

// The requirements that are not among `capabilities`.
std::vector<std::string> Unmet(std::vector<std::string> requirements,
                               const std::vector<std::string>& capabilities);

// Says what the agent lacks, and what to upgrade it to.
std::string ExplainUnmet(const std::vector<std::string>& unmet);

// The spec as it is sent, and as an agent that knows of requirements runs it.
TaskSpec WithNewerAgentCheck(TaskSpec spec);
TaskSpec WithoutNewerAgentCheck(TaskSpec spec);

// Reads a list of capabilities. The names reach statuses, so they are few, short and plain.
Result<std::vector<std::string>> ReadCapabilities(JsonView object, std::string_view key);

}  // namespace edgejobs::protocol
