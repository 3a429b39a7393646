#pragma once

#include "broker-bridge/core/effects.h"
#include "common/base/random.h"

namespace edgejobs::core {

// What all parts of one engine share. The engine sets the time before it calls any of them.
struct Context {
  Random random;
  Now now;
  bool broker_up = false;
  Effects effects;
  bool lockstep = false;  // New runs follow the stages of KubeEdge's v1alpha1 engine.
  int64_t publishes_per_second = 0;

  // A wall clock may jump, so a wait for it looks again every minute.
  Instant WakeFor(WallTime time) const {
    return now.instant + std::clamp<Duration>(time - now.wall, 1ms, 1min);
  }

  void Emit(Effect effect) { effects.push_back(std::move(effect)); }
  void SendTo(const std::string& node, protocol::Body body) { Emit(Send{{node, std::move(body)}}); }
};

// For requests to the API server that failed.
inline constexpr Backoff kApiBackoff{200ms, 10s};

}  // namespace edgejobs::core
