#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "broker-bridge/api/selector.h"
#include "broker-bridge/api/tolerance.h"
#include "broker-bridge/api/transfer.h"
#include "broker-bridge/api/window.h"
#include "common/base/json.h"
#include "common/protocol/task_spec.h"

namespace edgejobs::api {

inline constexpr Duration kDefaultTimeout = 300s;
// Time for a ping and its answer. A bridge that has just connected takes every node for offline.
inline constexpr Duration kOfflineWaitMin = 2s;

// Names without repeats, or a selector.
using Selection = std::variant<std::vector<std::string>, Selector>;

// What a run's nodes must do.
struct Work {
  protocol::TaskSpec task;
  std::string secret;            // "namespace/name" of the registry credentials, if there are any.
  bool resolve_digests = false;  // The bridge asks the registry, and adds the digests to the task.

  // These tell what an edit has changed.
  std::string content_hash;   // Of what the nodes end up with.
  std::string settings_hash;  // Of which nodes run, and how.

  bool AwaitsDigests() const { return resolve_digests && task.image_digests.empty() && task.digests.empty(); }
  bool operator==(const Work&) const = default;
};

// Where to ask for an upgrade image's digest. It never leaves the bridge.
struct RegistryApi {
  std::string host;
  std::string token;
};

// The part of a spec that a run fixes when it starts.
struct RunSpec {
  Selection selection;
  Work work;
  RegistryApi registry_api;
};

enum class OnFailure { kContinue, kStop, kPause };

struct Stage {
  size_t nodes = 100;
  bool percent = true;  // Of the run's nodes that the selector matches, rounded up.
  Selector selector;
  Duration soak{};
  bool pause = false;
};

struct PerGroup {
  std::string label_key;  // Empty if there are no groups.
  size_t concurrency = SIZE_MAX;
  bool across_jobs = false;
  size_t min_healthy = 0;  // Zero for a kind that changes no target.
};

// `spec.confirmation`: the nodes that an operator has confirmed, for one run.
struct Confirmation {
  int64_t run = 0;
  bool all = false;
  std::set<std::string> nodes;
};

// The part of a spec where an edit takes effect at once.
struct Policy {
  size_t concurrency = 1;
  std::optional<Duration> timeout;
  std::optional<Duration> offline_wait;
  Tolerance tolerance;
  OnFailure on_failure = OnFailure::kContinue;
  std::vector<Stage> stages;
  std::optional<Window> window;
  PerGroup per_group;
  Confirmation confirmation;
  bool paused = false;
  bool continuous = false;
  bool cancelled = false;
  bool supersede = false;  // False for a kind that is not exclusive.
  int64_t resume = 0;      // Raising it ends a pause that the bridge began.
  int64_t retry = 0;       // Raising it starts a new run.
  std::optional<Duration> time_to_live;
  std::optional<protocol::PlanRevision> plan;  // That made the job, and says which nodes it takes.
  std::string plan_settings;                   // A hash of the spec that the plan last gave it.
  std::string problem;                         // If set, a field is invalid and holds its default here.
  Transfer transfer;

  // Whether an ended job may get a run for nodes that come late.
  bool RunsAgain() const { return !cancelled && (continuous || plan); }
  Duration Timeout() const { return timeout.value_or(kDefaultTimeout); }
  Duration OfflineWait() const { return std::max(kOfflineWaitMin, offline_wait.value_or(Timeout())); }
};

struct JobSpec {
  Result<RunSpec> run_spec;
  Policy policy;
};

// Enough to tell whether an edit has changed the value.
std::string ShortHash(JsonView value);

// A job's `spec`, with the defaults applied. What is wrong with it is part of the answer.
JobSpec ReadSpec(protocol::Kind kind, JsonView spec);

}  // namespace edgejobs::api
