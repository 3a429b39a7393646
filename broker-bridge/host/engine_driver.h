#pragma once

#include <functional>

#include "broker-bridge/core/engine.h"
#include "common/async/event_loop.h"

namespace edgejobs::bridge {

// Runs the engine on the event loop. Telling it anything makes it advance once the loop has handed over all
// events that are waiting, so that a burst of them costs one round of effects.
class EngineDriver {
 public:
  EngineDriver(EventLoop& loop, core::Settings settings, std::function<core::Credit()> credit,
               std::function<void(core::Effect&)> perform)
      : engine_(std::move(settings), Random::From(RandomSeed)),
        credit_(std::move(credit)),
        perform_(std::move(perform)),
        wake_(loop, [this] { Advance(); }) {}

  core::Engine& Tell() {
    wake_.SetAt(Instant());
    return engine_;
  }
  const core::Engine& Ask() const { return engine_; }

 private:
  void Advance() {
    // In this order, since the credit says that all which arrived before `now` has been handed over.
    const Now now = ReadClocks();
    core::Effects effects = engine_.Advance(now, credit_());
    // Before the effects, since performing one may tell the engine more.
    wake_.SetAt(engine_.NextWake());
    for (core::Effect& effect : effects) perform_(effect);
  }

  core::Engine engine_;
  std::function<core::Credit()> credit_;
  std::function<void(core::Effect&)> perform_;
  Timer wake_;
};

}  // namespace edgejobs::bridge
