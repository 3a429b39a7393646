#pragma once

#include <string>
#include <variant>
#include <vector>

#include "broker-bridge/core/api_types.h"
#include "common/protocol/messages.h"

// What the engine asks its host to do. Each is safe to lose in a crash. A request that has an answer must get
// exactly one, even if that is a failure.
namespace edgejobs::core {

// Sign and publish. The host seals the job's registry credentials into a task.
struct Send {
  protocol::Message message;
};

// Publish an empty retained payload, after whatever was sent for the same job.
struct ClearTask {
  std::string topic;
  std::string job_name;
};

// Ask the broker for all retained tasks. Each goes to OnRetainedTask.
struct SweepTasks {};

// Replace the status if the job is still at `resource_version`. Answer with OnStatusWritten.
struct WriteStatus {
  protocol::JobRef job;
  std::string resource_version;
  JobStatus status;
  size_t bytes_max = 0;
};

// Put IdentityOf(job) in its annotation, if it is still at `resource_version`. Answer with OnStatusWritten.
struct AnnotateJob {
  protocol::JobRef job;
  std::string resource_version;
};

// Read the job of this kind and name from the API server, not from a cache. Answer with OnJobRead.
struct ReadJob {
  enum class Purpose { kSync, kOrphans };

  protocol::JobRef job;
  Purpose purpose = Purpose::kSync;
};

// Answer with OnDeviceWritten.
struct WriteDevice {
  std::string node;
  EdgeNodeStatus status;
  EdgeNodeStatus before;  // For the log.
};

// Call OnCredentials once the Secret has been read, and whenever the job's credentials change.
struct WatchSecret {
  protocol::JobRef job;
  Work work;
};

struct ForgetSecret {
  protocol::JobRef job;
};

// Ask the registry for the digest of each image that the task names. Answer with OnDigests.
struct ResolveDigests {
  protocol::RunRef run;
  protocol::TaskSpec task;
  RegistryApi registry_api;  // If it has no host, ask each image's own registry with the job's logins.
};

// Delete the job if it is still at `resource_version`. It needs no answer.
struct DeleteJob {
  protocol::JobRef job;
  std::string resource_version;
};

// A turning point of a job, for people to read.
struct RecordEvent {
  protocol::JobRef job;
  std::string_view reason;  // A constant, such as "Completed", for programs to match.
  bool warning = false;
  std::string text;
};

using Effect = std::variant<Send, ClearTask, SweepTasks, WriteStatus, AnnotateJob, ReadJob, WriteDevice,
                            WatchSecret, ForgetSecret, ResolveDigests, DeleteJob, RecordEvent>;
using Effects = std::vector<Effect>;

}  // namespace edgejobs::core
