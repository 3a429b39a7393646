#include "broker-bridge/core/nodes/inventory_tracker.h"

#include <algorithm>

namespace edgejobs::core {
namespace {

// A node does not answer during a change, and a long list takes a thin line seconds.
constexpr Backoff kInquiryBackoff{10s, 5min};
// So that replayed presences cannot keep a node answering.
constexpr Duration kInquiryGapMin = 1s;
constexpr Duration kProofLifetime = 1min;
// A device can invent them.
constexpr size_t kUnknownJobsMax = 100'000;

}  // namespace

void InventoryTracker::OnEdgeNode(api::EdgeNodeSnapshot& snapshot) {
  Shared<api::NodeInventory>& stored = snapshot.inventory;
  if (!stored) return;
  api::NodeInventory shared = *stored;
  shared.content = pool_.Share(shared.content);
  // A job may have been deleted since its change was stored.
  if (const std::string& change = shared.content->last_change;
      !change.empty() && jobs_.size() < kUnknownJobsMax)
    jobs_.try_emplace(change, shared.unknown_change_at);
  stored = pool_.Share(std::move(shared));
}

void InventoryTracker::OnJob(const protocol::JobRef& job) {
  if (InfoOf(job.kind).changes_target) jobs_[protocol::JobTag(job.uid)] = {};
}

void InventoryTracker::Forget(const std::string& node) {
  if (inquiries_.erase(node) == 0) return;
  ask_at_.Clear(node);
  ++changes_;
}

const api::NodeInventory* InventoryTracker::Stored(const std::string& node) const {
  return statuses_.LatestInventory(node).Get();
}

const protocol::Inventory* InventoryTracker::Find(const std::string& node) const {
  const api::NodeInventory* stored = Stored(node);
  return stored == nullptr ? nullptr : stored->content.Get();
}

std::string_view InventoryTracker::TargetOn(const std::string& node, const std::string& target) const {
  const bool is_default = target.empty() && context_.node_cache.Find(node) != nullptr;
  const protocol::Inventory* inventory = is_default ? Find(node) : nullptr;
  const protocol::TargetState* found = inventory == nullptr ? nullptr : inventory->FindTarget(target);
  return found == nullptr ? target : found->name;
}

bool InventoryTracker::Knows(const std::string& node, const std::string& hash) const {
  const protocol::Inventory* known = Find(node);
  return known == nullptr ? hash.empty() : known->hash == hash;
}

bool InventoryTracker::IsUnheard(const std::string& node) const {
  return statuses_.Latest(node).online && !presence_.IsOnline(node);
}

bool InventoryTracker::IsInDoubt(const std::string& node) const {
  const auto found = inquiries_.find(node);
  return found != inquiries_.end() && found->second.in_doubt;
}

bool InventoryTracker::IsProven(const std::string& node) const {
  const auto found = inquiries_.find(node);
  return found != inquiries_.end() && found->second.nonce.empty() &&
         context_.now.instant < found->second.answered_at + kProofLifetime;
}

void InventoryTracker::Ask(const std::string& node) {
  const auto [entry, is_first] = inquiries_.try_emplace(node);
  Inquiry& inquiry = entry->second;
  if (!inquiry.nonce.empty()) return;
  inquiry.nonce = context_.random.Id();
  inquiry.sends = 0;
  const Instant now = context_.now.instant;
  ask_at_.Set(node, is_first ? now : std::max(now, inquiry.answered_at + kInquiryGapMin));
}

void InventoryTracker::Doubt(const std::string& node) {
  Ask(node);
  if (!std::exchange(inquiries_.at(node).in_doubt, true)) ++changes_;
}

void InventoryTracker::OnPresence(const std::string& node, bool is_fresh) {
  const protocol::Presence* presence = presence_.OfOnline(node);
  if (presence == nullptr) return;
  const std::string& hash = presence->inventory_hash;
  if (hash.empty() && is_fresh && Stored(node) != nullptr) Store(node, {});
  if (!Knows(node, hash)) return Doubt(node);
  const auto inquiry = inquiries_.find(node);
  if (inquiry == inquiries_.end()) return;
  if (hash.empty()) return Forget(node);
  if (inquiry->second.nonce.empty() && !IsProven(node)) inquiries_.erase(inquiry);
}

void InventoryTracker::OnFinalResult(const std::string& node, const protocol::InventoryNews& news,
                                     bool ends_run) {
  if (ends_run) {
    // An answer that is on its way may be from before the run.
    Forget(node);
    if (news.inventory) Take(node, news.inventory);
  }
  if ((ends_run || !news.hash.empty()) && !Knows(node, news.hash)) Doubt(node);
}

bool InventoryTracker::OnReport(const std::string& node, const protocol::InventoryReport& report) {
  const auto found = inquiries_.find(node);
  if (found == inquiries_.end() || found->second.nonce != report.nonce) return false;
  found->second = {.answered_at = context_.now.instant};
  ask_at_.Clear(node);
  ++changes_;
  const auto& [hash, inventory] = report.inventory;
  if (inventory) Take(node, inventory);
  if (hash.empty()) Store(node, {});
  if (!Knows(node, hash)) Doubt(node);
  return true;
}

void InventoryTracker::Take(const std::string& node, const Shared<protocol::Inventory>& inventory) {
  const api::NodeInventory* before = Stored(node);
  api::NodeInventory after{.content = pool_.Share(inventory)};
  if (before != nullptr) after.matched = before->matched;
  for (const protocol::TargetState& target : inventory->targets) {
    const protocol::TargetState* earlier =
        before == nullptr ? nullptr : before->content->FindTarget(target.name);
    const bool is_same =
        earlier != nullptr && earlier->version == target.version && earlier->healthy == target.healthy;
    after.since.push_back(is_same ? before->since.at(earlier - before->content->targets.data())
                                  : ToTheSecond(context_.now.wall));
  }
  // Without an earlier inventory, the change may be from another cluster, or from before a dump.
  if (before != nullptr) {
    const bool is_same = before->content->last_change == inventory->last_change;
    after.unknown_change_at = is_same ? before->unknown_change_at : UnknownSince(inventory->last_change);
  }
  Store(node, pool_.Share(std::move(after)));
}

void InventoryTracker::Store(const std::string& node, Shared<api::NodeInventory> inventory) {
  statuses_.SetInventory(node, std::move(inventory));
  ++changes_;
}

bool InventoryTracker::HasMatched(const std::string& node, const std::string& revision_id) const {
  const api::NodeInventory* stored = Stored(node);
  return stored != nullptr && std::ranges::count(stored->matched, revision_id) > 0;
}

void InventoryTracker::NoteMatch(const std::string& node, const std::string& revision_id,
                                 const std::function<bool(const std::string&)>& is_current) {
  if (Stored(node) == nullptr || HasMatched(node, revision_id)) return;
  api::NodeInventory noted = *Stored(node);
  std::erase_if(noted.matched, std::not_fn(is_current));
  noted.matched.push_back(revision_id);
  Store(node, pool_.Share(std::move(noted)));
}

WallTime InventoryTracker::UnknownSince(const std::string& change) {
  if (change.empty()) return {};
  if (const auto known = jobs_.find(change); known != jobs_.end()) return known->second;
  const WallTime now = ToTheSecond(context_.now.wall);
  if (jobs_.size() < kUnknownJobsMax) jobs_.emplace(change, now);
  return now;
}

void InventoryTracker::Advance(const RequestFor& request_for) {
  while (context_.broker_up && context_.outbox.HasSpace()) {
    const auto node = ask_at_.TakeDue(context_.heard_until);
    if (!node) return;
    const protocol::Presence* presence = presence_.OfOnline(*node);
    if (presence == nullptr) {
      Forget(*node);
      continue;
    }
    Inquiry& inquiry = inquiries_.at(*node);
    ask_at_.Set(*node, context_.now.instant + kInquiryBackoff.Wait(inquiry.sends++, context_.random));
    // An agent of 0.1.0 would not answer the request. Its pong proves that it keeps no inventory.
    if (presence->inventory_hash.empty()) {
      presence_.Ping(*node);
      continue;
    }
    auto [request, deliveries] = request_for(*node);
    request.nonce = inquiry.nonce;
    if (const protocol::Inventory* known = Find(*node)) request.known_hash = known->hash;
    deliveries.empty() ? context_.SendTo(*node, std::move(request))
                       : context_.outbox.EnqueueSealed({*node, std::move(request)}, std::move(deliveries));
  }
}

Instant InventoryTracker::NextWake() const {
  return context_.broker_up && context_.outbox.HasSpace() ? ask_at_.Earliest() : kNever;
}

}  // namespace edgejobs::core
