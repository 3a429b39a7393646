#pragma once

#include "broker-bridge/core/run/run_view.h"

// When a job needs a new run, and the status that it begins with.
namespace edgejobs::core {

enum class RunTrigger {
  kNewContent,  // Every selected node runs.
  kRetry,       // The selected nodes that have not succeeded run.
  kLateNodes,   // Only the online nodes that never got the task, or were replaced since, run.
};

// The new run that an edited spec asks for, if any.
std::optional<RunTrigger> RunTriggerOf(protocol::Kind kind, const JobSpec& spec, const JobStatus& status);

// Why the run does not follow an edit that starts no new run. Empty if it does follow it.
std::string UnappliedEdit(const JobSpec& spec, const JobStatus& status);

// The room that the status needs at the least, at any time of its run. It is either packed or grouped.
size_t SmallestStatusBytes(protocol::Kind kind, const JobStatus& status, bool packed);
// The part of it that is for what newer jobs have superseded.
size_t SupersededBytes(const Superseded& superseded);

struct RunRequest {
  protocol::Kind kind;
  const JobSpec& spec;
  const Nodes& nodes;
  bool lockstep = false;
  size_t status_bytes_max = 0;  // The room that the rest of the object leaves.
  WallTime now;
  std::vector<NodeStatus> planned;  // For a plan's job: the nodes that the plan gives it.
};

// The first status of the run after `previous`, or why there can be none. Finding no late node is kNotFound.
Result<JobStatus> NextRun(const RunRequest& request, RunTrigger trigger, const JobStatus& previous);

}  // namespace edgejobs::core
