#pragma once

#include <string>

#include "broker-bridge/api/status_json.h"

// Made-up statuses, as the bridge's own code writes them.
namespace edgejobs::test {

inline constexpr const char* kShopImage = "registry.example/shop:v2";

// A pre-pull of kShopImage on edge-1 and so on, in mid-run. Of each hundred nodes, one has failed to pull,
// two are running, five are offline, twelve are queued and the rest have succeeded. One in 1,000 has timed
// out instead of succeeding.
api::JobStatus BusyPrePull(size_t nodes);

Json Written(const api::JobStatus& status, api::StatusLayout layout = {});

}  // namespace edgejobs::test
