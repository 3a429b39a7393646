#pragma once

#include <map>

#include "edgecore/runner/effects.h"

namespace edgejobs::simulation {

// A node's journal. A write can be read at once, but only a sync makes it sure to survive a crash.
class Disk {
 public:
  struct Content {
    std::map<runner::RunKey, runner::Entry> open;
    std::map<runner::RunKey, protocol::TaskResult> closed;
    int64_t bytes_pulled = 0;
    std::optional<runner::TrustState> trust;  // None until the bridge has replaced a key.
    runner::PlanMemory plans;
  };

  const Content& Read() const { return written_; }
  runner::Memory Load() const;

  void Write(const runner::Save& save);
  void Write(const runner::Archive& archive);
  // These two have files of their own, each synced as it is written.
  void Write(const runner::SaveTrust& save) { written_.trust = synced_.trust = save.state; }
  void Write(const runner::SavePlans& save) { written_.plans = synced_.plans = save.plans; }
  void Sync() { synced_ = written_; }
  void LoseUnsynced() { written_ = synced_; }

 private:
  Content written_;
  Content synced_;
};

}  // namespace edgejobs::simulation
