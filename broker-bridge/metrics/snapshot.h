#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "broker-bridge/api/status.h"
#include "broker-bridge/core/nodes/edge_node_status_writer.h"
#include "common/protocol/rejections.h"

// What the bridge can say about itself. All of it has a small bound, so a copy is cheap.
namespace edgejobs::metrics {

// A value for each of an enumeration's.
template <typename Enum, size_t kCount, typename Value = uint64_t>
struct Per {
  std::array<Value, kCount> values{};

  Value& operator[](Enum key) { return values.at(static_cast<size_t>(key)); }
  const Value& operator[](Enum key) const { return values.at(static_cast<size_t>(key)); }
};

template <typename Value>
using PerKind = Per<protocol::Kind, protocol::kKindCount, Value>;

struct Histogram {
  static constexpr size_t kBuckets = 9;
  using Bounds = std::array<Duration, kBuckets>;

  Bounds bounds;
  std::array<uint64_t, kBuckets + 1> counts{};  // The last is for what is over every bound.
  Duration sum{};

  void Add(Duration value) {
    ++counts.at(std::ranges::lower_bound(bounds, value) - bounds.begin());
    sum += value;
  }
};

enum class JobState { kPending, kInProgress, kPaused, kCompleted, kFailure, kBegunByKubeEdge };
inline constexpr EnumNames<JobState, 6> kJobStates{
    {"Pending", "InProgress", "Paused", "Completed", "Failure", "BegunByKubeEdge"}};

enum class WriteResult { kStored, kConflict, kFailed };
inline constexpr EnumNames<WriteResult, 3> kWriteResults{{"stored", "conflict", "failed"}};

using core::EventResult;
inline constexpr EnumNames<EventResult, 3> kEventResults{{"stored", "failed", "dropped"}};

// Nodes that have ended. Those that succeeded are under ReasonCode::kNone.
using Outcomes = Per<api::ReasonCode, api::kReasonCodeCount>;

struct JobCounters {
  uint64_t completed = 0;
  uint64_t failed = 0;
  Outcomes outcomes;
  protocol::Traffic traffic;
  Histogram duration{{1s, 5s, 15s, 1min, 5min, 15min, 1h, 4h, 24h}};
};

// These last as long as the process, through any number of terms as the leader.
struct Counters {
  PerKind<JobCounters> jobs;
  uint64_t messages_received = 0;
  uint64_t messages_sent = 0;
  Per<protocol::RejectReason, protocol::kRejectReasonCount> messages_rejected;
  Per<WriteResult, kWriteResults.names.size()> status_writes;
  uint64_t status_write_bytes = 0;
  Histogram status_write_duration{{10ms, 25ms, 50ms, 100ms, 250ms, 500ms, 1s, 2500ms, 10s}};
  Per<EventResult, kEventResults.names.size()> events;
};

using JobCounts = PerKind<Per<JobState, kJobStates.names.size()>>;

struct PlanCounts {
  static constexpr size_t kNamedMax = 50;

  struct Plan {
    std::string name;
    api::PlanPhase phase = api::PlanPhase::kProgressing;
    api::PlanCounts nodes;
  };

  Per<api::PlanPhase, api::kPlanPhases.names.size()> by_phase;
  std::vector<Plan> first;  // By name.
};

// The cluster's objects, as the watches last showed them.
struct ObjectCounts {
  core::NodeCounts nodes;
  JobCounts jobs;
  PlanCounts plans;
};

// What only the leader knows.
struct Term {
  bool watches_current = false;
  bool broker_up = false;
  std::optional<ObjectCounts> objects;  // Unset until every watch has listed its objects.
  std::optional<WallTime> bridge_expiry;
  std::optional<WallTime> authority_expiry;
};

struct MetricsSnapshot {
  bool crds_checked = false;
  bool reaches_lease = false;
  std::optional<Term> term;
  Counters counters;
};

}  // namespace edgejobs::metrics
