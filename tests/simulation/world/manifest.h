#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/protocol/kinds.h"
#include "tests/simulation/world/timeline.h"

namespace edgejobs::simulation {

// What a run's nodes end up with.
struct Goal {
  std::string content;  // An image, a version or the config's greeting.
  bool pulls_always = false;
  bool removes_image = false;
  bool resolves_digest = false;

  bool operator==(const Goal&) const = default;
};

inline bool CanChangeOrRemove(protocol::Kind kind, const Goal& goal) {
  return InfoOf(kind).changes_target || goal.pulls_always || goal.removes_image || goal.resolves_digest;
}

// A job as its owner means it. The checks go by this, and not by what the bridge reads from its JSON.
struct Manifest {
  enum class OnFailure { kContinue, kStop, kPause };
  struct Stage {
    size_t nodes = 1;
    bool percent = false;
    bool only_north = false;
    Duration soak{};
    bool pause = false;

    bool operator==(const Stage&) const = default;
  };
  // Minutes after midnight, UTC. Each world begins at midnight.
  struct Window {
    int start = 0;
    int end = 0;

    bool follows_nodes = false;  // It is in each node's time zone.

    bool Contains(WallTime time) const;
  };
  struct Transfer {
    int64_t limit = 0;  // Bytes a second. Zero for none.
    bool by_site = false;
    std::optional<Window> window;
  };
  struct Confirmation {
    int64_t run = 0;
    std::vector<std::string> nodes;  // With none, it is for all.
  };

  protocol::Kind kind = protocol::Kind::kImagePrePull;
  std::vector<std::string> node_names;  // With none, it selects by label.
  Goal goal;
  bool is_wide = false;  // A pre-pull of many more images.
  bool uses_secret = false;
  bool requires_confirmation = false;

  size_t concurrency = 1;
  size_t concurrency_per_site = 0;  // Zero for no limit.
  std::optional<Duration> timeout;
  std::optional<Duration> offline_wait;
  size_t tolerance_percent = 0;
  OnFailure on_failure = OnFailure::kContinue;
  std::vector<Stage> stages;
  std::optional<Window> window;
  bool paused = false;
  bool continuous = false;
  std::optional<Duration> time_to_live;
  bool mistyped = false;  // Its tolerance cannot be read, which holds the job.

  Confirmation confirmation;
  int64_t resume = 0;
  int64_t retry = 0;

  bool cancelled = false;
  bool supersede = false;
  bool across_jobs = false;
  size_t min_healthy = 0;
  std::optional<Transfer> transfer;
  std::optional<protocol::PlanRevision> plan;  // That made it.

  bool Confirms(int64_t run, const std::string& node) const;
};

// A node's time zone, and how far that is ahead of UTC.
struct TimeZone {
  std::string name;
  Duration offset;
};
std::optional<TimeZone> TimeZoneOf(const std::string& node);

Json SpecOf(const Manifest& manifest);
// For a job that a bridge has written. It knows only the forms that SpecOf gives.
Manifest ManifestOf(protocol::Kind kind, JsonView spec);

void ChooseGoal(Dice& dice, Manifest& manifest);
void ChoosePolicy(Dice& dice, Manifest& manifest);
void ChooseTransfer(Dice& dice, Manifest& manifest);
void ChooseStages(Dice& dice, Manifest& manifest);

}  // namespace edgejobs::simulation
