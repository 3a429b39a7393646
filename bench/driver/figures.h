#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/driver/trials.h"
#include "common/base/result.h"

namespace edgejobs::bench {

// A reading, or the ratio of two, and its target if it has one.
struct Figure {
  std::string name;
  Reading reading;
  std::optional<Reading> divisor;
  std::optional<double> at_most;
  std::optional<double> at_least;
};

// The figures that `only` names. If it is empty: those of the real agent, and all that fleets of these sizes
// give. The size 10,000 brings along the hard cases that have a size of their own, and the transfers.
Result<std::vector<Figure>> ChooseFigures(const std::vector<int64_t>& sizes,
                                          const std::vector<std::string>& only);

std::set<Trial> TrialsFor(const std::vector<Figure>& figures);

}  // namespace edgejobs::bench
