#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "common/base/time.h"

namespace edgejobs {

// A state machine's only source of chance, so that a simulation can replay it.
class Random {
 public:
  // SplitMix64. One output gives away all later ones, so outside tests it is only for jitter.
  explicit Random(uint64_t seed) : state_(seed) {}

  // Takes every number from `source`. With RandomSeed from crypto/keys.h, nobody can predict a nonce.
  static Random From(uint64_t (*source)()) {
    Random random(0);
    random.source_ = source;
    return random;
  }

  uint64_t Next() {
    if (source_ != nullptr) return source_();
    uint64_t mixed = (state_ += 0x9e3779b97f4a7c15);
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }

  // From 0 to bound - 1.
  uint64_t Below(uint64_t bound) { return Next() % bound; }

  // Sixteen hex digits.
  std::string Id() { return fmt::format("{:016x}", Next()); }

 private:
  uint64_t state_;
  uint64_t (*source_)() = nullptr;
};

// Waits that double up to a limit, each shortened by up to a quarter so that a fleet does not move in step.
struct Backoff {
  Duration first;
  Duration longest;

  // The wait after `earlier_waits` others.
  Duration Wait(int earlier_waits, Random& random) const {
    const Duration full = std::min(longest, first * (int64_t{1} << std::min(earlier_waits, 24)));
    return full - Duration(random.Below(full.count() / 4 + 1));
  }
};

}  // namespace edgejobs
