#pragma once

#include <string>

#include "broker-bridge/metrics/snapshot.h"

namespace edgejobs::metrics {

inline constexpr const char* kMetricsContentType = "text/plain; version=0.0.4; charset=utf-8";

// The readings and the process's own use of the machine, in Prometheus's text format. Each label has few
// values, and those that come from outside are escaped. What only the leader knows is left out on a standby,
// where a zero would be false.
std::string WriteMetrics(const MetricsSnapshot& snapshot, WallTime started);

}  // namespace edgejobs::metrics
