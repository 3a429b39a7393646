#pragma once

#include <map>
#include <set>
#include <string>

#include "broker-bridge/host/engine_handle.h"
#include "broker-bridge/kube/client.h"
#include "broker-bridge/metrics/collector.h"

namespace edgejobs::bridge {

// Tells the engine which devices are enrolled: each that has an EdgeNode whose key no Revocation names. It
// keeps `status.revoked` true on the others.
class Admissions {
 public:
  Admissions(kube::Client& client, EngineHandle& engine, metrics::MetricsCollector& collector);

  void OnEdgeNode(JsonView edge_node);
  void OnEdgeNodeDeleted(const std::string& name);
  void OnRevocation(JsonView revocation);
  void OnRevocationDeleted(const std::string& name);

  // Whether both kinds are listed and their watches healthy. No status is written while they are not.
  void OnCurrent(bool current);

 private:
  // An EdgeNode as it was last seen.
  struct Node {
    std::string key;
    std::string resource_version;
    bool refused = false;  // What the engine was told.
    bool shows_revoked = false;
    bool shows_online = false;
  };

  void Review();
  void Remove(const std::string& name);
  void Refuse(const std::string& name, Node& node);
  bool NeedsWrite(const Node& node) const;
  void WriteNext();
  void OnWritten(const std::string& name, const std::string& resource_version, const Result<Json>& edge_node);

  kube::Client& client_;
  EngineHandle& engine_;
  metrics::MetricsCollector& collector_;
  std::map<std::string, Node> nodes_;
  std::map<std::string, std::string> keys_by_revocation_;
  std::multiset<std::string> revoked_keys_;
  std::set<std::string> unwritten_;
  Timer retry_;
  Timer review_;
  bool current_ = false;
  bool writing_ = false;
};

}  // namespace edgejobs::bridge
