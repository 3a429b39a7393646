#pragma once

#include <string>

#include "edgecore/runner/effects.h"

namespace edgejobs::simulation {

// The image, version or greeting that a task asks for.
std::string ContentOf(const protocol::TaskSpec& spec);
// The digest that it insists on, or nothing.
std::string DigestOf(const protocol::TaskSpec& spec);

// The service that upgrades and config changes work on. It outlives both the agent and its journal.
class Target {
 public:
  // Its version for an upgrade, and its greeting for a config change.
  const std::string& Content(protocol::Kind kind) const {
    return kind == protocol::Kind::kNodeUpgrade ? version_ : greeting_;
  }

  // A swap leaves the target broken until it, or a rollback, has succeeded.
  void Begin(const runner::Start& start);
  void Succeed(const runner::Start& start);

 private:
  std::string& PartFor(const runner::Start& start) {
    return start.run.job.kind == protocol::Kind::kNodeUpgrade ? version_ : greeting_;
  }

  std::string version_ = "v1.0.0";
  std::string greeting_ = "hi";
  std::string backup_;
};

inline bool IsSwap(protocol::Action action) {
  return action == protocol::Action::kUpgrade || action == protocol::Action::kUpdate;
}

}  // namespace edgejobs::simulation
