#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/core/run/failure_policy.h"

namespace edgejobs::core {

// The health checks at the end of a stage's soak. Each node that succeeded is asked until it passes, and is
// unhealthy if it has not by the timeout.
class HealthRound {
 public:
  // Nodes, each with the reason that it last gave.
  using Failures = std::map<size_t, std::string>;

  explicit HealthRound(const RunView& run);

  // False if the report is not for this round.
  bool OnReport(size_t node, const protocol::HealthReport& report);
  // Once the round is over, the nodes that are unhealthy.
  std::optional<Failures> Advance();

  Instant NextWake() const;
  WallTime Deadline() const { return began_.wall + run_.policy.Timeout(); }

 private:
  void Ask();

  const RunView& run_;
  const std::string nonce_;
  Now began_;  // When the last node was first asked.
  Failures not_passed_;
  Instant ask_at_;
  size_t next_ = 0;  // The nodes before it have been asked this time round.
  int asks_ = 0;
};

// Moves a run through `spec.rollout.stages`: it picks each stage's nodes, and lets the next stage begin once
// this one has passed, soaked and passed again.
class Stages {
 public:
  struct Assignment {
    size_t node;
    size_t stage;  // Zero takes the node out of its stage.
  };

  // What the run must record to take a stage one step further.
  struct Step {
    std::optional<StageProgress> progress;
    HealthRound::Failures unhealthy;
    std::optional<Halt> halt;
  };

  explicit Stages(const RunView& run) : run_(run) {}

  // Whether a pending node may start, or get a go-ahead.
  bool Admits(const NodeStatus& node) const {
    return Current() == nullptr || node.stage != 0 || node.IsCommitted();
  }
  // Whether no listed stage is left, so that the run may end.
  bool AreOver() const { return Current() == nullptr || exhausted_; }
  // Whether the current stage has a node that has not ended.
  bool HasUnfinishedNodes() const;

  // The changes that bring the current stage's nodes in line with the spec and with who is online. Nothing if
  // it is not time to pick them again.
  std::optional<std::vector<Assignment>> Fill();
  void OnNodesChanged() { must_fill_ = true; }
  void OnEdit();

  // Once the stage's nodes have ended, its next step: the soak, the health checks, then the verdict. Nothing
  // while it must wait. Apply each step before asking again.
  std::optional<Step> Advance(bool blocked);
  // Whether a plan's run has come to a stage that has none of its nodes, and has nodes behind it. Only the
  // plan knows whether that stage's nodes all match.
  bool IsEmpty() const;
  // The step past such a stage.
  Step Skip() const;
  bool OnHealthReport(size_t node, const protocol::HealthReport& report);

  std::optional<Wait> Waiting() const;
  Instant NextWake() const;

 private:
  const Stage* Current() const;
  size_t Number() const { return run_.tracker.Status().stage.number; }
  bool IsDrained() const;
  bool HasNoNodes() const;
  bool IsIdle() const;
  std::optional<std::string> FindFailure() const;
  std::optional<WallTime> SoakEnd() const;
  std::optional<Step> CheckHealth();
  Step Judge();

  const RunView& run_;
  std::optional<HealthRound> health_;
  std::optional<size_t> filled_;  // The stage that Fill last looked at.
  bool must_fill_ = false;
  bool exhausted_ = false;  // No node is left for the stages to guard.
  Instant fill_at_;
};

}  // namespace edgejobs::core
