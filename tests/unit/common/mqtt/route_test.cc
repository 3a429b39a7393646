#include "common/mqtt/route.h"

#include <gmock/gmock.h>

namespace edgejobs::mqtt {
namespace {

TEST(NoProxy, TakesDomainsPortsAndBlocks) {
  const std::tuple<const char*, const char*, bool> cases[] = {
      {"a.example", "*", true},
      {"a.example", "", false},
      {"a.example", "other, .EXAMPLE", true},
      {"a.example", "*.example", true},
      {"aexample", "example", false},
      {"a.example", "a.example:8883", true},
      {"a.example", "a.example:443", false},
      {"10.1.2.3", "10.0.0.0/15", true},
      {"10.2.2.3", "10.0.0.0/15", false},
      {"10.1.2.3", "10.1.2.3/99", false},
      {"fd00::1", "fd00::1", true},
      {"fd00::1", "fc00::/7", true},
  };
  for (const auto& [host, list, exempt] : cases)
    EXPECT_EQ(IsExempt({host, 8883}, list), exempt) << host << " " << list;
}

}  // namespace
}  // namespace edgejobs::mqtt
