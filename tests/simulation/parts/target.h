#pragma once

#include <set>
#include <string>

#include "edgecore/runner/effects.h"

namespace edgejobs::simulation {

// The content of a config change whose greeting is each node's own, from a Secret.
inline constexpr const char* kSecretGreeting = "secret";
inline std::string SecretOf(const std::string& node) { return "password-of-" + node; }
// Adds a config's greeting to a spec, and reads it back from a spec or a task.
void AddGreeting(const std::string& greeting, Json& fields);
std::string GreetingIn(JsonView fields);

// The image, version or greeting that a task asks for.
std::string ContentOf(const protocol::TaskSpec& spec);
// The digest that it insists on, or nothing.
std::string DigestOf(const protocol::TaskSpec& spec);

// A version that never gets healthy.
inline bool IsBadVersion(std::string_view version) { return version.starts_with("v13."); }

// The images, and the service that upgrades and config changes work on. It outlives both the agent and its
// journal.
class Target {
 public:
  // Its version for an upgrade, and its greeting for a config change.
  const std::string& Content(protocol::Kind kind) const {
    return kind == protocol::Kind::kNodeUpgrade ? version_ : greeting_;
  }

  const std::set<std::string>& Images() const { return images_; }
  bool IsBroken() const { return version_ == kBroken || greeting_ == kBroken; }
  // What the device shows to a look.
  protocol::Inventory Describe(const std::vector<protocol::Probe>& probes) const;
  // Somebody on the device undoes what a job of this kind may have done.
  void ChangeByHand(protocol::Kind kind);

  // A swap leaves the target broken until it, or a rollback, has succeeded.
  void Begin(const runner::Start& start);
  void Succeed(const runner::Start& start);

 private:
  static constexpr std::string_view kBroken = "broken";

  std::string& PartFor(const runner::Start& start) {
    return start.run.job.kind == protocol::Kind::kNodeUpgrade ? version_ : greeting_;
  }

  std::string version_ = "v1.0.0";
  std::string greeting_ = "hi";
  std::string backup_;
  std::set<std::string> images_;
};

inline bool IsSwap(protocol::Action action) {
  return action == protocol::Action::kUpgrade || action == protocol::Action::kUpdate;
}

}  // namespace edgejobs::simulation
