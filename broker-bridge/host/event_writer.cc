#include "broker-bridge/host/event_writer.h"

#include "broker-bridge/api/job.h"
#include "common/base/clock.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/protocol/limits.h"

namespace edgejobs::bridge {
namespace {

using metrics::EventResult;

// Five a second, after a burst of 25.
constexpr Duration kGap = 200ms;
constexpr int kBurst = 25;
constexpr Duration kEventRetryAfter = 2s;
// The API server forgets an Event after this long by default, so an older one is not worth another try.
constexpr Duration kAgeMax = 1h;

// The Event's name has the job's uid, since the job's name may leave no room for more.
kube::Request Creation(const core::RecordEvent& announce, WallTime time, std::string_view name_suffix) {
  const protocol::JobRef& job = announce.job;
  const Json subject = Json::Object({{"apiVersion", api::kJobApiVersion},
                                     {"kind", InfoOf(job.kind).name},
                                     {"name", job.name},
                                     {"uid", job.uid}});
  const std::string name = fmt::format("edgejobs.{}.{}", job.uid, name_suffix);
  // Events about cluster-scoped objects belong in "default".
  return kube::Create({"v1", "events", "default"},
                      Json::Object({{"metadata", Json::Object({{"name", name}})},
                                    {"involvedObject", subject},
                                    {"type", announce.warning ? "Warning" : "Normal"},
                                    {"reason", announce.reason},
                                    {"message", announce.text},
                                    {"source", Json::Object({{"component", "edgejobs-bridge"}})},
                                    {"count", 1},
                                    {"firstTimestamp", FormatTime(time)},
                                    {"lastTimestamp", FormatTime(time)}}))
      .MetadataOnly();
}

}  // namespace

EventWriter::EventWriter(kube::Client& client, const JobScope& scope, metrics::Counters& counters)
    : client_(client), scope_(scope), counters_(counters), timer_(client.Loop(), [this] { SendNext(); }) {}

void EventWriter::Write(const core::RecordEvent& announce) {
  const WallTime now = ReadClocks().wall;
  // An Event's time has whole seconds, and within one kubectl keeps the order of the names.
  last_number_ = std::max(last_number_ + 1, std::chrono::microseconds(now.time_since_epoch()).count());
  Queue(news_, {announce, now, fmt::format("{:016x}", last_number_)});
}

void EventWriter::WriteOnce(const core::RecordEvent& announce) {
  Queue(facts_, {announce, ReadClocks().wall, ToLower(announce.reason)});
}

void EventWriter::Queue(std::deque<Event>& queue, Event event) {
  if (!scope_.Has(event.announce.job)) return;
  if (queue.size() == kWaitingMax) {
    queue.pop_front();
    ++counters_.events[EventResult::kDropped];
  }
  event.announce.text = Shorten(Printable(event.announce.text), protocol::kReasonBytesMax);
  queue.push_back(std::move(event));
  Wake();
}

void EventWriter::OnStatusWriteEnded() {
  --status_writes_;
  Wake();
}

// Through the timer, which comes after the engine's: a status write that is due now goes first.
void EventWriter::Wake() { timer_.SetAt(std::max(send_at_, ReadClocks().instant)); }

std::optional<EventWriter::Event> EventWriter::TakeNext() {
  std::deque<Event>& queue = news_.empty() ? facts_ : news_;
  if (queue.empty()) return std::nullopt;
  Event event = std::move(queue.front());
  queue.pop_front();
  return event;
}

void EventWriter::SendNext() {
  if (sending_ || status_writes_ > 0) return;
  if (!current_) current_ = TakeNext();
  if (!current_) return;
  sending_ = true;
  send_at_ = std::max(send_at_, ReadClocks().instant - (kBurst - 1) * kGap) + kGap;
  client_.Send(Creation(current_->announce, current_->time, current_->name_suffix),
               [this](const Result<Json>& reply) { OnReply(reply); });
}

void EventWriter::OnReply(const Result<Json>& reply) {
  sending_ = false;
  // After a conflict the Event exists: an earlier try or an earlier leader wrote it.
  const bool stored = reply || reply.error().kind == ErrorKind::kConflict;
  stored ? trouble_.Succeeded() : trouble_.Failed(reply.error());
  const Now now = ReadClocks();
  if (!stored && reply.error().kind == ErrorKind::kUnavailable && now.wall < current_->time + kAgeMax) {
    send_at_ = now.instant + kEventRetryAfter;
  } else {
    ++counters_.events[stored ? EventResult::kStored : EventResult::kFailed];
    current_.reset();
  }
  Wake();
}

}  // namespace edgejobs::bridge
