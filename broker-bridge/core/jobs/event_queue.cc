#include "broker-bridge/core/jobs/event_queue.h"

#include <algorithm>

#include "common/base/table.h"
#include "common/base/text.h"
#include "common/protocol/limits.h"

namespace edgejobs::core {
namespace {

// Five a second, after a burst of 25.
constexpr Duration kEventGap = 200ms;
constexpr int kEventBurst = 25;
constexpr Duration kEventRetryAfter = 2s;
// The API server forgets an Event after this long by default, so an older one is not worth another try.
constexpr Duration kEventAgeMax = 1h;

}  // namespace

void EventQueue::Add(RecordEvent event) {
  // An Event's time has whole seconds, and within one kubectl keeps the order of the names.
  last_number_ = std::max(last_number_ + 1, std::chrono::microseconds(now_.wall.time_since_epoch()).count());
  Push(turning_points_, std::move(event), fmt::format("{:016x}", last_number_));
}

void EventQueue::AddOnce(RecordEvent event) {
  const std::string name_suffix = ToLower(event.reason);
  Push(standing_facts_, std::move(event), name_suffix);
}

void EventQueue::Push(std::deque<CreateEvent>& queue, RecordEvent event, std::string_view name_suffix) {
  if (queue.size() == kWaitingMax) {
    queue.pop_front();
    effects_.emplace_back(EventResult::kDropped);
  }
  event.text = Shorten(Printable(event.text), protocol::kReasonBytesMax);
  // The object's name may leave no room for more, so this has its uid.
  std::string name = fmt::format("edgejobs.{}.{}", event.subject.uid, name_suffix);
  queue.push_back({std::move(event), now_.wall, std::move(name)});
}

void EventQueue::Advance() {
  if (!HasWork() || now_.instant < send_at_) return;
  if (!current_) {
    std::deque<CreateEvent>& queue = turning_points_.empty() ? standing_facts_ : turning_points_;
    current_ = std::move(queue.front());
    queue.pop_front();
  }
  sending_ = true;
  send_at_ = std::max(send_at_, now_.instant - (kEventBurst - 1) * kEventGap) + kEventGap;
  effects_.emplace_back(*current_);
}

void EventQueue::OnCreated(const Result<>& created) {
  sending_ = false;
  if (!created && created.error().kind == ErrorKind::kUnavailable &&
      now_.wall < current_->time + kEventAgeMax) {
    send_at_ = now_.instant + kEventRetryAfter;
    return;
  }
  effects_.emplace_back(created ? EventResult::kStored : EventResult::kFailed);
  current_.reset();
}

// An Event that is due already waits for a status write, whose answer wakes the engine.
Instant EventQueue::NextWake() const { return HasWork() && send_at_ > now_.instant ? send_at_ : kNever; }

}  // namespace edgejobs::core
