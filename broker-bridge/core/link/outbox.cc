#include "broker-bridge/core/link/outbox.h"

#include <algorithm>
#include <utility>

#include "broker-bridge/api/limits.h"

namespace edgejobs::core {
namespace {

constexpr size_t kQueuedMax = 4096;
// An answer to one node waits behind at most this many messages that are for the whole fleet.
constexpr size_t kQueuedInBulkMax = 64;
// An agent on trial and its doctor may both ask.
constexpr size_t kAnswersPerNodeMax = 2;
constexpr size_t kDismissalsMax = 2 * api::kNodesPerJobMax;

// The host signs a turn's messages without a break, so turns are short. While it is behind with what has
// arrived they are shorter than its batches of that, or answers would queue up for ever longer.
constexpr size_t kTurnMessagesMax = 128;
constexpr size_t kTurnMessagesMaxWhileBehind = 16;
// A message's topic, envelope and names.
constexpr size_t kEnvelopeBytes = 400;

}  // namespace

void Outbox::OnBroker(bool up) {
  broker_up_ = up;
  if (up) return;
  queued_.clear();
  answered_.clear();
}

void Outbox::Enqueue(protocol::Message message, std::shared_ptr<const PrivateKey> signer) {
  if (broker_up_ && queued_.size() - answered_.size() < kQueuedMax)
    queued_.push_back({{std::move(message), std::move(signer)}});
}

void Outbox::EnqueueSealed(protocol::Message message, std::string text) {
  const EdgeNode* recipient = nodes_.Find(message.node);
  if (recipient == nullptr || !broker_up_ || queued_.size() - answered_.size() >= kQueuedMax) return;
  queued_.push_back({{std::move(message),
                      nullptr,
                      {{recipient->key, std::make_shared<const std::string>(std::move(text))}}}});
}

bool Outbox::HasSpace() const { return queued_.size() - answered_.size() < kQueuedInBulkMax; }

void Outbox::Answer(protocol::Message message) {
  if (!broker_up_ || answered_.size() >= kQueuedMax || answered_.count(message.node) >= kAnswersPerNodeMax)
    return;
  answered_.insert(message.node);
  queued_.push_back({{std::move(message)}, /*is_answer=*/true});
}

void Outbox::Dismiss(const std::string& node, const protocol::RunRef& run, bool close) {
  if (dismissal_count_ >= kDismissalsMax) return;
  const auto [entry, added] = dismissals_[run].try_emplace(node, close);
  entry->second = entry->second || close;
  if (added) ++dismissal_count_;
}

void Outbox::BeginTurn(const Credit& credit) {
  credit_ = broker_up_ ? credit : Credit();
  turn_left_ = credit.has_backlog ? kTurnMessagesMaxWhileBehind : kTurnMessagesMax;
  left_ = published_ - std::min<Ticket>(published_, credit.unacknowledged);
}

void Outbox::Offer(Lane lane, bool can_wait) {
  (can_wait ? unhurried_ : urgent_).offered.push_back(std::move(lane));
}

void Outbox::EndTurn(const IsWanted& is_wanted) {
  if (!dismissals_.empty()) Offer(std::bind_front(&Outbox::PublishDismissal, this));
  if (!queued_.empty())
    urgent_.offered.insert(urgent_.offered.begin(), std::bind_front(&Outbox::PublishQueued, this));
  Serve(urgent_, is_wanted);
  Serve(unhurried_, is_wanted);
  wants_turn_ = turn_left_ == 0 && HasCredit();
}

void Outbox::Serve(Lanes& lanes, const IsWanted& is_wanted) {
  std::vector<Lane> offered = std::exchange(lanes.offered, {});
  while (HasCredit() && turn_left_ > 0) {
    // Right behind its dismissal, or a node that reconnects in between would get the task again.
    if (const auto dismissed = std::exchange(dismissed_, std::nullopt)) {
      const auto& [node, job] = *dismissed;
      if (!is_wanted(node, job)) Clear(topics_.OfTask(node, job.kind, job.name));
    } else if (offered.empty()) {
      lanes.next = 0;
      return;
    } else if (lanes.next %= offered.size(); offered[lanes.next]()) {
      ++lanes.next;
    } else {
      offered.erase(offered.begin() + static_cast<ptrdiff_t>(lanes.next));
    }
  }
}

bool Outbox::PublishQueued() {
  if (queued_.empty()) return false;
  auto& [send, is_answer] = queued_.front();
  if (is_answer) answered_.erase(answered_.find(send.message.node));
  if (!send.signer) send.signer = signer_;
  // It may have been revoked while this waited. A device with a token is no node yet.
  if (nodes_.Find(send.message.node) != nullptr ||
      std::holds_alternative<protocol::Enrollment>(send.message.body))
    Emit(std::move(send), kEnvelopeBytes);
  queued_.pop_front();
  return true;
}

bool Outbox::PublishDismissal() {
  if (dismissals_.empty()) return false;
  auto next = dismissals_.upper_bound(last_dismissed_run_);
  if (next == dismissals_.end()) next = dismissals_.begin();
  const protocol::RunRef& run = last_dismissed_run_ = next->first;
  const auto first = next->second.extract(next->second.begin());
  if (next->second.empty()) dismissals_.erase(next);
  --dismissal_count_;
  Publish({first.key(), first.mapped() ? protocol::Body(protocol::Close{run}) : protocol::Cancel{run}});
  return true;
}

Outbox::Ticket Outbox::Publish(protocol::Message message, size_t bytes, std::string delivery) {
  std::optional<Send::Sealing> sealing;
  if (const auto* task = std::get_if<protocol::Task>(&message.body)) {
    auto credentials = delivery.empty() ? secrets_.CredentialsOf(JobOfRun(task->run))
                                        : std::make_shared<const std::string>(std::move(delivery));
    if (credentials && !credentials->empty()) {
      const EdgeNode* recipient = nodes_.Find(message.node);
      if (recipient == nullptr) return published_;
      bytes += credentials->size();
      sealing = {recipient->key, std::move(credentials)};
    }
  } else if (const auto* cancel = std::get_if<protocol::Cancel>(&message.body);
             cancel != nullptr && retain_) {
    dismissed_ = {message.node, cancel->run.job};
  } else if (const auto* close = std::get_if<protocol::Close>(&message.body); close != nullptr && retain_) {
    dismissed_ = {message.node, close->run.job};
  }
  Emit(Send{std::move(message), signer_, std::move(sealing)}, kEnvelopeBytes + bytes);
  return published_;
}

void Outbox::Clear(std::string topic) {
  const size_t bytes = topic.size();
  Emit(ClearTask{std::move(topic)}, bytes);
}

void Outbox::Emit(Effect effect, size_t bytes) {
  effects_.push_back(std::move(effect));
  ++published_;
  --turn_left_;
  --credit_.messages;
  credit_.bytes -= std::min(credit_.bytes, bytes);
}

}  // namespace edgejobs::core
