#pragma once

#include <fmt/core.h>

#include <string>

#include "tests/support/stack.h"

namespace edgejobs::test {

inline constexpr const char* kNode = "edge-1";

// Both registries and one containerd, shared by all tests of this program.
inline const Stack& NodeStack() {
  static const Stack stack({.only = "registry,containerd"});
  return stack;
}

// An image that the registry has and the node does not.
inline std::string NewImage(size_t layer_bytes = 1024, std::string_view registry = "REGISTRY") {
  static int count = 0;
  return NodeStack().PushImage(fmt::format("test/image{}:v1", ++count), layer_bytes, registry);
}

}  // namespace edgejobs::test
