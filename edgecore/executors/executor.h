#pragma once

#include <functional>

#include "edgecore/runner/effects.h"
#include "edgecore/runner/events.h"

namespace edgejobs::edgecore {

// Carries out the actions of some kinds of job, for the runner. Only for use on the loop's thread. Destroying
// it stops all of its actions.
class Executor {
 public:
  // Takes the events of the actions. It is called on the loop, and never from inside a call to the executor.
  using OnEvent = std::function<void(runner::Event)>;

  virtual ~Executor() = default;

  // The action ends with ActionEnded, unless it is stopped.
  virtual void Start(const runner::Start& start) = 0;
  // These two do nothing if the run has no action under way.
  virtual void RenewCredentials(const runner::RenewCredentials& renewal) = 0;
  virtual void Stop(const runner::Stop& stop) = 0;
};

}  // namespace edgejobs::edgecore
