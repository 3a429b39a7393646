#pragma once

#include <optional>

#include "broker-bridge/rollout/context.h"
#include "broker-bridge/rollout/ledger.h"

namespace edgejobs::rollout {

// Announces a job's turning points, each once it is stored.
class Announcer {
 public:
  Announcer(Context& context, protocol::JobRef job) : context_(context), job_(std::move(job)) {}

  // What this status holds is no news.
  void Assume(const Ledger& ledger) { told_ = MilestoneOf(ledger); }
  void OnWriting(const Ledger& ledger);
  void OnStored();

 private:
  struct Milestone {
    int64_t run = 0;
    size_t stage = 0;
    std::string halt;
    std::optional<JobPhase> phase;
    bool restored = false;
  };

  static Milestone MilestoneOf(const Ledger& ledger);

  Context& context_;
  const protocol::JobRef job_;
  Milestone told_;
  Milestone writing_;
  std::vector<Announce> news_;
};

}  // namespace edgejobs::rollout
