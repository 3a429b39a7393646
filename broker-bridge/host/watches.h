#pragma once

#include <list>

#include "broker-bridge/host/admissions.h"
#include "broker-bridge/host/diagnoses.h"
#include "broker-bridge/host/engine_handle.h"
#include "broker-bridge/host/options.h"
#include "broker-bridge/host/pause_notices.h"
#include "broker-bridge/host/takeover.h"
#include "broker-bridge/kube/watcher.h"
#include "broker-bridge/metrics/collector.h"

namespace edgejobs::bridge {

// Tells the engine about jobs, EdgeNodes, Revocations and Nodes, and whether what it has been told is
// current.
class Watches {
 public:
  // The parts of the term that hear from the watches.
  struct Listeners {
    EngineHandle& engine;
    JobScope& scope;
    EventWriter& events;
    Diagnoses& diagnoses;
    metrics::Counters& counters;
  };

  // `on_current` is called each time that every watch has come to be listed and healthy.
  Watches(const Options& options, kube::Client& client, const Listeners& listeners,
          std::function<void()> on_current);

  bool AreCurrent() const;
  // Nothing until every watch has listed its objects.
  std::optional<metrics::Inventory> TakeInventory() const;

 private:
  struct Watch {
    std::unique_ptr<kube::Watcher> watcher;
    bool listed = false;
    bool healthy = false;
  };

  void Add(kube::WatchOptions options, kube::WatchHandlers handlers);
  void WatchJobs(protocol::Kind kind);
  void WatchEdgeNodes();
  void WatchRevocations();
  void WatchNodes();
  void ReportHealth();

  const Options& options_;
  kube::Client& client_;
  EngineHandle& engine_;
  JobScope& scope_;
  EventWriter& events_;
  Diagnoses& diagnoses_;
  std::function<void()> on_current_;
  Takeover takeover_;
  PauseNotices pauses_;
  metrics::MetricsCollector collector_;
  Admissions admissions_;
  std::list<Watch> watches_;
};

}  // namespace edgejobs::bridge
