#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/files.h"

// How a change reads and copies whole trees of files. No call follows a symbolic link below the directory
// that it is given, so nothing in a tree can lead it outside. `shown` is only for messages.
namespace edgejobs::update {

inline constexpr int64_t kTreeEntriesMax = 1'000'000;
inline constexpr size_t kTreeDepthMax = 100;

Result<Descriptor> OpenDirectory(const std::string& path);
// Empty if it is no symbolic link. An absolute `name` needs no directory.
std::string TargetOfLink(const Descriptor& directory, const std::string& name);

struct TreeSize {
  int64_t bytes = 0;  // On a disk.
  int64_t entries = 0;
};

// Refuses a tree that has anything but files, directories and links, or whose programs are all for another
// machine.
Result<TreeSize> InspectTree(const Descriptor& root, const std::string& shown);

// Makes the directory `name`, with the tree's modes, owners, times, links and extended attributes. It does
// not sync.
Result<> CopyTree(const Descriptor& root, const Descriptor& into, const std::string& name,
                  const std::string& shown);

// Whether they differ only in times, and at or below the relative paths in `ignored`.
Result<bool> AreSameTrees(const std::string& left, const std::string& right,
                          const std::vector<std::string>& ignored);

// Refuses a relative path that is a symbolic link in the tree, or lies below anything but directories.
Result<> CheckNoLinkOnPath(const std::string& root, const std::string& path);

// Gives the tree `to` what the tree `from` has at a relative path, by hard links, in place of its own. It
// does nothing if `from` has nothing there.
Result<> LinkPath(const std::string& from, const std::string& to, const std::string& path);

}  // namespace edgejobs::update
