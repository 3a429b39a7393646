#pragma once

// A bundled agent is a starter, and beside it a flat directory with its libraries. Older agents install newer
// ones by this rule, so it may not change.
namespace edgejobs::packaging {

// The directory's path is the starter's with this added.
inline constexpr const char* kLibrariesSuffix = ".libs";

}  // namespace edgejobs::packaging
