#include "bench/driver/lease_watch.h"

#include <algorithm>

#include "broker-bridge/kube/leader_election.h"

namespace edgejobs::bench {

LeaseWatch::LeaseWatch(Cluster& api)
    : watcher_(api.Client(), {.collection = {"coordination.k8s.io/v1", "leases", "edgejobs"}},
               {.on_object = [this](JsonView lease) { Note(lease); }}) {
  api.Await("the Lease", [this] { return !term_.empty(); });
}

void LeaseWatch::Note(JsonView lease) {
  const JsonView spec = lease["spec"];
  const std::string term = fmt::format("{} {} {}", spec["holderIdentity"].String(),
                                       spec["acquireTime"].String(), spec["leaseTransitions"].Integer());
  if (!term_.empty() && term != term_) changed_hands_ = true;
  term_ = term;
  const double now = Seconds();
  longest_gap_seconds_ = std::max(longest_gap_seconds_, now - std::exchange(renewed_at_, now));
}

void LeaseWatch::RequireKept() const {
  if (changed_hands_) throw std::runtime_error("the Lease changed hands");
  const double gap_seconds = std::max(longest_gap_seconds_, Seconds() - renewed_at_);
  if (std::chrono::duration<double>(gap_seconds) >= kube::ElectionOptions().renew_deadline) {
    throw std::runtime_error(fmt::format("the Lease lapsed: it was not renewed for {:.1f} s", gap_seconds));
  }
}

}  // namespace edgejobs::bench
