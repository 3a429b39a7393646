#pragma once

#include <optional>
#include <string>

#include "broker-bridge/api/job.h"

// How a job that came from a backup is told from the one that was backed up.
namespace edgejobs::api {

// "name/uid". A backup keeps it, and the object that is made from the backup gets another uid.
std::string IdentityOf(const protocol::JobRef& job);
bool HasNameOf(const protocol::JobRef& job, const std::string& identity);
bool IsOfEarlierNamesake(const protocol::JobRef& job, const std::string& identity);

// Whether the job can change or remove something, and nothing on it would show a restore. An annotation with
// an earlier uid does, so it stays, and a tool that applies the backup again has nothing to put back.
bool NeedsAnnotation(const JobSnapshot& snapshot);

// Whether the job came from a backup, and has not been retried since.
bool IsRestored(const JobSnapshot& snapshot);

}  // namespace edgejobs::api
