#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/protocol/messages.h"

// What a node keeps across a restart.
namespace edgejobs::runner {

inline constexpr size_t kClosedRunsMax = 1000;

// What tells one run from every other. A job's name does not.
struct RunKey {
  std::string uid;
  int64_t number = 0;

  auto operator<=>(const RunKey&) const = default;
};

inline RunKey KeyOf(const protocol::RunRef& run) { return {run.job.uid, run.number}; }

// One run in the journal. Once its result is final, it keeps nothing else.
struct Entry {
  protocol::TaskResult result;  // Without its hold, and without bytes_pulled, which belongs to the node.
  protocol::TaskSpec spec;
  std::string sealed_credentials;
  int64_t starts = 0;         // How often the current action has been started.
  bool has_go_ahead = false;  // The hold before the current action has been passed.
  bool confirmed = false;     // On the device. It is kept so that a restart can count the lapse.
  int64_t lapses = 0;         // Of confirmations, at the current hold.

  bool operator==(const Entry&) const = default;
};

struct ClientCertificate {
  std::string pem;  // Empty if there is none.
  std::optional<WallTime> expiry;
  std::string authority;  // If set, the fleet's CA as it was when this was issued.
};

// The join file's bridge keys and certificate, or what the bridge has replaced them with.
struct TrustState {
  std::vector<PublicKey> bridge_keys;  // The newest is last.
  ClientCertificate accepted;
  ClientCertificate renewed;  // Not yet accepted by the broker.
};

// What tells a cluster that it has gone back in time.
struct PlanMemory {
  std::vector<protocol::PlanRevision> revisions;
  std::string last_change;  // As in an inventory.
};

// What is on the disk when a node starts.
struct Memory {
  std::vector<Entry> open;
  std::vector<RunKey> closed;  // Oldest first.
  int64_t bytes_pulled = 0;
  TrustState trust;
  PlanMemory plans;
};

}  // namespace edgejobs::runner
