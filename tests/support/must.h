#pragma once

#include <stdexcept>
#include <type_traits>
#include <utility>

#include "common/base/result.h"

namespace edgejobs::test {

// The value of a step that a test relies on. Like all of tests/support, it throws if the step failed, which
// GoogleTest reports as the test's failure.
template <typename T>
T Must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace edgejobs::test
