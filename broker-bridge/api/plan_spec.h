#pragma once

#include <string>
#include <vector>

#include "broker-bridge/api/spec.h"
#include "common/protocol/inventory.h"

// A NodePlan's spec: what its nodes should have, whether a node has it, and the specs of its jobs.
namespace edgejobs::api {

// Ten revisions must fit in the plan's status.
inline constexpr size_t kPlanContentBytesMax = size_t{64} << 10;

// The fields of the spec that say what nodes should have. An edit of any is a new revision.
inline constexpr auto kPlanContentFields =
    std::to_array<std::string_view>({"images", "pin", "target", "version", "image", "imageDigestGatter",
                                     "updateFields", "values", "removeFields", "fieldsFrom", "filesFrom"});

// One of a plan's images, version and config values. Each has a job of its own.
struct PlanStep {
  enum class Match {
    kMatches,
    kDiffers,
    kNeedsProbe,    // The inventory will tell once the node has been given the probe.
    kNeedsSuccess,  // No inventory can tell, as with a digest. Only the job's success does.
  };

  protocol::Kind kind = protocol::Kind::kImagePrePull;
  Work work;
  std::optional<protocol::Probe> probe;  // None for a version.
  std::vector<Stage> stages;             // None for images that a change follows.

  // `inventory` is null for a node that has none. A probe with sources has another id for each node.
  Match MatchOf(const protocol::Inventory* inventory, const std::string& own_probe_id = "") const;
  // For a node that does not match: "has till v1.0.0".
  std::string DescribeDifference(const protocol::Inventory* inventory) const;
};

struct PlanSpec {
  Selection selection;
  std::vector<PlanStep> steps;  // In the order in which they run. There is at least one.
  std::string content;          // The kPlanContentFields as JSON, without a registry's token.
  Policy policy;                // That of its last step.
  bool repairs_drift = true;
  // Stands for what its Secrets and ConfigMaps hold now, and is empty if it has none. The bridge fills it in.
  Result<std::string> sources;

  // The target that it upgrades or reconfigures, if any. An empty name is each node's default.
  std::optional<std::string> Target() const;
};

// Applies the defaults, and refuses what one of its jobs would.
Result<PlanSpec> ReadPlanSpec(JsonView spec);

// What an invalid plan still claims: the spec's nodes, for the `content` of its last revision.
Result<PlanSpec> ReadClaim(JsonView spec, const std::string& content);

// What a job gets from the state of its plan, and not from the plan's spec.
struct PlanJobState {
  protocol::PlanRevision revision;
  bool has_stages = true;
  bool ignores_failures = false;  // The rollout is over, so one node's failure halts no other.
  int64_t retry = 0;
};

// The spec of the plan's job of this kind. Its `plan.settings` is a hash of the rest.
Json PlanJobSpec(JsonView plan_spec, protocol::Kind kind, const PlanJobState& state);

}  // namespace edgejobs::api
