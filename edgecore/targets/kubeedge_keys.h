#pragma once

#include <cstdint>
#include <span>
#include <string_view>

// The keys of edgecore.yaml. The file itself cannot tell, since EdgeCore leaves empty values out of it.
namespace edgejobs::targets {

// The table covers these releases of KubeEdge v1.
inline constexpr int64_t kEdgeCoreMinorFirst = 15;
inline constexpr int64_t kEdgeCoreMinorLast = 23;

// In a dotted path, "[]" stands for a list's items, and "*" for the keys of a free-form map.
struct EdgeCoreKeys {
  std::string_view parent;
  std::string_view names;  // Separated by spaces.
  int64_t first_minor = kEdgeCoreMinorFirst;
  int64_t last_minor = kEdgeCoreMinorLast;
};

std::span<const EdgeCoreKeys> EdgeCoreKeyTable();

}  // namespace edgejobs::targets
