#include "broker-bridge/api/edge_node.h"

#include "common/base/text.h"
#include "common/protocol/diagnosis.h"

namespace edgejobs::api {
namespace {

Json StatusPatch(Json status, std::string_view resource_version) {
  Json patch = Json::Object({{"status", std::move(status)}});
  if (!resource_version.empty()) patch.Set("metadata", Json::Object({{"resourceVersion", resource_version}}));
  return patch;
}

std::shared_ptr<const NodeTimeZone> ReadTimeZone(JsonView field) {
  const std::string name(Trim(field.String()));
  if (name.empty()) return nullptr;
  return std::make_shared<const NodeTimeZone>(NodeTimeZone{name, LoadTimeZone(name).value_or(nullptr)});
}

// A merge patch keeps what it does not name, so it names each field that is missing as null.
Json InventoryPatch(const NodeInventory& inventory, const std::string& key) {
  const Json content = ToJson(*inventory.content);
  const JsonView disk = content["disk"];
  const JsonView system = content["system"];
  Json patch = Json::Object(
      {{"key", key},
       {"targets", WriteTargets(inventory)},
       {"matched", inventory.matched.empty() ? Json() : Json(inventory.matched)},
       {"disk",
        Json::Object({{"imagesPercent", disk["imagesPercent"]}, {"statePercent", disk["statePercent"]}})},
       {"system",
        Json::Object({{"os", system["os"]}, {"kernel", system["kernel"]}, {"runtime", system["runtime"]}})}});
  for (const char* field : {"hash", "images", "imagesOmitted", "probes", "plans", "lastChange"})
    patch.Set(field, content[field]);
  const WallTime unknown_at = inventory.unknown_change_at;
  return patch.Set("unknownChangeTime", unknown_at == WallTime() ? Json() : Json(FormatTime(unknown_at)));
}

}  // namespace

Json WriteEdgeNode(NewNode node) {
  node.labels.insert({{std::string(kEdgeLabel), ""}, {"node-role.kubernetes.io/agent", ""}});
  return Json::Object(
      {{"apiVersion", kEdgeNodeApiVersion},
       {"kind", "EdgeNode"},
       {"metadata", Json::Object({{"name", node.name}, {"labels", node.labels}})
                        .SetIfAny("annotations", node.annotations)},
       {"spec", Json::Object({{"publicKey", node.key.ToText()}}).SetIfAny("timeZone", node.time_zone)}});
}

Result<EdgeNode> ReadEdgeNode(JsonView edge_node) {
  const auto key = PublicKey::FromText(edge_node["spec"]["publicKey"].String());
  if (!key) return key.error().In("spec.publicKey");
  const JsonView metadata = edge_node["metadata"];
  return EdgeNode{metadata["name"].String(), *key, metadata["labels"].StringMembers(),
                  ReadTimeZone(edge_node["spec"]["timeZone"])};
}

Shared<NodeInventory> ReadNodeInventory(JsonView edge_node) {
  const JsonView stored = edge_node["status"]["inventory"];
  const std::string key = stored["key"].String();
  if (key.empty() || !Trim(edge_node["spec"]["publicKey"].String()).starts_with(key)) return {};
  NodeInventory inventory{
      .content = protocol::ReadInventory(stored),
      .matched = stored["matched"].Strings(),
      .unknown_change_at = ParseTime(stored["unknownChangeTime"].String()).value_or(WallTime())};
  for (size_t target = 0; target < inventory.content->targets.size(); ++target)
    inventory.since.push_back(ParseTime(stored["targets"].At(target)["since"].String()).value_or(WallTime()));
  return inventory;
}

EdgeNodeSnapshot ReadEdgeNodeSnapshot(JsonView edge_node) {
  const JsonView metadata = edge_node["metadata"];
  const JsonView diagnosis = edge_node["status"]["diagnosis"];
  std::map<std::string, protocol::Diagnose> log_requests;
  for (const auto& [id, fields] : diagnosis["logRequests"].Members()) {
    if (auto request = protocol::ReadDiagnose(fields); request && request->logs)
      log_requests[id] = *std::move(request);
  }
  return {.name = metadata["name"].String(),
          .resource_version = metadata["resourceVersion"].String(),
          .deleting = metadata["deletionTimestamp"].Exists(),
          .node = ReadEdgeNode(edge_node),
          .status = ReadEdgeNodeStatus(edge_node),
          .inventory = ReadNodeInventory(edge_node),
          .diagnosis_requests =
              diagnosis.Exists() ? std::optional(diagnosis["requests"].StringMembers()) : std::nullopt,
          .log_requests = std::move(log_requests)};
}

Revocation ReadRevocation(JsonView revocation) {
  const auto key = PublicKey::FromText(revocation["spec"]["publicKey"].String());
  return {revocation["metadata"]["name"].String(), revocation["spec"]["node"].String(),
          key ? key->ToText() : "", revocation["spec"]["observer"].String()};
}

EdgeNodeStatus ReadEdgeNodeStatus(JsonView edge_node) {
  const JsonView status = edge_node["status"];
  const std::vector<std::string> capabilities = status["capabilities"].Strings();
  return {.online = status["online"].Bool(),
          .revoked = status["revoked"].Bool(),
          .shared_join_file = status["sharedJoinFile"].Bool(),
          .since = ParseTime(status["since"].String()),
          .version = status["version"].String(),
          .architecture = status["architecture"].String(),
          .signing_key = status["signingKey"].String(),
          .certificate_expiry = ParseTime(status["certificateExpiry"].String()),
          .capabilities = capabilities.empty() ? Shared<std::vector<std::string>>() : capabilities,
          .dropped_messages = status["droppedMessages"].Integer(),
          .last_drop_time = ParseTime(status["lastDropTime"].String()),
          .authority = status["authority"].String()};
}

Json EdgeNodeStatusPatch(const EdgeNodeStatus& status, std::string_view resource_version) {
  // Null removes a field.
  const auto or_null = [](const auto& value) { return value.empty() ? Json() : Json(value); };
  const auto true_or_null = [](bool value) { return value ? Json(true) : Json(); };
  Json fields =
      Json::Object({{"online", status.online},
                    {"since", or_null(FormatTimeIfAny(status.since))},
                    {"version", or_null(status.version)},
                    {"architecture", or_null(status.architecture)},
                    {"capabilities", status.capabilities ? Json(*status.capabilities) : Json()},
                    {"signingKey", or_null(status.signing_key)},
                    {"certificateExpiry", or_null(FormatTimeIfAny(status.certificate_expiry))},
                    {"authority", or_null(status.authority)},
                    {"sharedJoinFile", true_or_null(status.shared_join_file)},
                    {"droppedMessages", status.dropped_messages != 0 ? status.dropped_messages : Json()},
                    {"lastDropTime", or_null(FormatTimeIfAny(status.last_drop_time))}});
  if (!resource_version.empty()) fields.Set("revoked", true_or_null(status.revoked));
  return StatusPatch(std::move(fields), resource_version);
}

Json WriteTargets(const NodeInventory& inventory) {
  Json targets = Json::Array();
  for (size_t target = 0; target < inventory.since.size(); ++target) {
    targets.Add(WriteTargetState(inventory.content->targets.at(target))
                    .Set("since", FormatTime(inventory.since[target])));
  }
  return targets;
}

void AddInventory(const Shared<NodeInventory>& inventory, const std::string& key, Json& patch) {
  patch.Set("status",
            Json(patch["status"]).Set("inventory", inventory ? InventoryPatch(*inventory, key) : Json()));
}

Json DiagnosisPatch(const Json& diagnosis, std::string_view resource_version) {
  return StatusPatch(Json::Object({{"diagnosis", diagnosis}}), resource_version);
}

}  // namespace edgejobs::api
