#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/result.h"

namespace edgejobs::api {

// The share of a job's nodes that may fail, as an exact decimal. The default is 0.1.
class Tolerance {
 public:
  // Takes a decimal from 0 to 1, or a percentage.
  static Result<Tolerance> Parse(std::string_view text);

  // Whether failed / total, rounded half up to the tolerance's decimals (at least two), is above it.
  // Zero is exceeded by any failure, however large the job.
  bool ExceededBy(size_t failed, size_t total) const;

  std::string ToString() const;

 private:
  uint64_t units_ = 10;
  uint64_t units_in_one_ = 100;
};

}  // namespace edgejobs::api
