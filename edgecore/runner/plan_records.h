#pragma once

#include <optional>
#include <string>
#include <vector>

#include "edgecore/runner/context.h"
#include "edgecore/runner/events.h"

namespace edgejobs::runner {

// The latest revision of each plan that the node has heard of. A cluster that was restored from a backup may
// send the tasks of an earlier one, and those must not take the node back.
class PlanRecords {
 public:
  PlanRecords(Context& context, PlanMemory saved) : context_(context), memory_(std::move(saved)) {}

  // Records it if it is later than the plan's last. Past the limit, the plan that was recorded longest ago
  // goes.
  void Record(const protocol::PlanRevision& revision);
  // The job, of a plan or not, begins to change a target.
  void RecordChange(const protocol::JobRef& job);
  void On(const PlansSaved& saved);

  const PlanMemory& Memory() const { return memory_; }
  // Why a task of this revision must not begin, if so.
  std::optional<std::string> WhyOutdated(const protocol::PlanRevision& revision) const;
  // Why it must change nothing, if so. A change needs its revision on the disk.
  std::optional<std::string> WhyNoChange(const protocol::PlanRevision& revision) const;

 private:
  Context& context_;
  PlanMemory memory_;
  std::optional<std::string> save_failure_;
};

}  // namespace edgejobs::runner
