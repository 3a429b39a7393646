#pragma once

#include <optional>

#include "broker-bridge/core/run/sites.h"
#include "broker-bridge/core/run/stages.h"
#include "broker-bridge/core/run/windows.h"

namespace edgejobs::core {

// Says why a pending node may not take a slot.
class Gates {
 public:
  struct Answer {
    ReasonCode reason_code = ReasonCode::kQueued;  // Queued means that only a slot is missing.
    std::string reason;                            // Empty if the code says it all.
  };

  Gates(const RunView& run, const Stages& stages, const Sites& sites)
      : run_(run), stages_(stages), sites_(sites) {}

  // Checks the conditions that all nodes share. True if Ask may now answer differently for any of them.
  bool Refresh();
  void OnEdit() {
    seen_.reset();
    windows_.OnEdit();
    download_windows_.OnEdit();
  }
  void SetDraining(bool draining) { draining_ = draining; }

  // `needs` is what the node last asked for at its hold, if this bridge has heard that.
  Answer Ask(const NodeStatus& node, std::optional<protocol::Consent> needs) const;
  bool IsConfirmed(const NodeStatus& node) const;
  // Whether a node that is confirmed has not ended yet.
  bool HasUnusedConfirmation() const;
  bool HasConsent(const NodeStatus& node, protocol::Consent needs) const;

  bool IsInsideWindow(const NodeStatus& node) const { return windows_.IsOpenFor(node.name).value_or(false); }

  // Why a node in progress must not download now, if so.
  std::optional<std::string> WhySuspended(const NodeStatus& node) const;

  std::optional<Wait> Waiting();
  Instant NextWake() const { return std::min(windows_.NextWake(), download_windows_.NextWake()); }

 private:
  struct Conditions {
    bool stopped = false;
    bool paused = false;
    bool draining = false;
    uint64_t window_changes = 0;
    size_t stage = 0;
    int slowest_position = 0;
    uint64_t lock_changes = 0;
    uint64_t busy_changes = 0;
    uint64_t claim_changes = 0;

    bool operator==(const Conditions&) const = default;
  };

  std::string DescribeBlockers() const;
  Answer AskAllButPresence(const NodeStatus& node, std::optional<protocol::Consent> needs) const;
  Answer AskRolloutWindow(const NodeStatus& node) const;
  Answer AskWindow(const Windows& windows, const NodeStatus& node) const;
  Answer AskDownloadWindow(const NodeStatus& node) const;
  Answer AskSite(const NodeStatus& node) const;
  Answer AskOtherJobs(const NodeStatus& node) const;
  Answer AskGroup(const NodeStatus& node) const;

  const RunView& run_;
  const Stages& stages_;
  const Sites& sites_;
  Windows windows_{run_, run_.policy.window};
  Windows download_windows_{run_, run_.policy.transfer.window};
  std::optional<Conditions> seen_;
  Conditions now_;
  bool draining_ = false;  // A new run waits for this one's nodes in progress.
  // DescribeBlockers visits every node, so its answer is kept until the locks or the count of nodes change.
  std::string blockers_;
  std::pair<uint64_t, size_t> blockers_as_of_;
};

}  // namespace edgejobs::core
