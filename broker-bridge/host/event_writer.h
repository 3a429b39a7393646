#pragma once

#include <deque>
#include <optional>
#include <string>

#include "broker-bridge/core/effects.h"
#include "broker-bridge/host/job_scope.h"
#include "broker-bridge/kube/client.h"
#include "broker-bridge/kube/rate_limited_log.h"
#include "broker-bridge/metrics/snapshot.h"

namespace edgejobs::bridge {

// Writes Kubernetes Events about jobs: one at a time, at a limited rate, and only while no status write is
// under way. Nothing waits for an Event, and those that are unwritten when the term ends are lost.
class EventWriter {
 public:
  static constexpr size_t kWaitingMax = 4096;

  EventWriter(kube::Client& client, const JobScope& scope, metrics::Counters& counters);

  void Write(const core::RecordEvent& announce);
  // For a standing fact, which every new leader finds again. The Event's name is fixed, so it is stored once.
  // These yield to all others, since a cluster can have thousands at the start.
  void WriteOnce(const core::RecordEvent& announce);

  void OnStatusWriteBegan() { ++status_writes_; }
  void OnStatusWriteEnded();

 private:
  struct Event {
    core::RecordEvent announce;
    WallTime time;
    std::string name_suffix;
  };

  void Queue(std::deque<Event>& queue, Event event);
  void Wake();
  std::optional<Event> TakeNext();
  void SendNext();
  void OnReply(const Result<Json>& reply);

  kube::Client& client_;
  const JobScope& scope_;
  metrics::Counters& counters_;
  std::deque<Event> news_;
  std::deque<Event> facts_;
  std::optional<Event> current_;  // In flight, or to be tried again.
  bool sending_ = false;
  size_t status_writes_ = 0;
  int64_t last_number_ = 0;
  Instant send_at_;
  kube::RateLimitedLog trouble_{"write Events", "create the namespace default"};
  Timer timer_;
};

}  // namespace edgejobs::bridge
