#include "broker-bridge/host/engine_handle.h"

#include "common/base/clock.h"

namespace edgejobs::bridge {

EngineHandle::EngineHandle(EventLoop& loop, core::Engine::Settings settings,
                           std::function<void(core::Effect&)> perform)
    : engine_(std::move(settings), Random::From(RandomSeed)),
      perform_(std::move(perform)),
      wake_(loop, [this] { Advance(); }) {}

core::Engine& EngineHandle::Tell() {
  wake_.SetAt(Instant());
  return engine_;
}

void EngineHandle::Advance() {
  core::Effects effects = engine_.Advance(ReadClocks());
  // Before the effects, since performing one may tell the engine more.
  wake_.SetAt(engine_.NextWake());
  for (core::Effect& effect : effects) perform_(effect);
}

}  // namespace edgejobs::bridge
