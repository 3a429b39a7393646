#include "broker-bridge/core/nodes/edge_node_controller.h"

#include <utility>

namespace edgejobs::core {

void EdgeNodeController::OnEdgeNode(api::EdgeNodeSnapshot snapshot) {
  const std::string& name = snapshot.name;
  if (!snapshot.node)
    context_.Warn(
        fmt::format("EdgeNode {} does not count as enrolled: {}", name, snapshot.node.error().message));
  // Another controller's finalizer must not delay a deletion.
  if (!snapshot.node || snapshot.deleting) {
    refused_.erase(name);
    statuses_.SetRevoked(name, std::nullopt);
    return Remove(name);
  }
  IsRevoked(snapshot.node->key) ? Refuse(name, snapshot.node->key) : Admit(*std::move(snapshot.node));
}

void EdgeNodeController::OnEdgeNodeDeleted(const std::string& name) {
  context_.Info(fmt::format("node {} is revoked: its EdgeNode was deleted", name));
  refused_.erase(name);
  Remove(name);
}

void EdgeNodeController::OnRevocation(const api::Revocation& revocation) {
  if (const auto known = revocations_.find(revocation.name); known != revocations_.end()) {
    if (known->second.key == revocation.key) return;
    OnRevocationDeleted(revocation.name);
  }
  revocations_.emplace(revocation.name, revocation);
  if (context_.broker_up && context_.settings.broker_takes_revocations) untold_.push_back(revocation);
  if (revocation.key.empty()) return;
  context_.node_cache.NoteRevoked(revocation.node);
  revoked_keys_.insert(revocation.key);
  revocations_changed_ = true;
}

void EdgeNodeController::OnRevocationDeleted(const std::string& name) {
  const auto revocation = revocations_.extract(name);
  if (!revocation || revocation.mapped().key.empty()) return;
  revoked_keys_.extract(revocation.mapped().key);
  revocations_changed_ = true;
}

void EdgeNodeController::OnBrokerUp() {
  untold_.clear();
  if (!context_.settings.broker_takes_revocations) return;
  for (const auto& [name, revocation] : revocations_) untold_.push_back(revocation);
}

void EdgeNodeController::OnKubernetesNode(const std::string& name, std::optional<Labels> labels) {
  NodeCache& cache = context_.node_cache;
  const Labels before = cache.LabelsOf(name);
  const bool deleted = !labels;
  cache.SetKubernetesNode(name, std::move(labels));
  if (deleted || cache.LabelsOf(name) != before) on_changed_(name, /*connection_changed=*/false);
}

void EdgeNodeController::ApplyRevocations() {
  if (!untold_.empty()) context_.Emit(PublishRevocations{std::exchange(untold_, {})});
  if (!std::exchange(revocations_changed_, false)) return;
  std::map<std::string, PublicKey> to_refuse;
  for (const auto& [name, node] : context_.node_cache.Enrolled()) {
    if (IsRevoked(node.key)) to_refuse.emplace(name, node.key);
  }
  for (const auto& [name, key] : to_refuse) Refuse(name, key);

  // A node whose Revocation is gone is not admitted here, since a lagging watch may hide that its key has
  // been replaced. It is admitted when the watch next shows its EdgeNode. Flipping `status.revoked` brings
  // that about.
  for (const auto& [name, key] : refused_)
    statuses_.SetRevoked(name, IsRevoked(key) || !statuses_.Latest(name).revoked);
}

void EdgeNodeController::Admit(EdgeNode node) {
  const std::string name = node.name;
  const EdgeNode* known = context_.node_cache.Find(name);
  const bool is_new = known == nullptr;
  const bool replaced = !is_new && known->key != node.key;
  const auto zone_of = [](const EdgeNode& each) { return each.time_zone ? each.time_zone->name : ""; };
  const bool relabelled = !is_new && (known->labels != node.labels || zone_of(*known) != zone_of(node));

  refused_.erase(name);
  statuses_.SetRevoked(name, false);
  if (replaced) presence_.Forget(name);
  context_.node_cache.Enroll(std::move(node));
  presence_.Track(name);
  if (is_new || replaced || relabelled) on_changed_(name, replaced);
  // A device may have connected before we knew its key, and then we ignored its presence.
  if ((is_new || replaced) && context_.broker_up) presence_.Ping(name);
}

void EdgeNodeController::Refuse(const std::string& name, const PublicKey& key) {
  statuses_.SetRevoked(name, true);
  if (!refused_.insert_or_assign(name, key).second) return;
  context_.Warn(fmt::format(
      "node {0} is refused: its key is revoked; `kubectl edgejobs enroll --replace {0}` gives it a new one",
      name));
  context_.node_cache.NoteRevoked(name);
  Remove(name);
}

void EdgeNodeController::Remove(const std::string& name) {
  context_.node_cache.Remove(name);
  presence_.Forget(name);
  on_changed_(name, /*connection_changed=*/true);
}

}  // namespace edgejobs::core
