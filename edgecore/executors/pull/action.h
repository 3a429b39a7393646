#pragma once

#include <functional>
#include <string>

#include "common/base/random.h"
#include "common/protocol/registry_credentials.h"
#include "edgecore/runner/effects.h"
#include "edgecore/runner/events.h"

namespace edgejobs::pull {

// How often to ask a runtime that is down.
inline constexpr Backoff kRuntimeBackoff{200ms, 5s};

// How often the runtime may go down under one piece of work before that counts as a failure. Without a bound,
// a request that crashes the runtime would do so for ever.
inline constexpr int kCrashesForgivenMax = 20;

// Is told what an action waits for, and an empty text once it goes on. It must not destroy the action.
using OnWait = std::function<void(std::string)>;

// Called once, on the event loop, and never from inside a call to the action. It may destroy the action.
using OnVerdict = std::function<void(runner::Verdict)>;

// An action that is under way. Destroying it stops the work, and no verdict follows.
class Action {
 public:
  virtual ~Action() = default;

  // Later attempts use these.
  virtual void RenewCredentials(const protocol::RegistryCredentials& /*credentials*/) {}
  virtual void Permit(const runner::PermitDownload& /*permit*/) {}
};

}  // namespace edgejobs::pull
