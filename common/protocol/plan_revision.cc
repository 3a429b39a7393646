#include "common/protocol/plan_revision.h"

#include <algorithm>

#include "common/base/text.h"

namespace edgejobs::protocol {
namespace {

// Any JSON reader holds such a number exactly, and it can be raised without overflowing.
constexpr int64_t kRevisionNumberMax = int64_t{1} << 52;
constexpr size_t kRevisionIdBytesMax = 32;

}  // namespace

bool IsPlanName(std::string_view name) { return IsObjectName(name) && name.size() <= kPlanNameBytesMax; }

Json ToJson(const PlanRevision& revision) {
  return Json::Object({{"name", revision.plan},
                       {"epoch", revision.epoch},
                       {"revision", revision.number},
                       {"id", revision.id}});
}

Result<PlanRevision> ReadPlanRevision(JsonView object) {
  PlanRevision revision{object["name"].String(), object["epoch"].Integer(), object["revision"].Integer(),
                        object["id"].String()};
  if (!IsPlanName(revision.plan)) return Invalid("plan.name is not the name of a plan");
  if (std::min(revision.epoch, revision.number) < 1 ||
      std::max(revision.epoch, revision.number) > kRevisionNumberMax)
    return Invalid("plan.epoch and plan.revision must be from 1 to {}", kRevisionNumberMax);
  if (revision.id.empty() || revision.id.size() > kRevisionIdBytesMax || !IsAlphanumericOr("", revision.id))
    return Invalid("plan.id must be 1 to {} letters and digits", kRevisionIdBytesMax);
  return revision;
}

Json ToJson(const std::vector<PlanRevision>& revisions) {
  return Json::ArrayOf(revisions, [](const PlanRevision& revision) { return ToJson(revision); });
}

std::vector<PlanRevision> ReadPlanRevisions(JsonView list) {
  std::vector<PlanRevision> revisions;
  for (const JsonView entry : list.Items()) {
    if (revisions.size() == kPlansPerNodeMax) break;
    if (auto revision = ReadPlanRevision(entry)) revisions.push_back(*std::move(revision));
  }
  return revisions;
}

}  // namespace edgejobs::protocol
