#include "broker-bridge/api/edge_node.h"

namespace edgejobs::api {

Result<EdgeNode> ReadEdgeNode(JsonView edge_node) {
  const auto key = PublicKey::FromText(edge_node["spec"]["publicKey"].String());
  if (!key) return key.error().In("spec.publicKey");
  const JsonView metadata = edge_node["metadata"];
  return EdgeNode{metadata["name"].String(), *key, metadata["labels"].StringMembers()};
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
          .capabilities = status["capabilities"].Strings()};
}

Json EdgeNodeStatusPatch(const EdgeNodeStatus& status) {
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

}  // namespace edgejobs::api
