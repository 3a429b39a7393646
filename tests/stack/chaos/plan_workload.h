#pragma once

#include <stop_token>

#include "common/base/random.h"
#include "tests/support/plans.h"

namespace edgejobs::chaos {

// One plan for all nodes, which is revised again and again, now and then to a version that fails.
class PlanWorkload {
 public:
  PlanWorkload(const test::Stack& stack, std::vector<std::string> nodes, uint64_t seed);

  // Revises the plan until it is told to stop. Any part of the stack may be down meanwhile.
  void Run(const std::stop_token& stop);

  // For a healed stack. It makes sure of a good revision, retries what the faults have failed, and waits
  // until the plan is ready. Gives the violations of guarantee 7.
  std::vector<std::string> AwaitConvergence(Duration deadline);

 private:
  void Revise(bool is_sick);
  bool IsReady();
  void CheckNode(const std::string& node, JsonView spec, std::vector<std::string>& violations) const;

  const test::Stack& stack_;
  const std::vector<std::string> nodes_;
  Random random_;
  std::map<std::string, size_t> starts_before_;  // By node.
  int versions_used_ = 0;
};

}  // namespace edgejobs::chaos
