#pragma once

#include <optional>
#include <string>

#include "broker-bridge/rollout/snapshot.h"

// What a stored status is worth: it may be another object's, come from a backup, or be damaged.
namespace edgejobs::rollout {

// "name/uid". A backup keeps it, and the object that is made from the backup gets another uid.
std::string IdentityOf(const protocol::JobRef& job);

// Whether the job can change or remove something, and nothing on it would show a restore. An annotation with
// an earlier uid does, so it stays, and a tool that applies the backup again has nothing to put back.
bool NeedsAnnotation(const JobSnapshot& snapshot);

// Whether the job came from a backup, and has not been retried since.
bool IsRestored(const JobSnapshot& snapshot);

struct Resumption {
  std::optional<JobStatus> status;
  bool halted = false;  // It now ends a run or holds the job, which the stored one does not.
};

// The status to go on from. It takes the snapshot's.
Resumption TakeStatus(JobSnapshot& snapshot, WallTime now);

}  // namespace edgejobs::rollout
