#pragma once

#include <optional>
#include <string>

#include "broker-bridge/api/status.h"
#include "broker-bridge/api/status_writer.h"
#include "common/protocol/messages.h"

namespace edgejobs::api {

// A job as the API server had it at one moment.
struct JobSnapshot {
  protocol::JobRef ref;
  std::string resource_version;
  int64_t generation = 0;
  bool deleting = false;
  bool begun_by_kubeedge = false;
  size_t bytes_without_status = 0;
  JobSpec spec;
  std::optional<JobStatus> status;  // Only one that a bridge wrote.
  WallTime created;
  std::string
      annotated_identity;  // What AnnotateJob left on this object, or on the one that it is a copy of.
  std::string damage;      // What is wrong with `status`, if a run cannot resume from it.
};

// The answer to a WriteStatus or an AnnotateJob that succeeded.
struct Written {
  std::string resource_version;
  size_t status_bytes = 0;
};

// Whole Kubernetes objects, to and from the engine's types.

// Both served versions have one schema, so the bridge needs only this one.
inline constexpr std::string_view kJobApiVersion = "operations.kubeedge.io/v1alpha2";
inline constexpr std::string_view kIdentityAnnotation = "edgejobs.io/identity";

std::string PluralOf(protocol::Kind kind);

JobSnapshot ReadJob(protocol::Kind kind, JsonView job);

// The body of a PUT to the job's status. The API server keeps the stored spec.
std::string StatusUpdate(const protocol::JobRef& job, const std::string& resource_version,
                         const JobStatus& status, const StatusLayout& layout);

// The merge patch that puts IdentityOf(job) in its annotation, if it is still at `resource_version`.
Json AnnotationPatch(const protocol::JobRef& job, const std::string& resource_version);

}  // namespace edgejobs::api
