#pragma once

#include <string>
#include <vector>

#include "broker-bridge/api/status.h"
#include "common/base/json.h"

// `status.packedNodes`: how far each node of a large job has come, without its name. The names are in
// NodeSets, in the same order. docs/reference/jobs.md gives the format.
namespace edgejobs::api {

// Only the start of each attempt is kept, or those of 100,000 nodes would not fit.
inline constexpr size_t kPackedAttemptBytes = 8;

// As it was read, and not yet unpacked.
struct PackedNodes {
  struct State {
    NodeStatus node;
    size_t count = 0;
  };

  std::vector<std::string> SetNames() const;

  int64_t version = 0;
  std::vector<NodeSetRef> sets;
  std::vector<State> states;
  std::string data;
};

Json PackNodes(const JobStatus& status, bool with_keys);
PackedNodes ReadPackedNodes(JsonView packed);

// Every node, without its name and its detail. It takes any `packed`.
Result<std::vector<NodeStatus>> UnpackNodes(const PackedNodes& packed);

}  // namespace edgejobs::api
