#pragma once

#include <string>
#include <vector>

#include "broker-bridge/cli/node_labels.h"
#include "broker-bridge/cli/setup/enroll_input.h"
#include "broker-bridge/cli/setup/enrollment_records.h"

// Which requests `approve` takes, decided from what the cluster holds. Nothing here writes.
namespace edgejobs::cli {

struct ApprovalOrder {
  std::vector<ListedNode>
      named;             // Each by its request's name, or by the name that it asks for. None stands for all.
  ListedNode common;     // For all.
  bool is_list = false;  // Some devices may not have asked yet.
  bool replaces = false;
};

struct ApprovalPlan {
  std::vector<api::NewNode> nodes;
  std::vector<std::string> enrolled;  // Those that were named, and need nothing.
  std::vector<std::string> skipped;   // A sentence for each.
};

tl::unexpected<Error> NoRequestOf(const std::string& name);

// A Node may have joined since the bridge wrote a request's note.
void NoteKubernetesNodes(const LabelsByName& nodes, std::vector<api::EnrollmentRequest>& requests);

// The requests that have this name, or else those that ask for it and are not denied.
std::vector<const api::EnrollmentRequest*> RequestsNamed(const std::string& name,
                                                         const std::vector<api::EnrollmentRequest>& requests);

// Fails, and so approves nothing, if a request that was named cannot be approved.
Result<ApprovalPlan> PlanApprovals(const ApprovalOrder& order,
                                   const std::vector<api::EnrollmentRequest>& requests,
                                   const EnrollmentRecords& records);

}  // namespace edgejobs::cli
