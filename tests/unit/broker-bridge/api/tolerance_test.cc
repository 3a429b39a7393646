#include "broker-bridge/api/tolerance.h"

#include <gtest/gtest.h>

namespace edgejobs::api {
namespace {

TEST(Tolerance, RoundsToItsOwnDecimals) {
  const std::tuple<const char*, size_t, size_t, bool> rows[] = {
      {"0.1", 1, 10, false},  {"0.1", 2, 10, true},    {"0.33", 1, 3, false},  {"0.333", 1, 3, false},
      {"0.125", 1, 8, false}, {"0.12", 1, 8, true},    {"0", 1, 20000, true},  {"0", 0, 1, false},
      {"1", 5, 5, false},     {"10%", 1, 10, false},   {"12.5%", 1, 8, false}, {" 0.1", 11, 100, true},
      {".5", 1, 2, false},    {"0.001", 2, 1000, true}};
  for (const auto& [text, failed, total, exceeded] : rows) {
    EXPECT_EQ(Tolerance::Parse(text).value().ExceededBy(failed, total), exceeded)
        << text << " " << failed << "/" << total;
  }
  for (const char* text : {"", "%", "1.1", "101%", "-0.1", "0,1", "1e-1", "0.1.2", "99999999999999999999"}) {
    EXPECT_FALSE(Tolerance::Parse(text)) << text;
  }
}

}  // namespace
}  // namespace edgejobs::api
