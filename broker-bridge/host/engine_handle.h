#pragma once

#include <functional>

#include "broker-bridge/core/engine.h"
#include "common/async/event_loop.h"

namespace edgejobs::bridge {

// Runs the engine on the event loop. Telling it anything makes it advance once the loop has handed over all
// events that are waiting, so that a burst of them costs one round of effects.
class EngineHandle {
 public:
  EngineHandle(EventLoop& loop, core::Engine::Settings settings, std::function<void(core::Effect&)> perform);

  core::Engine& Tell();
  const core::NodeCache& Enrolled() const { return engine_.Enrolled(); }

 private:
  void Advance();

  core::Engine engine_;
  std::function<void(core::Effect&)> perform_;
  Timer wake_;
};

}  // namespace edgejobs::bridge
