#pragma once

#include <string>

#include "bench/driver/cluster.h"

namespace edgejobs::bench {

// Follows the bridge's Lease for as long as the cluster's loop runs.
class LeaseWatch {
 public:
  explicit LeaseWatch(Cluster& api);

  // Throws if the Lease has changed hands, or has gone without a renewal for so long that its holder must
  // have stepped down.
  void RequireKept() const;

 private:
  void Note(JsonView lease);

  std::string term_;  // Who holds it, and since when.
  bool changed_hands_ = false;
  double renewed_at_ = Seconds();
  double longest_gap_seconds_ = 0;
  kube::Watcher watcher_;
};

}  // namespace edgejobs::bench
