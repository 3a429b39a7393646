#pragma once

#include <optional>
#include <vector>

#include "broker-bridge/cli/setup/enroll_input.h"
#include "broker-bridge/cli/setup/enrollment_records.h"

// What `enroll` has to do for each node, decided from the cluster and the files of earlier runs. Nothing here
// writes.
namespace edgejobs::cli {

struct Enrollment {
  enum class Step {
    kCreate,   // There is no EdgeNode.
    kReplace,  // The EdgeNode has another key, which is to be revoked.
    kFinish,   // The EdgeNode has this key, and only the join file is left.
    kNone,
  };

  NodeToEnroll node;
  Step step;
  PublicKey key;
  std::optional<PrivateKey> private_key;  // Unset if the device keeps it.
  bool overwrites = false;                // The join file exists, and its key is revoked or about to be.
};

// What to do about a name that is enrolled with another key.
enum class IfEnrolled { kRefuse, kSkip, kReplace };

// Fails, naming the first few of them, if any node cannot be enrolled.
Result<std::vector<Enrollment>> PlanEnrollments(const std::vector<NodeToEnroll>& nodes,
                                                const EnrollmentRecords& records, IfEnrolled if_enrolled);

}  // namespace edgejobs::cli
