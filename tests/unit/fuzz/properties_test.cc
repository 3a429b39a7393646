#include <gtest/gtest.h>

#include <array>

#include "common/base/random.h"
#include "tests/unit/fuzz/targets/targets.h"

namespace edgejobs::fuzz {
namespace {

constexpr uint64_t kSeeds = 1000;

void Mutate(std::string& input, Random& random) {
  constexpr std::array<std::string_view, 24> kPieces = {"\"",
                                                        "'",
                                                        "\\",
                                                        "\n",
                                                        "\r\n",
                                                        " ",
                                                        ": ",
                                                        "- ",
                                                        "#",
                                                        "[",
                                                        "]",
                                                        "{",
                                                        "}",
                                                        ",",
                                                        ".",
                                                        "/",
                                                        "-",
                                                        "0",
                                                        "%",
                                                        "é",
                                                        "\ufeff",
                                                        "\\u0000",
                                                        "999999999999",
                                                        "9223372036854775807"};
  const size_t at = random.Below(input.size() + 1);
  const size_t length = 1 + random.Below(8);
  switch (random.Below(4)) {
    case 0: input.erase(at, length); break;
    case 1: input.insert(at, input.substr(random.Below(input.size() + 1), length)); break;
    case 2: input.insert(at, kPieces.at(random.Below(kPieces.size()))); break;
    default: input.replace(at, 1, 1, static_cast<char>(random.Below(256)));
  }
}

TEST(Parsers, AcceptTheirSamples) {
  for (const Target& target : AllTargets()) {
    for (const std::string& sample : target.samples)
      EXPECT_TRUE(target.check(sample)) << target.name << ": " << sample;
  }
}

TEST(Parsers, KeepTheirPropertiesOnDamagedSamples) {
  for (const Target& target : AllTargets()) {
    uint64_t accepted = 0;
    for (uint64_t seed = 0; seed < kSeeds; ++seed) {
      Random random(seed);
      std::string input = target.samples[seed % target.samples.size()];
      for (uint64_t count = 1 + random.Below(3); count > 0; --count) Mutate(input, random);
      try {
        accepted += target.check(input) ? 1 : 0;
      } catch (const std::exception& broken) {
        ADD_FAILURE() << target.name << ", seed " << seed << ": " << broken.what() << "\n"
                      << testing::PrintToString(input);
        break;
      }
    }
    EXPECT_LT(accepted, kSeeds) << target.name << " refuses nothing";
  }
}

}  // namespace
}  // namespace edgejobs::fuzz
