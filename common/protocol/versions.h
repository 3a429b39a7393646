#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

// Versions as images are tagged with them, and as programs print them: perhaps a "v", two to four numbers,
// and perhaps a suffix. A tag cannot hold "+", so "-", "_" and "+" count as one. A suffix that begins with a
// word such as "rc" or "beta" marks a pre-release, and any other names a build: "k3s1", "alpine".
namespace edgejobs {

// Whether it is a version that can be a tag.
bool IsVersion(std::string_view text);

// The first version in what a program printed, such as "KubeEdge v1.21.0". One with three numbers goes before
// any other. A missing "v" is added.
std::optional<std::string> FindVersion(std::string_view output);

// By numbers, then a pre-release below its release, then by build if the two differ only in their numbers.
std::weak_ordering CompareVersions(std::string_view left, std::string_view right);

// Whether both name the very same build, as v1.30.3+site1 and 1.30.3-site1 do.
bool IsSameVersion(std::string_view left, std::string_view right);

// Whether a program that prints `version` can be the one that `tag` names. The suffixes may differ, unless
// they differ only in their numbers, as "site1" and "site2" do.
bool FitsTag(std::string_view version, std::string_view tag);

}  // namespace edgejobs
