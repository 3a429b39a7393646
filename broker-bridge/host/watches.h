#pragma once

#include <list>
#include <map>

#include "broker-bridge/host/engine_driver.h"
#include "broker-bridge/kube/watcher.h"
#include "broker-bridge/metrics/collector.h"

namespace edgejobs::bridge {

// Tells the engine about jobs, plans, NodeSets, EdgeNodes, Revocations, Nodes and Secrets, and whether what
// it has been told is current.
class Watches {
 public:
  // `on_current` is called each time that every watch has come to be listed and healthy.
  Watches(kube::Client& client, const std::string& job_selector, EngineDriver& engine,
          metrics::Counters& counters, std::function<void()> on_current);

  // The watches of Secrets and ConfigMaps have no part in whether the others are current.
  void WatchSecret(const std::string& secret);
  void UnwatchSecret(const std::string& secret) { secrets_.erase(secret); }
  void WatchDeliverables(const core::DeliverableKind& kind);
  void UnwatchDeliverables(const core::DeliverableKind& kind) { deliverables_.erase(kind); }

  bool AreCurrent() const;
  // Nothing until every watch has listed its objects.
  std::optional<metrics::ObjectCounts> CountObjects() const;

 private:
  struct Watch {
    std::unique_ptr<kube::Watcher> watcher;
    bool listed = false;
    bool healthy = false;
  };

  void Add(kube::WatchOptions options, kube::WatchHandlers handlers);
  void WatchJobs(protocol::Kind kind, const std::string& selector);
  void WatchPlans(const std::string& selector);
  void WatchNodeSets();
  void WatchEnrollment();
  void WatchNodes();
  void ReportHealth();

  kube::Client& client_;
  EngineDriver& engine_;
  std::function<void()> on_current_;
  metrics::MetricsCollector collector_;
  std::list<Watch> watches_;
  std::map<std::string, kube::Watcher> secrets_;
  std::map<core::DeliverableKind, kube::Watcher> deliverables_;
};

}  // namespace edgejobs::bridge
