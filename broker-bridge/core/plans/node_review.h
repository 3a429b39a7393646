#pragma once

#include <string>
#include <vector>

#include "broker-bridge/api/plan.h"
#include "broker-bridge/core/run/run_view.h"

namespace edgejobs::core {

// One look at all of a plan's nodes: which match, which need a job, and why the others do not get one. It
// asks nodes for the inventories that it lacks, and changes nothing else.
class NodeReview {
 public:
  // What is known of a step's job.
  struct StepJob {
    const StatusTracker* tracker = nullptr;  // Null if it has no run in memory.
    bool is_retried = false;                 // Its failures are about to be forgiven.
    bool awaits_nodes = true;                // It goes on only once each node has been judged.
  };
  struct Subject {
    const std::string& plan;
    const api::PlanSpec& spec;
    const std::vector<std::string>& selected;
    std::vector<StepJob> jobs;                   // One for each step.
    std::optional<protocol::PlanRevision> open;  // The revision, if the plan may act on it.
  };

  NodeReview(Context& context, Nodes& nodes, Subject subject);

  // The online nodes that the step's job should take now, each with its first status.
  std::vector<NodeStatus> NodesFor(size_t step) const;
  // Which nodes are known to have the step. With kMostNodes, each online node has it too.
  enum class Spread { kIncomplete, kOnlineNodes, kMostNodes };
  Spread SpreadOf(size_t step) const;
  // Why the step's stages from `first` on cannot begin, or nothing: a stage must not be passed over because
  // its nodes are away.
  std::string FindStageWithoutNodes(size_t step, size_t first) const;
  // Whether a stage that has no node in the run has only nodes that have the step and are healthy. Nothing
  // while some are being asked.
  std::optional<bool> MaySkipStage(size_t step, size_t number) const;
  // Whether nodes are still to say what they have.
  bool AwaitsInventories() const { return awaits_inventories_; }
  // When time alone changes what it finds, as when a drifted node's next repair is due.
  std::optional<WallTime> NextLook() const { return next_look_; }

  // Fills in the counts, the lists of nodes and the conflict. `hold_up` is why no job takes nodes now, if so.
  void Show(std::string_view hold_up, api::PlanStatus& status) const;

 private:
  enum class Finding {
    kMatches,
    kInJob,
    kUnsure,  // It is being asked.
    kDiffers,
    kRepairable,
    kNotEnrolled,
    kNoTimeZone,
    kSuperseded,
    kFailed,
    kDriftReported,
    kDriftTooSoon,
    kDriftTooOften,
    kConflict,
  };
  struct Node {
    Finding finding = Finding::kMatches;
    uint8_t step = 0;  // The first that it does not have.
    bool online = false;
    bool has_inventory = false;
    bool is_changing = false;  // A change may restart its agent, or the device, and can still fail.
  };

  // The plan's nodes that a stage selects.
  struct StageNodes {
    size_t all = 0;
    size_t can_begin = 0;
    size_t unsure = 0;
    size_t done = 0;
    size_t unhealthy = 0;  // They have the step, and do not count as done.
  };

  void LookAgainAt(WallTime time) { next_look_ = std::min(next_look_.value_or(time), time); }
  StageNodes CountStage(size_t step, const Selector& selector) const;
  const NodeStatus* RecordOf(size_t step, const std::string& name) const;
  Node Examine(const std::string& name);
  Finding ExamineStep(size_t step, const std::string& name, bool online);
  api::PlanStep::Match MatchOf(size_t step, const std::string& name, bool online);
  Finding JudgeDifference(size_t step, const std::string& name, const NodeStatus* record, bool is_certain);
  Finding JudgeDrift(size_t step, const std::string& name, const NodeStatus* record);
  void TellRevision(const std::string& name, Finding finding);
  static bool NeedsJob(const Node& node);
  static api::PlanNodeState StateOf(const Node& node, bool is_held_up);
  std::string Explain(const std::string& name, const Node& node, std::string_view hold_up) const;

  Context& context_;
  Nodes& nodes_;
  const Subject subject_;
  std::vector<Node> reviewed_;  // In the order of `selected`.
  std::map<std::pair<size_t, const protocol::Inventory*>, api::PlanStep::Match> matches_;
  std::map<std::pair<bool, std::string_view>, size_t>
      rivals_;  // Nodes, by whether the rival is older, and its name.
  bool awaits_inventories_ = false;
  std::optional<WallTime> next_look_;
};

}  // namespace edgejobs::core
