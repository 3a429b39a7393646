#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/json.h"

namespace edgejobs::protocol {

inline constexpr size_t kPlanNameBytesMax = 63;  // It becomes the value of a label.
bool IsPlanName(std::string_view name);

// One revision of a NodePlan. The plan's tasks carry it, and nodes record and report it. That is how a plan
// learns that the cluster was restored to an earlier time.
struct PlanRevision {
  std::string plan;
  int64_t epoch = 0;  // Higher for a later plan of the same name.
  int64_t number = 0;
  std::string id;  // Random.

  std::pair<int64_t, int64_t> Rank() const { return {epoch, number}; }
  // Whether this one has taken the place of `other`, whose tasks must then change nothing.
  bool Replaces(const PlanRevision& other) const {
    return plan == other.plan && id != other.id && Rank() >= other.Rank();
  }

  bool operator==(const PlanRevision&) const = default;
};

Json ToJson(const PlanRevision& revision);
Result<PlanRevision> ReadPlanRevision(JsonView object);

// How many plans a node keeps a revision of.
inline constexpr size_t kPlansPerNodeMax = 32;

Json ToJson(const std::vector<PlanRevision>& revisions);
// Leaves out those that it cannot read, and those past the limit.
std::vector<PlanRevision> ReadPlanRevisions(JsonView list);

}  // namespace edgejobs::protocol
