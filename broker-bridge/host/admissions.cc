#include "broker-bridge/host/admissions.h"

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/clock.h"
#include "common/base/log.h"

namespace edgejobs::bridge {
namespace {

constexpr Duration kAdmissionRetryAfter = 5s;

}  // namespace

Admissions::Admissions(kube::Client& client, EngineHandle& engine, metrics::MetricsCollector& collector)
    : client_(client),
      engine_(engine),
      collector_(collector),
      retry_(client.Loop(), [this] { WriteNext(); }),
      review_(client.Loop(), [this] { Review(); }) {}

void Admissions::OnEdgeNode(JsonView edge_node) {
  const JsonView metadata = edge_node["metadata"];
  const std::string name = metadata["name"].String();
  auto device = api::ReadEdgeNode(edge_node);
  if (!device) log::Warning("EdgeNode {} does not count as enrolled: {}", name, device.error().message);
  // Another controller's finalizer must not delay a deletion.
  if (!device || metadata["deletionTimestamp"].Exists()) {
    nodes_.erase(name);
    return Remove(name);
  }
  Node& node = nodes_[name];
  node.key = device->key.ToText();
  node.resource_version = metadata["resourceVersion"].String();
  node.shows_revoked = edge_node["status"]["revoked"].Bool();
  node.shows_online = edge_node["status"]["online"].Bool();
  if (revoked_keys_.contains(node.key)) {
    Refuse(name, node);
  } else {
    node.refused = false;
    const api::EdgeNodeStatus status = api::ReadEdgeNodeStatus(edge_node);
    collector_.OnDevice(name, status);
    engine_.Tell().OnDevice(ReadClocks(), *std::move(device), status);
  }
  if (NeedsWrite(node)) unwritten_.insert(name);
  WriteNext();
}

void Admissions::OnEdgeNodeDeleted(const std::string& name) {
  log::Info("node {} is revoked: its EdgeNode was deleted", name);
  nodes_.erase(name);
  Remove(name);
}

void Admissions::OnRevocation(JsonView revocation) {
  const std::string name = revocation["metadata"]["name"].String();
  const auto parsed = PublicKey::FromText(revocation["spec"]["publicKey"].String());
  const std::string key = parsed ? parsed->ToText() : "";
  if (const auto known = keys_by_revocation_.find(name); known != keys_by_revocation_.end()) {
    if (known->second == key) return;
    OnRevocationDeleted(name);
  }
  // An observer's has no key, and is for the broker alone.
  if (key.empty()) return;
  engine_.Tell().OnRevoked(revocation["spec"]["node"].String());
  keys_by_revocation_[name] = key;
  revoked_keys_.insert(key);
  review_.SetAt(Instant());
}

// The write's reply brings the whole EdgeNode, which the engine needs to take the device back.
void Admissions::OnRevocationDeleted(const std::string& name) {
  const auto revocation = keys_by_revocation_.extract(name);
  if (!revocation) return;
  revoked_keys_.extract(revocation.mapped());
  review_.SetAt(Instant());
}

void Admissions::OnCurrent(bool current) {
  current_ = current;
  review_.IsSet() ? Review() : WriteNext();
}

// Once for all the Revocations that came together, since it looks at every node.
void Admissions::Review() {
  review_.Cancel();
  for (auto& [name, node] : nodes_) {
    if (revoked_keys_.contains(node.key)) Refuse(name, node);
    if (NeedsWrite(node)) unwritten_.insert(name);
  }
  WriteNext();
}

void Admissions::Remove(const std::string& name) {
  collector_.OnDeviceDeleted(name);
  engine_.Tell().OnDeviceDeleted(ReadClocks(), name);
}

void Admissions::Refuse(const std::string& name, Node& node) {
  if (std::exchange(node.refused, true)) return;
  log::Warning(
      "node {0} is refused: its key is revoked; `kubectl edgejobs enroll --replace {0}` gives it a new one",
      name);
  engine_.Tell().OnRevoked(name);
  Remove(name);
}

bool Admissions::NeedsWrite(const Node& node) const {
  if (revoked_keys_.contains(node.key)) return !node.shows_revoked || node.shows_online;
  return node.shows_revoked || node.refused;
}

void Admissions::WriteNext() {
  while (current_ && !writing_ && !retry_.IsSet() && !unwritten_.empty()) {
    const std::string name = unwritten_.extract(unwritten_.begin()).value();
    const auto found = nodes_.find(name);
    if (found == nodes_.end() || !NeedsWrite(found->second)) continue;
    const Node& node = found->second;
    Json status = Json::Object({{"revoked", Json()}});
    if (revoked_keys_.contains(node.key)) {
      status.Set("revoked", true).Set("online", false);
      if (node.shows_online) status.Set("since", FormatTime(ReadClocks().wall));
    }
    const Json patch = Json::Object(
        {{"metadata", Json::Object({{"resourceVersion", node.resource_version}})}, {"status", status}});
    writing_ = true;
    client_.Send(kube::MergePatch(kube::EdgeNodes(), name, patch).Subresource("status").Strict(),
                 std::bind_front(&Admissions::OnWritten, this, name, node.resource_version));
  }
}

void Admissions::OnWritten(const std::string& name, const std::string& resource_version,
                           const Result<Json>& edge_node) {
  writing_ = false;
  if (edge_node) {
    const auto found = nodes_.find(name);
    if (found != nodes_.end() && found->second.resource_version == resource_version) OnEdgeNode(*edge_node);
  } else if (const Error& error = edge_node.error();
             error.kind != ErrorKind::kConflict && error.kind != ErrorKind::kNotFound) {
    // After those two the watch brings news of the node.
    log::Warning("cannot show on EdgeNode {} whether it is revoked: {}", name, error.message);
    unwritten_.insert(name);
    retry_.SetAfter(kAdmissionRetryAfter);
  }
  WriteNext();
}

}  // namespace edgejobs::bridge
