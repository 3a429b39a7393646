#include "broker-bridge/core/nodes/edge_node_status_writer.h"

#include <algorithm>
#include <utility>

namespace edgejobs::core {
namespace {

constexpr size_t kEdgeNodeWritesInFlightMax = 8;
// The rest is kept for fenced writes.
constexpr size_t kPresenceWritesInFlightMax = 4;
constexpr Duration kFencedRetryAfter = 5s;

}  // namespace

void EdgeNodeStatusWriter::OnEdgeNode(const api::EdgeNodeSnapshot& snapshot) {
  Entry& entry = entries_[snapshot.name];
  if (std::exchange(entry.resource_version, snapshot.resource_version) != snapshot.resource_version) {
    entry.fence_spent = false;
    diagnoses_.erase(snapshot.name);
  }
  entry.stored = snapshot.status;
  Enqueue(snapshot.name, entry);
}

void EdgeNodeStatusWriter::OnEdgeNodeDeleted(const std::string& node) {
  entries_.erase(node);
  diagnoses_.erase(node);
  fenced_queue_.Clear(node);
  presence_queue_.erase(node);
}

const EdgeNodeStatus& EdgeNodeStatusWriter::Latest(const std::string& node) const {
  const Entry& entry = entries_.at(node);
  return entry.presence ? *entry.presence : entry.stored;
}

void EdgeNodeStatusWriter::SetPresence(const std::string& node, EdgeNodeStatus status) {
  Entry& entry = entries_.at(node);
  status.revoked = false;
  entry.presence = std::move(status);
  Enqueue(node, entry);
}

void EdgeNodeStatusWriter::ForgetPresence(const std::string& node) { entries_.at(node).presence.reset(); }

void EdgeNodeStatusWriter::SetRevoked(const std::string& node, std::optional<bool> revoked) {
  Entry& entry = entries_.at(node);
  entry.revoked = revoked;
  Enqueue(node, entry);
}

void EdgeNodeStatusWriter::SetDiagnosis(const std::string& node, Json diagnosis) {
  diagnoses_[node] = std::move(diagnosis);
  Enqueue(node, entries_.at(node));
}

bool EdgeNodeStatusWriter::RevocationDiffers(const Entry& entry) {
  return entry.revoked && (*entry.revoked != entry.stored.revoked || (*entry.revoked && entry.stored.online));
}

EdgeNodeStatus EdgeNodeStatusWriter::Wanted(const Entry& entry) const {
  EdgeNodeStatus status = entry.presence.value_or(entry.stored);
  status.revoked = entry.revoked.value_or(entry.stored.revoked);
  if (status.revoked && std::exchange(status.online, false)) status.since = FormatTime(context_.now.wall);
  return status;
}

// A node with a request in flight comes here again with the answer.
void EdgeNodeStatusWriter::Enqueue(const std::string& node, const Entry& entry) {
  if (in_flight_.contains(node)) return;
  if ((RevocationDiffers(entry) || diagnoses_.contains(node)) && !entry.fence_spent &&
      !fenced_queue_.Has(node))
    fenced_queue_.Set(node, context_.now.instant);
  if (entry.presence && !entry.stored.revoked && *entry.presence != entry.stored)
    presence_queue_.insert(node);
}

void EdgeNodeStatusWriter::Advance(bool jobs_are_writing) {
  while (in_flight_.size() < kEdgeNodeWritesInFlightMax) {
    const auto node = fenced_queue_.TakeDue(context_.now.instant);
    if (!node) break;
    if (!in_flight_.contains(*node)) WriteFenced(*node, entries_.at(*node));
  }
  if (jobs_are_writing || context_.now.instant < presence_retry_at_) return;
  while (!presence_queue_.empty() && in_flight_.size() < kPresenceWritesInFlightMax) {
    const std::string node = presence_queue_.extract(presence_queue_.begin()).value();
    if (!in_flight_.contains(node)) WritePresence(node, entries_.at(node));
  }
}

void EdgeNodeStatusWriter::WriteFenced(const std::string& node, Entry& entry) {
  const auto diagnosis = diagnoses_.find(node);
  if (entry.fence_spent || (!RevocationDiffers(entry) && diagnosis == diagnoses_.end())) return;
  Request& request = in_flight_[node] = {.before = entry.stored, .fence = entry.resource_version};
  if (RevocationDiffers(entry)) request.status = Wanted(entry);
  context_.Emit(PatchEdgeNode{node, request.status ? api::EdgeNodeStatusPatch(*request.status, request.fence)
                                                   : api::DiagnosisPatch(diagnosis->second, request.fence)});
}

void EdgeNodeStatusWriter::WritePresence(const std::string& node, const Entry& entry) {
  if (!entry.presence || entry.stored.revoked || *entry.presence == entry.stored) return;
  in_flight_[node] = {entry.presence, entry.stored};
  context_.Emit(PatchEdgeNode{node, api::EdgeNodeStatusPatch(*entry.presence)});
}

void EdgeNodeStatusWriter::OnPatched(const std::string& node, const Result<>& patched) {
  const Request request = std::move(in_flight_.extract(node).mapped());
  const Instant now = context_.now.instant;
  const bool fenced = !request.fence.empty();
  if (!fenced) {
    if (patched) LogChanges(node, request.before, *request.status);
    if (!patched) presence_retry_at_ = now + kApiBackoff.Wait(presence_failures_, context_.random);
    presence_failures_ = patched ? 0 : presence_failures_ + 1;
  }

  const auto found = entries_.find(node);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  if (!fenced) {
    // That patch left `revoked` alone.
    const bool revoked = entry.stored.revoked;
    if (patched) entry.stored = *request.status;
    entry.stored.revoked = revoked;
  } else if (!patched && !IsOvertaken(patched.error())) {
    fenced_queue_.Set(node, now + kFencedRetryAfter);
  } else if (request.fence == entry.resource_version) {
    entry.fence_spent = true;
  }
  Enqueue(node, entry);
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

// A write that is due already waits for another's answer, which wakes the engine.
Instant EdgeNodeStatusWriter::NextWake() const {
  const auto if_ahead = [this](Instant time) { return time > context_.now.instant ? time : kNever; };
  return std::min(if_ahead(fenced_queue_.Earliest()),
                  presence_queue_.empty() ? kNever : if_ahead(presence_retry_at_));
}

NodeCounts EdgeNodeStatusWriter::Count() const {
  NodeCounts counts;
  for (const auto& [node, entry] : entries_) {
    if (entry.revoked.value_or(true)) continue;
    ++counts.enrolled;
    if (entry.stored.online) ++counts.online;
    const std::optional<WallTime> expiry = ParseTime(entry.stored.certificate_expiry);
    if (expiry && *expiry < counts.soonest_certificate_expiry.value_or(WallTime::max()))
      counts.soonest_certificate_expiry = expiry;
  }
  return counts;
}

}  // namespace edgejobs::core
