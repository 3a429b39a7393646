#pragma once

#include <set>
#include <string>
#include <vector>

#include "broker-bridge/api/limits.h"
#include "broker-bridge/core/effects.h"
#include "broker-bridge/core/jobs/deliverables.h"
#include "broker-bridge/core/jobs/event_queue.h"
#include "broker-bridge/core/jobs/job_selector.h"
#include "broker-bridge/core/jobs/secret_cache.h"
#include "broker-bridge/core/jobs/write_budget.h"
#include "broker-bridge/core/link/outbox.h"
#include "broker-bridge/core/link/router.h"
#include "broker-bridge/core/nodes/node_cache.h"
#include "common/base/random.h"

namespace edgejobs::core {

// Where a status goes from one form to the next. The simulation has them all with a few nodes.
struct StatusLimits {
  size_t listed_nodes_max = api::kListedNodesMax;
  size_t grouped_nodes_max = api::kGroupedNodesMax;
  size_t nodes_per_set = api::kGroupedNodesMax;
  size_t detailed_bytes_max = api::kObjectBytesMax;  // A larger one sheds what detail it can.
};

// How the bridge was started.
struct Settings {
  protocol::Topics topics;
  bool retain = true;  // The broker keeps retained messages.
  WriteBudget::Limits write_budget;
  StatusLimits statuses;
  bool v1alpha1 =
      false;  // Statuses have the fields of KubeEdge's v1alpha1 engine, and new runs its lockstep.
  Selector job_selector;  // The host's watches show only the jobs that match.
  std::set<protocol::Kind> disabled_kinds;
  std::vector<std::string> secret_namespaces;
  Duration certificate_lifetime{};
  bool broker_takes_revocations = false;  // It may be a Mosquitto with our plugin.
  Router::Decoder decode = protocol::Decode;
};

// What all parts of one engine share. The engine sets the time before it calls any of them.
struct Context {
  Context(const Context&) = delete;
  Context(Settings chosen, Random source) : settings(std::move(chosen)), random(source) {}

  const Settings settings;
  Random random;
  Now now;
  // All that arrived from the broker before this has been handled. A wait for a node expires by it, not by
  // `now`.
  Instant heard_until;
  bool broker_up = false;
  Effects effects;

  NodeCache node_cache;
  JobSelector selector{settings.job_selector};
  SecretCache secrets{effects, settings.secret_namespaces};
  Deliverables deliverables{effects, settings.secret_namespaces, node_cache};
  EventQueue events{effects, now};
  Outbox outbox{effects, settings.topics, settings.retain, node_cache, secrets};

  // A wall clock may jump, so a wait for it looks again every minute.
  Instant WakeFor(WallTime time) const {
    return now.instant + std::clamp<Duration>(time - now.wall, 1ms, 1min);
  }

  void Emit(Effect effect) { effects.push_back(std::move(effect)); }
  void SendTo(const std::string& node, protocol::Body body) { outbox.Enqueue({node, std::move(body)}); }
  JobRequest RequestFor(const protocol::JobRef& job) const { return {job, selector.EpochOf(job)}; }

  void Info(std::string text) { Emit(log::Line{log::Level::kInfo, std::move(text)}); }
  void Warn(std::string text) { Emit(log::Line{log::Level::kWarning, std::move(text)}); }

  // Logs the event, and makes a Kubernetes Event of it unless `is_ours` is false.
  void Record(RecordEvent event, bool is_ours = true) {
    std::string line = fmt::format("{} {} {}", event.subject.kind, event.subject.name, event.text);
    event.warning ? Warn(std::move(line)) : Info(std::move(line));
    if (is_ours) events.Add(std::move(event));
  }
};

// For requests to the API server that failed.
inline constexpr Backoff kApiBackoff{200ms, 10s};

}  // namespace edgejobs::core
