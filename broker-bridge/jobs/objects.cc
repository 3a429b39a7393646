#include "broker-bridge/jobs/objects.h"

#include <algorithm>

#include "broker-bridge/jobs/kubeedge_status.h"
#include "broker-bridge/jobs/spec_reader.h"
#include "broker-bridge/jobs/status_reader.h"
#include "broker-bridge/rollout/limits.h"
#include "broker-bridge/rollout/restores.h"

namespace edgejobs::jobs {
namespace {

// Room for the managedFields entry that our first write adds.
constexpr size_t kBookkeepingBytes = 2048;

}  // namespace

std::string PluralOf(protocol::Kind kind) { return fmt::format("{}s", InfoOf(kind).lower_case); }

rollout::JobSnapshot ReadJob(protocol::Kind kind, JsonView job) {
  const JsonView metadata = job["metadata"];
  const JsonView status = job["status"];
  rollout::JobSnapshot snapshot{
      .ref = {kind, metadata["name"].String(), metadata["uid"].String()},
      .resource_version = metadata["resourceVersion"].String(),
      .generation = metadata["generation"].Integer(),
      .deleting = metadata["deletionTimestamp"].Exists(),
      .bytes_without_status = kBookkeepingBytes + rollout::StoredBytes(metadata.Dump()) +
                              rollout::StoredBytes(job["spec"].Dump()),
      .spec = ReadSpec(kind, job["spec"]),
      .status = ReadStatus(status),
      .created = ParseTime(metadata["creationTimestamp"].String()).value_or(WallTime()),
      .annotated_identity = metadata["annotations"][kIdentityAnnotation].String()};
  if (snapshot.status) snapshot.damage = FindDamage(status, *snapshot.status, snapshot.spec);
  rollout::Policy& policy = snapshot.spec.policy;
  // A confirmation that was copied from another job, as by a restore, counts for nothing.
  const JsonView confirmed_uid = job["spec"]["confirmation"]["uid"];
  if (confirmed_uid.Exists() && confirmed_uid.String() != snapshot.ref.uid) policy.confirmation = {};
  if (!snapshot.status && !(status["phase"].String().empty() && status["state"].String().empty())) {
    snapshot.begun_by_kubeedge = policy.retry == 0;
    if (!snapshot.begun_by_kubeedge) snapshot.status = AdoptStatus(status);
  }
  return snapshot;
}

std::string StatusUpdate(const rollout::WriteStatus& write, size_t listed_nodes_max, bool v1alpha1) {
  const Json metadata = Json::Object(
      {{"name", write.job.name}, {"uid", write.job.uid}, {"resourceVersion", write.resource_version}});
  return fmt::format(
      R"({{"apiVersion":"{}","kind":"{}","metadata":{},"status":{}}})", kJobApiVersion,
      InfoOf(write.job.kind).name, metadata.Dump(),
      WriteStatus(write.status, {listed_nodes_max, write.bytes_max, write.job.kind, v1alpha1}));
}

Json AnnotationPatch(const rollout::AnnotateJob& annotate) {
  const Json annotations = Json::Object({{kIdentityAnnotation, rollout::IdentityOf(annotate.job)}});
  return Json::Object({{"metadata", Json::Object({{"resourceVersion", annotate.resource_version},
                                                  {"annotations", annotations}})}});
}

Result<rollout::Device> ReadDevice(JsonView edge_node) {
  const auto key = PublicKey::FromText(edge_node["spec"]["publicKey"].String());
  if (!key) return key.error().In("spec.publicKey");
  const JsonView metadata = edge_node["metadata"];
  return rollout::Device{metadata["name"].String(), *key, metadata["labels"].StringMembers()};
}

rollout::DeviceStatus ReadDeviceStatus(JsonView edge_node) {
  const JsonView status = edge_node["status"];
  return {.online = status["online"].Bool(),
          .since = status["since"].String(),
          .version = status["version"].String(),
          .architecture = status["architecture"].String(),
          .signing_key = status["signingKey"].String(),
          .certificate_expiry = status["certificateExpiry"].String(),
          .shared_join_file = status["sharedJoinFile"].Bool(),
          .capabilities = status["capabilities"].Strings()};
}

Json DeviceStatusPatch(const rollout::DeviceStatus& status) {
  // Null removes a field.
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return Json::Object(
      {{"status",
        Json::Object({{"online", status.online},
                      {"since", or_null(status.since)},
                      {"version", or_null(status.version)},
                      {"architecture", or_null(status.architecture)},
                      {"capabilities", status.capabilities.empty() ? Json() : Json(status.capabilities)},
                      {"signingKey", or_null(status.signing_key)},
                      {"certificateExpiry", or_null(status.certificate_expiry)},
                      {"sharedJoinFile", status.shared_join_file ? Json(true) : Json()}})}});
}

}  // namespace edgejobs::jobs
