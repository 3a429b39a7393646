#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// Each parser that we wrote, with what must hold for any input. libFuzzer and a seeded test both run them.
namespace edgejobs::fuzz {

struct Target {
  std::string_view name;
  // Whether the parser accepted the input. It throws if a property is broken.
  bool (*check)(std::string_view input);
  std::vector<std::string> samples;  // Inputs that it accepts.
};

std::vector<Target> MessageTargets();
std::vector<Target> JobTargets();
std::vector<Target> FileTargets();
std::vector<Target> TransferTargets();

inline std::vector<Target> AllTargets() {
  std::vector<Target> all;
  for (const auto& group : {MessageTargets(), JobTargets(), FileTargets(), TransferTargets()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

inline void Require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

}  // namespace edgejobs::fuzz
