#pragma once

#include <functional>

#include "common/base/time.h"

namespace edgejobs::test {

// Long enough for a loaded machine. Only a failing test waits it out.
inline constexpr Duration kWaitMax = 90s;

// Asks again and again until `holds` does, or the deadline passes: ASSERT_TRUE(Eventually([&] { ... })).
[[nodiscard]] bool Eventually(const std::function<bool()>& holds, Duration deadline = kWaitMax);

}  // namespace edgejobs::test
