#include "broker-bridge/core/nodes/edge_node_status_writer.h"

#include <algorithm>
#include <utility>

namespace edgejobs::core {
namespace {

constexpr size_t kPresenceWritesInFlightMax = 4;
constexpr size_t kFencedWritesInFlightMax = 4;
constexpr Duration kFencedRetryAfter = 5s;
// A fast rollout changes more inventories in a second than this. Writing them meanwhile would slow it down.
constexpr size_t kInventoriesPerSecondMax = 50;
constexpr Duration kBurstQuietTime = 2s;
constexpr size_t kSharedCapabilityListsMax = 32;

}  // namespace

std::shared_ptr<const EdgeNodeStatus> EdgeNodeStatusWriter::Share(const Entry& entry, EdgeNodeStatus status) {
  for (const auto& own : {entry.stored, entry.presence}) {
    if (own && *own == status) return own;
  }
  return std::make_shared<const EdgeNodeStatus>(std::move(status));
}

Shared<std::vector<std::string>> EdgeNodeStatusWriter::ShareCapabilities(
    const std::vector<std::string>& capabilities) {
  if (capabilities.empty()) return {};
  if (const auto known = capabilities_.find(capabilities); known != capabilities_.end()) return known->second;
  // Devices choose them.
  if (capabilities_.size() == kSharedCapabilityListsMax) capabilities_.clear();
  return capabilities_[capabilities] = capabilities;
}

void EdgeNodeStatusWriter::OnEdgeNode(const api::EdgeNodeSnapshot& snapshot) {
  Entry& entry = entries_[snapshot.name];
  if (std::exchange(entry.resource_version, snapshot.resource_version) != snapshot.resource_version) {
    entry.fence_spent = false;
    diagnoses_.erase(snapshot.name);
  }
  EdgeNodeStatus status = snapshot.status;
  if (status.capabilities) status.capabilities = ShareCapabilities(*status.capabilities);
  entry.stored = Share(entry, std::move(status));
  entry.stored_inventory = snapshot.inventory == entry.inventory ? entry.inventory : snapshot.inventory;
  Enqueue(snapshot.name, entry);
}

void EdgeNodeStatusWriter::OnEdgeNodeDeleted(const std::string& node) {
  entries_.erase(node);
  diagnoses_.erase(node);
  revocation_queue_.erase(node);
  presence_queue_.erase(node);
  inventory_queue_.erase(node);
}

const EdgeNodeStatus& EdgeNodeStatusWriter::Latest(const std::string& node) const {
  const Entry& entry = entries_.at(node);
  return entry.presence ? *entry.presence : *entry.stored;
}

void EdgeNodeStatusWriter::SetPresence(const std::string& node, EdgeNodeStatus status) {
  Entry& entry = entries_.at(node);
  status.revoked = false;
  if (!entry.presence) entry.inventory = entry.stored_inventory;
  entry.presence = Share(entry, std::move(status));
  Enqueue(node, entry);
}

const Shared<api::NodeInventory>& EdgeNodeStatusWriter::LatestInventory(const std::string& node) const {
  const Entry& entry = entries_.at(node);
  return entry.presence ? entry.inventory : entry.stored_inventory;
}

void EdgeNodeStatusWriter::SetInventory(const std::string& node, Shared<api::NodeInventory> inventory) {
  Entry& entry = entries_.at(node);
  if (!entry.presence) SetPresence(node, *entry.stored);
  entry.inventory = std::move(inventory);
  Enqueue(node, entry);
}

void EdgeNodeStatusWriter::ForgetPresence(const std::string& node) { entries_.at(node).presence.reset(); }

void EdgeNodeStatusWriter::AddDrops(const std::string& node, int64_t count) {
  EdgeNodeStatus status = Latest(node);
  status.dropped_messages = std::clamp<int64_t>(status.dropped_messages, 0, INT64_MAX - count) + count;
  status.last_drop_time = ToTheSecond(context_.now.wall);
  SetPresence(node, std::move(status));
}

void EdgeNodeStatusWriter::SetRevoked(const std::string& node, std::optional<bool> revoked) {
  Entry& entry = entries_.at(node);
  entry.revoked = revoked;
  Enqueue(node, entry);
}

void EdgeNodeStatusWriter::SetDiagnosis(const std::string& node, Json diagnosis) {
  diagnoses_[node] = std::move(diagnosis);
}

bool EdgeNodeStatusWriter::RevocationDiffers(const Entry& entry) {
  return entry.revoked &&
         (*entry.revoked != entry.stored->revoked || (*entry.revoked && entry.stored->online));
}

bool EdgeNodeStatusWriter::PresenceDiffers(const Entry& entry) {
  return entry.presence && !entry.stored->revoked &&
         (entry.presence != entry.stored || entry.inventory != entry.stored_inventory);
}

EdgeNodeStatus EdgeNodeStatusWriter::Wanted(const Entry& entry) const {
  EdgeNodeStatus status = entry.presence ? *entry.presence : *entry.stored;
  status.revoked = entry.revoked.value_or(entry.stored->revoked);
  if (status.revoked && std::exchange(status.online, false)) status.since = ToTheSecond(context_.now.wall);
  return status;
}

// A node that cannot be written when its turn comes is queued again by what it waits for: an answer, or the
// watch.
void EdgeNodeStatusWriter::Enqueue(const std::string& node, const Entry& entry) {
  if (RevocationDiffers(entry)) revocation_queue_.insert(node);
  if (!PresenceDiffers(entry)) return;
  if (entry.presence == entry.stored) return EnqueueInventory(node);
  presence_queue_.insert(node);
}

void EdgeNodeStatusWriter::EnqueueInventory(const std::string& node) {
  const Instant now = context_.now.instant;
  if (!inventory_queue_.insert(node).second) return;
  if (now >= second_began_ + 1s) {
    second_began_ = now;
    queued_this_second_ = 0;
  }
  if (++queued_this_second_ > kInventoriesPerSecondMax) burst_ends_at_ = now + kBurstQuietTime;
}

size_t EdgeNodeStatusWriter::CountInFlight(bool fenced) const {
  return static_cast<size_t>(
      std::ranges::count(in_flight_, fenced, [](const auto& entry) { return entry.second.fenced; }));
}

bool EdgeNodeStatusWriter::HasRoomForFenced() const {
  return CountInFlight(/*fenced=*/true) < kFencedWritesInFlightMax &&
         context_.now.instant >= fenced_retry_at_;
}

void EdgeNodeStatusWriter::WriteRevocations() {
  while (!revocation_queue_.empty() && HasRoomForFenced()) {
    const std::string node = revocation_queue_.extract(revocation_queue_.begin()).value();
    const Entry& entry = entries_.at(node);
    if (in_flight_.contains(node) || entry.fence_spent || !RevocationDiffers(entry)) continue;
    Start(node, {entry.resource_version, /*fenced=*/true},
          api::EdgeNodeStatusPatch(Wanted(entry), entry.resource_version));
  }
}

void EdgeNodeStatusWriter::WriteDiagnoses() {
  for (const auto& [node, diagnosis] : diagnoses_) {
    const Entry& entry = entries_.at(node);
    if (!HasRoomForFenced() || in_flight_.contains(node) || entry.fence_spent) continue;
    Start(node, {entry.resource_version, /*fenced=*/true},
          api::DiagnosisPatch(diagnosis, entry.resource_version));
  }
}

void EdgeNodeStatusWriter::WritePresence() {
  if (context_.now.instant < presence_retry_at_) return;
  WriteFrom(presence_queue_);
  if (context_.now.instant >= burst_ends_at_) WriteFrom(inventory_queue_);
}

void EdgeNodeStatusWriter::WriteFrom(std::set<std::string>& queue) {
  while (!queue.empty() && CountInFlight(/*fenced=*/false) < kPresenceWritesInFlightMax) {
    const std::string node = queue.extract(queue.begin()).value();
    const Entry& entry = entries_.at(node);
    if (in_flight_.contains(node) || !PresenceDiffers(entry)) continue;
    Json patch = api::EdgeNodeStatusPatch(*entry.presence);
    // The inventory of an earlier device reads as none, and must go too.
    if (!entry.inventory || entry.inventory != entry.stored_inventory)
      AddInventory(entry.inventory, KeyTag(*context_.node_cache.Find(node)), patch);
    Start(node, {entry.resource_version, /*fenced=*/false, *entry.stored, *entry.presence, entry.inventory},
          std::move(patch));
  }
}

void EdgeNodeStatusWriter::Start(const std::string& node, Request request, Json patch) {
  in_flight_.emplace(node, std::move(request));
  context_.Emit(PatchEdgeNode{node, std::move(patch)});
}

void EdgeNodeStatusWriter::OnPatched(const std::string& node, const Result<>& patched) {
  Request request = std::move(in_flight_.extract(node).mapped());
  const auto found = entries_.find(node);
  Entry* entry = found == entries_.end() ? nullptr : &found->second;
  // What the watch has shown since the request began may be newer than our write.
  const bool watch_is_behind = entry != nullptr && entry->resource_version == request.resource_version;
  if (request.fenced) {
    if (!patched && !IsOvertaken(patched.error())) {
      fenced_retry_at_ = context_.now.instant + kFencedRetryAfter;
    } else if (watch_is_behind) {
      entry->fence_spent = true;
    }
  } else if (patched) {
    presence_failures_ = 0;
    LogChanges(node, request.before, request.after);
    if (watch_is_behind) {
      entry->stored = Share(*entry, std::move(request.after));
      entry->stored_inventory = std::move(request.inventory);
    }
  } else {
    presence_retry_at_ = context_.now.instant + kApiBackoff.Wait(presence_failures_++, context_.random);
  }
  if (entry != nullptr) Enqueue(node, *entry);
}

void EdgeNodeStatusWriter::LogChanges(const std::string& node, const EdgeNodeStatus& before,
                                      const EdgeNodeStatus& after) {
  if (after.online != before.online)
    context_.Info(fmt::format("node {} is {}", node, after.online ? "online" : "offline"));
  if (after.signing_key != before.signing_key && !before.signing_key.empty())
    context_.Info(fmt::format("node {} trusts the signing key {}", node, after.signing_key));
  if (after.shared_join_file == before.shared_join_file) return;
  if (!after.shared_join_file)
    return context_.Info(fmt::format("the join file of node {} is no longer shared", node));
  context_.Warn(
      fmt::format("two devices share the join file of node {}, so either may run its jobs; enroll each "
                  "device under its own name",
                  node));
}

// Any other write waits for an answer or for the watch, and either wakes the engine.
Instant EdgeNodeStatusWriter::NextWake() const {
  const auto if_ahead = [this](Instant time) { return time > context_.now.instant ? time : kNever; };
  return std::min({if_ahead(fenced_retry_at_), if_ahead(presence_retry_at_), if_ahead(burst_ends_at_)});
}

NodeCounts EdgeNodeStatusWriter::Count() const {
  std::vector<CountedNode> enrolled;
  for (const auto& [node, entry] : entries_) {
    if (!entry.revoked.value_or(true))
      enrolled.push_back(
          {entry.stored.get(), entry.stored_inventory ? entry.stored_inventory->content.Get() : nullptr});
  }
  return CountStatuses(enrolled, context_.now.wall);
}

}  // namespace edgejobs::core
