#pragma once

#include <deque>
#include <optional>

#include "broker-bridge/core/effects.h"

namespace edgejobs::core {

// The Kubernetes Events that wait to be created. They go one at a time, and at a limited rate. Nothing waits
// for an Event, and those that are unwritten when the bridge stops leading are lost.
class EventQueue {
 public:
  static constexpr size_t kWaitingMax = 4096;

  EventQueue(Effects& effects, const Now& now) : effects_(effects), now_(now) {}

  void Add(RecordEvent event);
  // For a standing fact, which every new leader finds again. The Event's name is fixed, so it is stored once.
  // These yield to all others, since a cluster can have thousands at the start.
  void AddOnce(RecordEvent event);

  // Call it only while no status write is under way.
  void Advance();
  void OnCreated(const Result<>& created);
  Instant NextWake() const;

 private:
  void Push(std::deque<CreateEvent>& queue, RecordEvent event, std::string_view name_suffix);
  bool HasWork() const {
    return !sending_ && (current_ || !turning_points_.empty() || !standing_facts_.empty());
  }

  Effects& effects_;
  const Now& now_;
  std::deque<CreateEvent> turning_points_;
  std::deque<CreateEvent> standing_facts_;
  std::optional<CreateEvent> current_;  // In flight, or to be tried again.
  bool sending_ = false;
  int64_t last_number_ = 0;
  Instant send_at_;
};

}  // namespace edgejobs::core
