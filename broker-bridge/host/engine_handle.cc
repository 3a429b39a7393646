#include "broker-bridge/host/engine_handle.h"

namespace edgejobs::bridge {

EngineHandle::EngineHandle(EventLoop& loop, rollout::Engine::Settings settings,
                           std::function<void(rollout::Effect&)> perform)
    : engine_(std::move(settings), Random::From(RandomSeed)),
      perform_(std::move(perform)),
      wake_(loop, [this] { Advance(); }) {}

rollout::Engine& EngineHandle::Tell() {
  wake_.SetAt(Instant());
  return engine_;
}

void EngineHandle::Advance() {
  rollout::Effects effects = engine_.Advance(ReadClocks());
  // Before the effects, since performing one may tell the engine more.
  wake_.SetAt(engine_.NextWake());
  for (rollout::Effect& effect : effects) perform_(effect);
}

}  // namespace edgejobs::bridge
