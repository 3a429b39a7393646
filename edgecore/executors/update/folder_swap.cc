#include "edgecore/executors/update/folder_swap.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "common/base/text.h"
#include "edgecore/executors/update/staging.h"
#include "edgecore/executors/update/trees.h"

namespace edgejobs::update {
namespace {

constexpr const char* kSpareName = "tree";
// For the service's own writes, and for the directories of kept paths.
constexpr int64_t kSpareDiskBytes = 4 << 20;

using FileStatus = struct stat;

std::optional<FileStatus> StatusOf(const std::string& path) {
  FileStatus status{};
  return lstat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

bool IsOnOverlay(const std::string& path) {
  struct statfs disk {};
  return statfs(path.c_str(), &disk) == 0 && disk.f_type == OVERLAYFS_SUPER_MAGIC;
}

// It tells two directories apart through renames and reboots, and is zero if nothing does. An overlay file
// system gives its directories new inode numbers at each mount, so there it is the time of birth.
uint64_t TreeIdOf(const std::string& path) {
  struct statx status {};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &status) != 0) return 0;
  if (!IsOnOverlay(path)) return status.stx_ino;
  return (status.stx_mask & STATX_BTIME) == 0
             ? 0
             : status.stx_btime.tv_sec * 1'000'000'000ULL + status.stx_btime.tv_nsec;
}

std::string Beside(const std::string& folder, std::string_view purpose) {
  return fmt::format("{}/.edgejobs-{}.{}", DirectoryOf(folder), purpose, BaseNameOf(folder));
}

bool Exchange(const std::string& one, const std::string& other) {
  return renameat2(AT_FDCWD, one.c_str(), AT_FDCWD, other.c_str(), RENAME_EXCHANGE) == 0;
}

Result<> SyncDiskOf(const std::string& path) {
  const auto directory = OpenDirectory(path);
  if (!directory) return Forward(directory);
  return syncfs(directory->Get()) == 0 ? Result<>() : SystemError("write", path);
}

Result<> CheckNoMountIn(const std::string& folder) {
  std::string listed;  // As the kernel writes it.
  for (const char c : folder)
    listed +=
        c == ' ' || c == '\t' || c == '\n' || c == '\\' ? fmt::format("\\{:03o}", int{c}) : std::string(1, c);
  const auto mounts = ReadFile("/proc/self/mountinfo");
  if (!mounts) return Forward(mounts);
  for (const std::string_view line : Split(*mounts, '\n')) {
    const std::vector<std::string_view> fields = Split(line, ' ');
    if (fields.size() > 4 && fmt::format("{}/", fields[4]).starts_with(listed + "/"))
      return Invalid("{} is a mount point; mount the directory above the folder, or one outside it",
                     fields[4]);
  }
  return {};
}

// Such a directory has one link. A change of its mode, even to the same, makes one of the lower layer into
// one.
bool IsMergedByOverlay(const std::string& folder, mode_t mode) {
  return IsOnOverlay(folder) && chmod(folder.c_str(), mode & ALLPERMS) == 0 &&
         StatusOf(folder).value_or(FileStatus()).st_nlink == 1;
}

Result<> CheckSpace(const std::string& directory, const TreeSize& size) {
  struct statfs disk {};
  if (statfs(directory.c_str(), &disk) != 0) return SystemError("measure the disk of", directory);
  const auto free_bytes = static_cast<int64_t>(disk.f_bavail) * static_cast<int64_t>(disk.f_bsize);
  if (const int64_t needed = size.bytes + kSpareDiskBytes; free_bytes < needed) {
    return Invalid("too little space: the new tree needs {} MiB beside the old one, and {} has {} MiB free",
                   (needed >> 20) + 1, directory, free_bytes >> 20);
  }
  if (disk.f_files == 0 || std::cmp_less(size.entries, disk.f_ffree)) return {};
  return Invalid("too little space: the new tree has {} files, and {} has {} inodes free", size.entries,
                 directory, disk.f_ffree);
}

// The paths that carry over, relative to the folder. For a symbolic link, so does all that it leads to there.
std::vector<std::string> KeptIn(const targets::Target& target, const std::string& destination,
                                const std::string& folder) {
  constexpr int kLinksMax = 8;
  std::set<std::string> kept;
  for (std::string path : target.KeptPaths(destination)) {
    if (path.starts_with(destination + "/")) kept.insert(path.substr(destination.size() + 1));
    for (int links = 0; links < kLinksMax; ++links) {
      path = fmt::format("{}/{}", ResolveLinks(DirectoryOf(path)).value_or(""), BaseNameOf(path));
      if (path.starts_with(folder + "/") && !path.ends_with("/.") && !path.ends_with("/.."))
        kept.insert(path.substr(folder.size() + 1));
      std::string next = TargetOfLink(Descriptor(), path);
      while (next.ends_with('/')) next.pop_back();
      if (next.empty()) break;
      path = next.starts_with('/') ? next : fmt::format("{}/{}", DirectoryOf(path), next);
    }
  }
  return {kept.begin(), kept.end()};
}

// A kept path takes along what is below it.
std::vector<std::string> Outermost(std::vector<std::string> paths) {
  std::erase_if(paths, [all = paths](const std::string& path) {
    return std::ranges::any_of(all, [&](const std::string& other) { return path.starts_with(other + "/"); });
  });
  return paths;
}

}  // namespace

Result<std::vector<Record::Folder>> FoldersOf(const targets::Target& target) {
  std::vector<Record::Folder> folders;
  for (const auto& [source, destination] : target.directories) {
    const auto path = ResolveLinks(destination);
    if (!path) return Forward(path);
    folders.push_back({.source = source, .path = *path, .kept = KeptIn(target, destination, *path)});
  }
  return folders;
}

FolderSwap::FolderSwap(const Record::Folder& folder, const std::string& run_id)
    : folder_(folder), holder_(Beside(folder.path, run_id)), spare_(holder_ + "/" + kSpareName) {}

Result<> FolderSwap::MakeHolder() const {
  if (auto made = MakeDurableDirectory(DirectoryOf(holder_), 0755); !made) return made;
  if (auto made = MakeDurableDirectory(holder_, 0700); !made) return made;
  // Others may write to the directory above, and could have put something here first.
  const auto status = StatusOf(holder_);
  if (!status || !S_ISDIR(status->st_mode) || status->st_uid != geteuid())
    return Invalid("{} is in the way", holder_);
  removexattr(holder_.c_str(), "system.posix_acl_default");
  return {};
}

Result<> FolderSwap::CheckSwappable() const {
  const auto check = [this]() -> Result<> {
    const std::string& path = folder_.path;
    if (auto checked = CheckNoMountIn(path); !checked) return checked;
    if (auto made = MakeHolder(); !made) return made;
    if (TreeIdOf(holder_) == 0)
      return Invalid("it is on an overlay file system that keeps no times of birth");
    if (const auto status = StatusOf(path)) {
      if (!S_ISDIR(status->st_mode)) return Invalid("it is not a directory");
      if (IsLocked(path)) return Invalid("it is immutable or append-only; clear that with chattr");
      if (IsMergedByOverlay(path, status->st_mode))
        return Invalid("it is in a lower layer of an overlay file system");
    }
    std::vector<std::string> moved = Outermost(folder_.kept);
    for (const std::string& kept : moved) {
      if (auto plain = CheckNoLinkOnPath(path, DirectoryOf(kept)); !plain) return plain;
    }
    moved.emplace_back(".");
    for (const std::string& part : moved) {
      const auto status = StatusOf(fmt::format("{}/{}", path, part));
      if (status && S_ISDIR(status->st_mode) &&
          status->st_dev != StatusOf(holder_).value_or(FileStatus()).st_dev)
        return Invalid("{}/{} is a subvolume of its own", path, part);
    }
    const std::string one = holder_ + "/one";
    const std::string other = holder_ + "/other";
    if (MakeDirectory(one, 0700) && MakeDirectory(other, 0700) && Exchange(one, other) &&
        rmdir(one.c_str()) == 0 && rmdir(other.c_str()) == 0)
      return {};
    return SystemError("exchange two directories in", DirectoryOf(path));
  };
  const Result<> checked = check();
  return checked ? checked
                 : Invalid("the folder {} cannot be swapped: {}", folder_.path, checked.error().message);
}

Result<uint64_t> FolderSwap::Stage(const Descriptor& tree, const std::string& shown) const {
  const auto size = InspectTree(tree, shown);
  if (!size) return Forward(size);
  Result<> staged = MakeHolder();
  if (staged) staged = RemoveTree(spare_);
  if (staged) staged = CheckSpace(DirectoryOf(holder_), *size);
  const auto holder = staged ? OpenDirectory(holder_) : Forward(staged);
  staged = holder ? CopyTree(tree, *holder, kSpareName, shown) : Forward(holder);
  if (!staged) return Forward(staged);
  // A later config change would write through such a link.
  for (const std::string& kept : folder_.kept) {
    if (auto plain = CheckNoLinkOnPath(spare_, kept); !plain)
      return plain.error().In("in the image's " + shown);
  }
  if (auto synced = SyncDiskOf(holder_); !synced) return Forward(synced);
  return TreeIdOf(spare_);
}

Result<> FolderSwap::CheckStaged() const {
  if (folder_.new_id != 0 && TreeIdOf(spare_) == folder_.new_id) return {};
  return Invalid("the new tree is no longer in {}; retry the job", holder_);
}

Result<bool> FolderSwap::IsAlreadySame() const { return AreSameTrees(spare_, folder_.path, folder_.kept); }

bool FolderSwap::HasNewTree() const {
  return folder_.new_id != 0 && TreeIdOf(folder_.path) == folder_.new_id;
}

Result<> FolderSwap::SwitchTo(bool new_tree) const {
  if (!HasNewTree() && Exists(spare_) && !CheckStaged())
    return Invalid("neither {} nor {} is the tree that was staged", folder_.path, spare_);
  // The agent may have died between the exchange and its sync.
  if (HasNewTree() == new_tree) return SyncDirectoryOf(folder_.path);
  if (auto staged = new_tree ? CheckStaged() : Result<>(); !staged) return staged;
  if (auto made = MakeDurableDirectory(folder_.path, 0755); !made) return made;
  for (const std::string& kept : Outermost(folder_.kept)) {
    if (auto linked = LinkPath(folder_.path, spare_, kept); !linked)
      return linked.error().In("cannot keep " + kept);
  }
  if (auto synced = SyncDiskOf(holder_); !synced) return synced;
  if (!Exchange(spare_, folder_.path)) return SystemError("swap", folder_.path);
  return SyncDirectoryOf(folder_.path);
}

Result<> FolderSwap::CleanUp() const {
  // Whatever else is there may be the only copy of the old tree.
  if (folder_.new_id == 0 || !Exists(spare_) || CheckStaged()) return RemoveTree(holder_);
  // Its links would keep the space of data that the service deletes.
  for (const std::string& kept : Outermost(folder_.kept)) {
    if (!StatusOf(fmt::format("{}/{}", folder_.path, kept)) || !CheckNoLinkOnPath(spare_, kept)) continue;
    if (auto removed = RemoveTree(fmt::format("{}/{}", spare_, kept)); !removed) return removed;
  }
  const std::string previous = Beside(folder_.path, "previous");
  const Result<> removed = RemoveTree(previous);
  return removed ? Move(holder_, previous) : removed;
}

Result<> ForEachFolder(const Record& record, const Workspace& workspace,
                       const std::function<Result<>(const FolderSwap&)>& act) {
  for (const Record::Folder& folder : record.folders) {
    if (auto done = act(FolderSwap(folder, workspace.Id())); !done) return done;
  }
  return {};
}

}  // namespace edgejobs::update
