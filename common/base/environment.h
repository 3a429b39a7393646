#pragma once

#include <cstdlib>
#include <string>

namespace edgejobs {

// Empty if it is not set.
inline std::string EnvironmentVariable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

inline std::string EitherVariable(const char* first, const char* second) {
  const std::string value = EnvironmentVariable(first);
  return value.empty() ? EnvironmentVariable(second) : value;
}

}  // namespace edgejobs
