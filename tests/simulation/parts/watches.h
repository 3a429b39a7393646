#pragma once

#include <array>
#include <set>

#include "tests/simulation/parts/api_server.h"

namespace edgejobs::simulation {

// A bridge's watches. Each collection's changes come in order, but late, and a new list skips versions.
class Watches {
 public:
  Watches(World& world, Process& process, std::function<void(const Change&)> on_change,
          std::function<void(bool current)> on_health);

  // Drops the changes that are on their way, and lists again.
  void Relist();

 private:
  void OnOutage();
  void List();
  void TakeList(const std::vector<Change>& objects);
  void Forward(const Change& change);
  void Take(const Change& change);

  World& world_;
  Process& process_;
  std::function<void(const Change&)> on_change_;
  std::function<void(bool)> on_health_;
  int64_t lists_ = 0;  // What was sent before the latest list is void.
  bool following_ = false;
  std::array<Instant, 6> last_arrival_{};  // Of jobs, EdgeNodes, Revocations, the Secret, NodeSets and plans.
  std::set<protocol::JobRef> jobs_;
  std::set<std::string> edge_nodes_;
  std::set<std::string> revocations_;
  std::set<std::string> node_sets_;
  std::set<api::PlanRef> plans_;
};

}  // namespace edgejobs::simulation
