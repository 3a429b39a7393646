#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace edgejobs {

// The wire names of an enumeration, in the order of its values.
template <typename Enum, size_t kCount>
struct EnumNames {
  std::array<std::string_view, kCount> names;

  constexpr std::string_view Of(Enum value) const { return names.at(static_cast<size_t>(value)); }

  constexpr std::optional<Enum> Parse(std::string_view name) const {
    for (size_t i = 0; i < kCount; ++i) {
      if (names[i] == name) return static_cast<Enum>(i);
    }
    return std::nullopt;
  }
};

}  // namespace edgejobs
