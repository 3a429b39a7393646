#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/core/engine.h"

namespace edgejobs::test {

// Plays one command of a scenario against the engine, with an API server that answers at once, and returns
// what the engine sent and how the statuses changed. The clock starts on Monday 2026-03-02 at 12:00 UTC.
//
//   node NAME [KEY=VALUE]           enroll a device, which is online; if the name begins with old, its
//                                   results echo no requirements, and if with peer, it can share downloads
//   online NAME | offline NAME | revoke NAME
//   apply JOB {spec}                create or replace; the name begins with pull, upgrade or config
//   delete JOB
//   replace NAME                    a device with a new key takes the node's place
//   restore JOB [NAME] [status]     delete the job, and create it from what it was, perhaps with its status
//   status JOB {fields}             overwrite these fields of the stored status
//   NODE JOB ok|failed|cancelled|checked|held|unconfirmed [ATTEMPT]     a result
//   NODE JOB downloads              ask for a source of one blob
//   api up|down                     whether the watches are current
//   NODE healthy|unhealthy          answer the last health check
//   wait SECONDS
//   freeze                          the bridge does nothing more, until a new one takes over
//   lockstep                        a new bridge takes over, which serves v1alpha1
//   sets-of COUNT                   a new bridge takes over, which packs every status
//   delete-set NODE                 delete each NodeSet that holds the node
//   lose-set NODE JOB               the same for one job's, while no bridge runs
//   restore-without-sets JOB        restore the job with its status, but no NodeSet yet
//   restore-sets                    restore those too
//   restart                         a new bridge takes over
//   zone NODE ZONE                  set the node's time zone
//   has NODE VERSION [sick]         the node keeps an inventory, and its default target now has this version
//   plan NAME {spec}                create or replace a NodePlan; its jobs are named without their ids
//   unplan NAME                     delete it
//   dump NAME | undump NAME         remember the plan, jobs and inventories, or take the cluster back to that
class Script {
 public:
  Script() { Restart(); }

  std::string Play(const std::string& command);

 private:
  using Words = std::vector<std::string>;

  void Restart();
  void Apply(const std::string& name, const std::string& spec);
  void Restore(const Words& words);
  void Show(const std::string& job);
  void ShowNode(const api::EdgeNode& node);
  // The engine takes it for signed.
  void Hear(protocol::Message message);
  void SetPresence(const std::string& node, bool online);
  void Report(const Words& words);
  void Wait(Duration duration);
  void Settle();
  void Perform(const core::Effect& effect);
  void Store(const core::WriteStatus& write);
  bool PlaySetCommand(const Words& words);
  void PerformOnSets(const core::Effect& effect);
  bool PlayPlanCommand(const Words& words, const std::string& command);
  void PerformForPlans(const core::Effect& effect);
  void ShowPlan(const std::string& name);
  void Record(const std::string& node, const protocol::PlanRevision& revision);
  protocol::InventoryNews InventoryOf(const std::string& node) const;
  void Answer(const std::string& node, const protocol::ShowInventory& request);
  std::string FullName(const std::string& job) const;
  static protocol::Kind KindOf(const std::string& job);
  api::NodeSetContents Sets() const;
  // Unpacked.
  api::JobSnapshot Read(const std::string& job) const;

  Now now_{Instant(1h), *ParseTime("2026-03-02T12:00:00Z")};
  std::unique_ptr<core::Engine> engine_;
  std::map<std::string, api::EdgeNode> nodes_;
  std::map<std::string, bool> online_;
  std::map<std::string, Json> jobs_;
  core::StatusLimits limits_;
  std::map<std::string, Json> sets_;
  std::map<std::string, Json> lost_sets_;
  std::map<std::string, Json> plans_;
  std::map<std::string, protocol::Inventory> inventories_;
  std::map<std::string, Json> stored_inventories_;
  Json dumped_plan_;
  std::map<std::string, Json> dumped_inventories_;
  std::map<std::string, Json> dumped_jobs_;
  int heard_count_ = 0;
  bool frozen_ = false;
  bool v1alpha1_ = false;
  StringMap connections_;
  StringMap shown_;
  StringMap health_nonces_;
  int64_t counter_ = 0;
  protocol::Message heard_;
  std::string output_;
};

}  // namespace edgejobs::test
