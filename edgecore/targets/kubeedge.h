#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "edgecore/targets/target.h"

// What the built-in target `kubeedge` knows of EdgeCore. It never runs that program, which takes --version
// for an order to start.
namespace edgejobs::targets {

// EdgeCore clears this value in its config once it has used it.
inline constexpr std::string_view kEdgeCoreTokenKey = "modules.edgeHub.token";

// Whether a command's first word names the target's EdgeCore.
bool IsEdgeCore(const Target& target, const std::string& program);

// From the Go build information in the installed program. A build without that must be of v1.21 or later,
// which writes `edgecoreVersion` to its config when it starts.
Result<std::string> EdgeCoreVersion(const Target& target);

// Refuses a field that this version of EdgeCore would ignore. An empty version has only the keys of all.
Result<> CheckEdgeCoreKeys(std::string_view version, const StringMap& fields);

// EdgeCoreKeyTable covers these releases of KubeEdge v1.
inline constexpr int64_t kEdgeCoreMinorFirst = 15;
inline constexpr int64_t kEdgeCoreMinorLast = 23;

// In a dotted path, "[]" stands for a list's items, and "*" for the keys of a free-form map.
struct EdgeCoreKeys {
  std::string_view parent;
  std::string_view names;  // Separated by spaces.
  int64_t first_minor = kEdgeCoreMinorFirst;
  int64_t last_minor = kEdgeCoreMinorLast;
};

// The keys of edgecore.yaml. The file itself cannot tell, since EdgeCore leaves empty values out of it.
std::span<const EdgeCoreKeys> EdgeCoreKeyTable();

}  // namespace edgejobs::targets
