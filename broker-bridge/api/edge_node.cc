#include "broker-bridge/api/edge_node.h"

namespace edgejobs::api {
namespace {

Json StatusPatch(Json status, std::string_view resource_version) {
  Json patch = Json::Object({{"status", std::move(status)}});
  if (!resource_version.empty()) patch.Set("metadata", Json::Object({{"resourceVersion", resource_version}}));
  return patch;
}

}  // namespace

Result<EdgeNode> ReadEdgeNode(JsonView edge_node) {
  const auto key = PublicKey::FromText(edge_node["spec"]["publicKey"].String());
  if (!key) return key.error().In("spec.publicKey");
  const JsonView metadata = edge_node["metadata"];
  return EdgeNode{metadata["name"].String(), *key, metadata["labels"].StringMembers()};
}

EdgeNodeSnapshot ReadEdgeNodeSnapshot(JsonView edge_node) {
  const JsonView metadata = edge_node["metadata"];
  const JsonView diagnosis = edge_node["status"]["diagnosis"];
  return {.name = metadata["name"].String(),
          .resource_version = metadata["resourceVersion"].String(),
          .deleting = metadata["deletionTimestamp"].Exists(),
          .node = ReadEdgeNode(edge_node),
          .status = ReadEdgeNodeStatus(edge_node),
          .diagnosis_requests =
              diagnosis.Exists() ? std::optional(diagnosis["requests"].StringMembers()) : std::nullopt};
}

Revocation ReadRevocation(JsonView revocation) {
  const auto key = PublicKey::FromText(revocation["spec"]["publicKey"].String());
  return {revocation["metadata"]["name"].String(), revocation["spec"]["node"].String(),
          key ? key->ToText() : ""};
}

EdgeNodeStatus ReadEdgeNodeStatus(JsonView edge_node) {
  const JsonView status = edge_node["status"];
  return {.online = status["online"].Bool(),
          .since = status["since"].String(),
          .version = status["version"].String(),
          .architecture = status["architecture"].String(),
          .signing_key = status["signingKey"].String(),
          .certificate_expiry = status["certificateExpiry"].String(),
          .shared_join_file = status["sharedJoinFile"].Bool(),
          .capabilities = status["capabilities"].Strings(),
          .revoked = status["revoked"].Bool(),
          .dropped_messages = status["droppedMessages"].Integer(),
          .last_drop_time = status["lastDropTime"].String()};
}

Json EdgeNodeStatusPatch(const EdgeNodeStatus& status, std::string_view resource_version) {
  // Null removes a field.
  const auto or_null = [](const auto& value) { return value.empty() ? Json() : Json(value); };
  const auto true_or_null = [](bool value) { return value ? Json(true) : Json(); };
  Json fields =
      Json::Object({{"online", status.online},
                    {"since", or_null(status.since)},
                    {"version", or_null(status.version)},
                    {"architecture", or_null(status.architecture)},
                    {"capabilities", or_null(status.capabilities)},
                    {"signingKey", or_null(status.signing_key)},
                    {"certificateExpiry", or_null(status.certificate_expiry)},
                    {"sharedJoinFile", true_or_null(status.shared_join_file)},
                    {"droppedMessages", status.dropped_messages != 0 ? status.dropped_messages : Json()},
                    {"lastDropTime", or_null(status.last_drop_time)}});
  if (!resource_version.empty()) fields.Set("revoked", true_or_null(status.revoked));
  return StatusPatch(std::move(fields), resource_version);
}

Json DiagnosisPatch(const Json& diagnosis, std::string_view resource_version) {
  return StatusPatch(Json::Object({{"diagnosis", diagnosis}}), resource_version);
}

}  // namespace edgejobs::api
