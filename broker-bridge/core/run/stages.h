#pragma once

#include <optional>

#include "broker-bridge/core/run/health_round.h"

namespace edgejobs::core {

// Moves a run through `spec.rollout.stages`: it picks each stage's nodes, and lets the next stage begin once
// this one has passed, soaked and passed again.
class Stages {
 public:
  explicit Stages(const Scope& scope) : scope_(scope) {}

  // Whether a pending node may start, or be released.
  bool Admits(const NodeStatus& node) const {
    return Current() == nullptr || node.stage != 0 || node.IsCommitted();
  }
  // Whether no listed stage is left, so that the run may end.
  bool AreOver() const { return Current() == nullptr || exhausted_; }

  // Brings the current stage's nodes in line with the spec and with who is online. True if it looked, and
  // then Admits may answer differently.
  bool Fill();
  void OnDevicesChanged() { must_fill_ = true; }
  void OnEdit();

  // Judges the stage once its nodes have ended. True if that led to the next stage, a pause or a stop.
  bool Advance(bool connected);
  bool OnHealthReport(size_t node, const protocol::HealthReport& report);

  std::optional<Wait> Waiting() const;
  Instant NextWake() const;

 private:
  const Stage* Current() const;
  size_t Number() const { return scope_.tracker.Status().stage.number; }
  bool IsDrained() const;
  std::string Shortfall() const;
  std::optional<WallTime> SoakEnd() const;
  bool SoakAndCheck(bool connected);

  const Scope& scope_;
  std::optional<HealthRound> health_;
  std::optional<size_t> filled_;  // The stage that Fill last looked at.
  bool must_fill_ = false;
  bool exhausted_ = false;  // No node is left for the stages to guard.
  Instant fill_at_;
};

}  // namespace edgejobs::core
