#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "edgecore/runner/run_table.h"

namespace edgejobs::runner {

// Asks the bridge for the grant under which the node downloads and shares, renews it, and passes it on to the
// actions within the agent's own bandwidth limit. Nothing here is stored, so a restart ends every download
// until the next grant.
class GrantKeeper {
 public:
  GrantKeeper(Context& context, const RunTable& runs, int64_t own_limit)
      : context_(context), runs_(runs), own_limit_(own_limit) {}

  void On(DownloadChanged changed);
  void On(SharingChanged changed);
  void On(protocol::TransferGrant grant);
  // The node has connected, or a task has come again. The bridge may be a new one, which knows of no request.
  void OnBridgeHeard();

  // Call it after each event.
  void Advance();
  Instant NextWake() const;

 private:
  struct Download {
    protocol::DownloadRequest state;
    bool needs_grants = false;  // Else only the agent's own limit holds.
    std::optional<protocol::DownloadGrant> permitted;
  };

  protocol::DownloadGrant* HeldFor(const protocol::RunRef& run);
  bool HasBusiness() const;
  void DropEndedDownloads();
  void GiveUpUnusedSources();
  void Lapse();
  protocol::DownloadGrant PermitFor(const Download& download, int64_t own_share);
  void PassOn();
  void Ask();
  void AskBy(Instant time) { ask_at_ = std::min(ask_at_, time); }

  Context& context_;
  const RunTable& runs_;
  const int64_t own_limit_;
  std::map<RunKey, Download> downloads_;
  std::vector<std::string> addresses_;

  protocol::TransferGrant held_;
  Instant held_until_ = kNever;
  bool is_renewed_ = false;  // The actions are yet to hear of the new end.
  bool is_sharing_ = false;

  protocol::TransferRequest request_;  // The latest. Only its nonce counts.
  Instant nonce_made_at_;
  bool is_answered_ = true;
  int repeats_ = 0;
  Instant ask_at_ = kNever;
};

}  // namespace edgejobs::runner
