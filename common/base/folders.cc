#include "common/base/folders.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>

namespace edgejobs {

Result<> MakeLastingFolder(const std::string& path, mode_t mode) {
  if (Exists(path)) return {};
  if (auto made = MakeLastingFolder(FolderOf(path), mode); !made) return made;
  if (auto made = MakeFolder(path, mode); !made) return made;
  return SyncFolderOf(path);
}

Result<> Move(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0) return SystemError("replace", to);
  return SyncFolderOf(to);
}

Result<> RemoveTree(const std::string& path) {
  if (unlink(path.c_str()) == 0 || errno == ENOENT) return {};
  if (errno != EISDIR) return SystemError("remove", path);
  const auto names = NamesIn(path);
  if (!names) return Forward(names);
  for (const std::string& name : *names) {
    if (auto removed = RemoveTree(fmt::format("{}/{}", path, name)); !removed) return removed;
  }
  if (rmdir(path.c_str()) != 0) return SystemError("remove", path);
  return {};
}

Result<bool> IsPresent(const std::string& path) {
  if (access(path.c_str(), F_OK) == 0) return true;
  if (errno == ENOENT) return false;
  return SystemError("read", path);
}

Result<std::vector<std::string>> NamesIn(const std::string& folder) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (!listing && errno == ENOENT) return names;
  if (!listing) return SystemError("list", folder);
  for (;;) {
    errno = 0;
    const dirent* entry = readdir(listing.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) return SystemError("list", folder);
  std::ranges::sort(names);
  return names;
}

std::string BaseNameOf(const std::string& path) { return path.substr(path.rfind('/') + 1); }

}  // namespace edgejobs
