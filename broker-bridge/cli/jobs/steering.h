#pragma once

#include <string>
#include <vector>

#include "broker-bridge/api/job.h"
#include "broker-bridge/kube/client.h"

// The edits of `confirm`, `pause`, `resume`, `cancel` and `retry` for a job, or the reasons to refuse them.
namespace edgejobs::cli {

struct JobEdit {
  Json spec;         // A merge patch.
  std::string done;  // Such as "paused".
};

// No nodes stands for all.
Result<JobEdit> ConfirmJob(const api::JobSnapshot& job, const std::vector<std::string>& nodes);
Result<JobEdit> PauseJob(const api::JobSnapshot& job);
Result<JobEdit> ResumeJob(const api::JobSnapshot& job);
Result<JobEdit> CancelJob(const api::JobSnapshot& job);
Result<JobEdit> RetryJob(const api::JobSnapshot& job, kube::BlockingClient& client);

}  // namespace edgejobs::cli
