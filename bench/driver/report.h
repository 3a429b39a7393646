#pragma once

#include <string>
#include <vector>

#include "bench/driver/figures.h"

// A figure is a median, or the ratio of two. Its range is the widest that the runs allow.
namespace edgejobs::bench {

// Every reading, and then the figures against their targets. A figure whose trial failed has no value.
std::string FormatTables(const std::vector<Figure>& figures, const Measurements& measurements);

// {"figures": {NAME: NUMBER}, "readings": {NAME: [NUMBER]}, "caveats": {FIGURE: TEXT},
//  "failures": {TRIAL: TEXT}}
std::string FormatJson(const std::vector<Figure>& figures, const Measurements& measurements);

}  // namespace edgejobs::bench
