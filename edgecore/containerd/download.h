#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "edgecore/containerd/pull_progress.h"

namespace edgejobs::containerd {

// How long containerd keeps what an unfinished pull has fetched.
inline constexpr Duration kPartialLifetime = 24h;

// A Download as a containerd lease. CRI's own lease ends with its call, and takes the partial layers along.
//
// Each attempt makes a lease of its own, because a lease cannot be prolonged, and because one that pulls
// share would be deleted under all but the first to finish. The leases of one image share a label. They live
// in containerd alone, so they outlast the agent, its journal and the run.
class LeasedDownload final : public pull::Download, private CallChain {
 public:
  // `in_use` names the leases of all attempts that are under way, and must outlive this.
  LeasedDownload(Client& client, std::set<std::string>& in_use, std::string_view image);
  ~LeasedDownload() override { in_use_.erase(lease_); }

  void Open(Client::Done<void> done) override;
  const std::string& Lease() const override { return lease_; }
  void Measure(bool pulled, Client::Done<std::optional<pull::Extent>> done) override;
  void Close(Ending ending, std::string_view failure, std::function<void()> done) override;

 private:
  void ListLeases(Client::Done<void> done);
  void CreateLease(Client::Done<void> done);
  void DeleteLeases(std::vector<std::string> doomed, bool at_once, std::function<void()> done);

  std::set<std::string>& in_use_;
  std::string image_key_;
  std::string lease_;
  std::vector<std::string> earlier_;
  std::chrono::nanoseconds since_ = std::chrono::nanoseconds::max();  // When the oldest lease was made.
  std::optional<PullProgress> survey_;                                // Set once the lease exists.
};

}  // namespace edgejobs::containerd
