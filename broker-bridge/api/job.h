#pragma once

#include <optional>
#include <string>

#include "broker-bridge/api/node_set.h"
#include "broker-bridge/api/packed_nodes.h"
#include "broker-bridge/api/status.h"
#include "broker-bridge/api/status_json.h"
#include "common/protocol/messages.h"

// A job as a whole Kubernetes object, to and from the engine's types.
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
  Labels labels;
  std::vector<std::string> finalizers;
  std::string annotated_identity;     // Of this object, or of the one that it is a copy of.
  std::string damage;                 // What is wrong with `status`, if a run cannot resume from it.
  std::optional<PackedNodes> packed;  // While it is set, `status` lacks most nodes. See Unpack.
};

// The answer to a write that succeeded.
struct Written {
  std::string resource_version;
};

// Both served versions have one schema, so the bridge needs only this one.
inline constexpr std::string_view kJobApiVersion = "operations.kubeedge.io/v1alpha2";
inline constexpr std::string_view kIdentityAnnotation = "edgejobs.io/identity";

std::string PluralOf(protocol::Kind kind);

JobSnapshot ReadJob(protocol::Kind kind, JsonView job);

// Empty unless a bridge wrote its status.
std::string WriteIdOf(const JobSnapshot& snapshot);

// Gives a packed status all its nodes. What cannot be read is left out or Unknown, and is the snapshot's
// damage.
void Unpack(JobSnapshot& snapshot, NodeSetContents sets);

// The body of a PUT to the job's status. The API server keeps the stored spec.
std::string StatusUpdate(const protocol::JobRef& job, const std::string& resource_version,
                         const JobStatus& status, const StatusLayout& layout);

// The identity of a job or a plan is "name/uid". A backup keeps it, while an object that is restored from the
// backup gets another uid. That is how a restore shows.
std::string IdentityOf(const auto& object) { return object.name + "/" + object.uid; }
bool HasNameOf(const auto& object, const std::string& identity) {
  return identity.starts_with(object.name + "/");
}
bool IsOfEarlierNamesake(const auto& object, const std::string& identity) {
  return HasNameOf(object, identity) && identity != IdentityOf(object);
}

// The merge patch that puts an object's identity in its annotation, if it is still at `resource_version`.
Json AnnotationPatch(const std::string& identity, const std::string& resource_version);

// Whether the job can change or remove something, and has no annotation that would show a restore. One with
// an earlier uid is left alone, so that a tool which applies the backup again finds nothing to put back.
bool NeedsAnnotation(const JobSnapshot& snapshot);

// Whether the job came from a backup, and has not been retried since.
bool IsRestored(const JobSnapshot& snapshot);

}  // namespace edgejobs::api
