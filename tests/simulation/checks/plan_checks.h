#pragma once

#include <map>
#include <string>

#include "tests/simulation/checks/checks.h"

namespace edgejobs::simulation {

// Judges what plans let happen: that no node goes back to a withdrawn revision, and that a restored plan
// waits.
class PlanChecks {
 public:
  PlanChecks(Timeline& timeline, const Checks& checks) : timeline_(timeline), checks_(checks) {}

  // The plan with this uid has come from a dump, in which its `resume` had this value.
  void OnRestored(const std::string& uid, int64_t resume) { restored_with_resume_[uid] = resume; }
  void OnStored(JsonView plan);
  // `plan` is null once it is gone.
  void OnSeen(const std::string& bridge, const std::string& name, JsonView plan);
  void OnJobStatus(const std::string& bridge, const Checks::Job& before, const Checks::Job& after);

  // Only for an agent that keeps records.
  void OnSwap(const std::string& node, const protocol::RunRef& run);
  void OnStateLost(const std::string& node) { applied_.erase(node); }

 private:
  Timeline& timeline_;
  const Checks& checks_;
  std::map<std::string, int64_t> restored_with_resume_;
  std::map<std::string, size_t> order_;  // By the revision's id: how many were first stored before it.
  std::map<std::pair<std::string, std::string>, std::string> open_;   // By bridge and plan: a revision's id.
  std::map<std::pair<std::string, std::string>, Instant> closed_at_;  // By bridge and the revision's id.
  std::map<std::string, std::map<std::string, protocol::PlanRevision>>
      applied_;  // By node and plan: the latest.
};

}  // namespace edgejobs::simulation
