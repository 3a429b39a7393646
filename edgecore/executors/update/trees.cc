#include "edgecore/executors/update/trees.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <memory>

#include "common/base/text.h"
#include "edgecore/executors/update/staging.h"

// The linker puts it at this program's own header.
extern "C" const ElfW(Ehdr) kOwnElfHeader asm("__ehdr_start");

namespace edgejobs::update {
namespace {

constexpr int64_t kDiskBlockBytes = 4096;
constexpr int kReadFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

struct TreeEntry {
  const Descriptor& directory;
  std::string name;
  std::string path;  // Begins with the path that the walk was given.
  struct stat status {};

  Descriptor Open() const { return Descriptor(openat(directory.Get(), name.c_str(), kReadFlags)); }
};

struct Visitor {
  // Gives whether to go into it, if it is a directory.
  std::function<Result<bool>(const TreeEntry&)> enter;
  std::function<Result<>(const TreeEntry&, const Descriptor& directory)> leave;
};

Result<std::vector<std::string>> ListDirectory(const Descriptor& directory, const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(fdopendir(openat(directory.Get(), ".", kReadFlags)),
                                                    closedir);
  if (!listing) return SystemError("read", path);
  std::vector<std::string> names;
  for (errno = 0; const dirent* entry = readdir(listing.get()); errno = 0) {
    if (const std::string_view name = entry->d_name; name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) return SystemError("read", path);
  return names;
}

Result<> Walk(TreeEntry entry, const Visitor& visitor, size_t depth = 0) {
  if (depth > kTreeDepthMax)
    return Invalid("{} is over the limit of {} levels", Shorten(entry.path, 200), kTreeDepthMax);
  if (fstatat(entry.directory.Get(), entry.name.c_str(), &entry.status, AT_SYMLINK_NOFOLLOW) != 0)
    return SystemError("read", entry.path);
  // An image of one layer is shown without overlayfs, and so with its marks for deleted files.
  if (S_ISCHR(entry.status.st_mode) && entry.status.st_rdev == 0) return {};
  const Result<bool> enters = visitor.enter(entry);
  if (!enters || !*enters || !S_ISDIR(entry.status.st_mode)) return WithoutValue(enters);
  const Descriptor directory = entry.Open();
  const auto names = directory ? ListDirectory(directory, entry.path) : SystemError("read", entry.path);
  if (!names) return Forward(names);
  for (const std::string& name : *names) {
    if (auto walked = Walk({directory, name, entry.path + "/" + name}, visitor, depth + 1); !walked)
      return walked;
  }
  return visitor.leave ? visitor.leave(entry, directory) : Result<>();
}

Result<FileMetadata> MetadataOf(const Descriptor& file, const std::string& path, bool is_kept = false) {
  auto metadata = file ? FileMetadata::Of(file, path, /*may_be_directory=*/true) : SystemError("read", path);
  if (!metadata) return metadata;
  // These say where containerd keeps the image, and are no part of it.
  std::erase_if(metadata->attributes, [&](const auto& attribute) {
    return (attribute.first == "security.selinux" && !is_kept) ||
           attribute.first.starts_with("trusted.overlay.") || attribute.first.starts_with("user.overlay.");
  });
  return metadata;
}

Result<> CopyMetadata(const Descriptor& from, const Descriptor& to, const std::string& path,
                      bool is_kept = false) {
  if (!to) return SystemError("write", path);
  const auto metadata = MetadataOf(from, path, is_kept);
  return metadata ? metadata->ApplyTo(to, path) : Forward(metadata);
}

// A 64-bit machine runs the programs of its 32-bit kin, and a 32-bit agent may be on such a machine.
int FamilyOf(int machine) { return machine == EM_386 ? EM_X86_64 : machine == EM_ARM ? EM_AARCH64 : machine; }

// Nothing for a file that is no compiled program.
std::optional<bool> IsNativeProgram(const TreeEntry& entry) {
  Elf32_Ehdr header{};  // Its first fields are those of the 64-bit form too.
  const bool is_program = (entry.status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0 &&
                          read(entry.Open().Get(), &header, sizeof header) == sizeof header &&
                          std::equal(ELFMAG, &ELFMAG[SELFMAG], header.e_ident);
  if (!is_program) return std::nullopt;
  return FamilyOf(header.e_machine) == FamilyOf(kOwnElfHeader.e_machine);
}

// An entry's path is where it goes, below `into`. Each directory on that path is one that this has made.
class TreeCopier {
 public:
  TreeCopier(const Descriptor& into, bool links_files) : into_(into), links_files_(links_files) {}

  Result<> Copy(TreeEntry top) {
    const auto leave = [this](const TreeEntry& entry, const Descriptor& directory) {
      return CopyMetadata(directory, Descriptor(openat(into_.Get(), entry.path.c_str(), kReadFlags)),
                          entry.path, links_files_);
    };
    const auto enter = [this](const TreeEntry& entry) {
      const Result<> made = Make(entry);
      return made ? Result<bool>(true) : Forward(made);
    };
    return Walk(std::move(top), {enter, leave});
  }

 private:
  Result<> Make(const TreeEntry& entry) {
    const struct stat& status = entry.status;
    const char* path = entry.path.c_str();
    const auto outcome = [&](bool is_made) {
      return is_made ? Result<>() : SystemError("write", entry.path);
    };
    if (S_ISDIR(status.st_mode)) return outcome(mkdirat(into_.Get(), path, 0700) == 0);
    if (links_files_)
      return outcome(linkat(entry.directory.Get(), entry.name.c_str(), into_.Get(), path, 0) == 0);
    if (status.st_nlink > 1) {
      const auto [first, is_first] = first_names_.try_emplace({status.st_dev, status.st_ino}, entry.path);
      if (!is_first) return outcome(linkat(into_.Get(), first->second.c_str(), into_.Get(), path, 0) == 0);
    }
    if (S_ISLNK(status.st_mode)) {
      const std::array<timespec, 2> times{status.st_mtim, status.st_mtim};
      return outcome(symlinkat(TargetOfLink(entry.directory, entry.name).c_str(), into_.Get(), path) == 0 &&
                     fchownat(into_.Get(), path, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW) == 0 &&
                     utimensat(into_.Get(), path, times.data(), AT_SYMLINK_NOFOLLOW) == 0);
    }
    const Descriptor source = entry.Open();
    const Descriptor copy(openat(into_.Get(), path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kPrivateFile));
    return source && copy && CopyBytes(source, copy) ? CopyMetadata(source, copy, entry.path)
                                                     : outcome(false);
  }

  const Descriptor& into_;
  const bool links_files_;
  std::map<std::pair<dev_t, ino_t>, std::string> first_names_;
};

// `other` is the same path in the other tree, and its directories have been found to be real ones.
bool IsSameEntry(const TreeEntry& entry, const std::string& other) {
  struct stat status {};
  if (lstat(other.c_str(), &status) != 0 || status.st_mode != entry.status.st_mode) return false;
  if (S_ISLNK(status.st_mode))
    return TargetOfLink(entry.directory, entry.name) == TargetOfLink(Descriptor(), other);
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return false;
  const auto own = MetadataOf(entry.Open(), entry.path);
  const auto others = MetadataOf(Descriptor(open(other.c_str(), kReadFlags)), other);
  return own && others && own->GrantsTheSameAs(*others) &&
         (S_ISDIR(status.st_mode) || HaveSameBytes(entry.path, other).value_or(false));
}

}  // namespace

std::string TargetOfLink(const Descriptor& directory, const std::string& name) {
  std::string target(PATH_MAX, '\0');
  target.resize(
      std::max<ssize_t>(0, readlinkat(directory.Get(), name.c_str(), target.data(), target.size())));
  return target;
}

Result<Descriptor> OpenDirectory(const std::string& path) {
  Descriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory) return SystemError("read", path);
  return directory;
}

Result<TreeSize> InspectTree(const Descriptor& root, const std::string& shown) {
  TreeSize size;
  bool has_native = false;
  std::string foreign;
  const auto enter = [&](const TreeEntry& entry) -> Result<bool> {
    const mode_t mode = entry.status.st_mode;
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
      return Invalid("the image's {} is not a file, a directory or a link", entry.path);
    if (++size.entries > kTreeEntriesMax)
      return Invalid("the image's {} is over the limit of {} files", shown, kTreeEntriesMax);
    // Each of a file's names has its share.
    const int64_t names =
        S_ISREG(mode) ? std::max<int64_t>(1, static_cast<int64_t>(entry.status.st_nlink)) : 1;
    size.bytes += (entry.status.st_size + kDiskBlockBytes - 1) / kDiskBlockBytes * kDiskBlockBytes / names;
    if (const auto is_native = S_ISREG(mode) && !has_native ? IsNativeProgram(entry) : std::nullopt) {
      has_native = *is_native;
      foreign = entry.path;
    }
    return true;
  };
  if (auto walked = Walk({root, ".", shown}, {enter}); !walked) return Forward(walked);
  // A release may well carry programs for other machines beside its own.
  if (!has_native && !foreign.empty())
    return Invalid(
        "the programs in the image's {} are built for another architecture than this node's, as {} is", shown,
        foreign);
  return size;
}

Result<> CopyTree(const Descriptor& root, const Descriptor& into, const std::string& name,
                  const std::string& shown) {
  const Result<> copied = TreeCopier(into, /*links_files=*/false).Copy({root, ".", name});
  return copied ? copied : copied.error().In("the copy of " + shown);
}

Result<bool> AreSameTrees(const std::string& left, const std::string& right,
                          const std::vector<std::string>& ignored) {
  bool are_same = Exists(left) && Exists(right);
  for (const auto& roots : {std::pair(left, right), std::pair(right, left)}) {
    const auto enter = [&](const TreeEntry& entry) -> Result<bool> {
      const std::string path = entry.path.substr(roots.first.size());
      if (!are_same || (!path.empty() && std::ranges::count(ignored, path.substr(1)) > 0)) return false;
      // The way to a kept path may be in one tree alone.
      const bool leads_there = std::ranges::any_of(
          ignored, [&](const std::string& kept) { return ("/" + kept).starts_with(path + "/"); });
      return are_same =
                 IsSameEntry(entry, roots.second + path) || (leads_there && !Exists(roots.second + path));
    };
    if (!are_same) break;
    if (auto walked = Walk({Descriptor(), roots.first, roots.first}, {enter}); !walked)
      return Forward(walked);
  }
  return are_same;
}

Result<> CheckNoLinkOnPath(const std::string& root, const std::string& path) {
  std::string reached;
  for (const std::string_view name : Split(path, '/')) {
    reached += fmt::format("{}{}", reached.empty() ? "" : "/", name);
    struct stat status {};
    if (lstat(fmt::format("{}/{}", root, reached).c_str(), &status) != 0)
      return errno == ENOENT ? Result<>() : SystemError("read", reached);
    if (reached == path ? S_ISLNK(status.st_mode) : !S_ISDIR(status.st_mode))
      return Invalid("{} is a {}, so {} cannot be kept", reached,
                     S_ISLNK(status.st_mode) ? "symbolic link" : "file", path);
  }
  return {};
}

Result<> LinkPath(const std::string& from, const std::string& to, const std::string& path) {
  const size_t slash = path.find('/');
  const std::string name = path.substr(0, slash);
  const std::string source = from + "/" + name;
  const std::string copy = to + "/" + name;
  struct stat status {};
  if (lstat((from + "/" + path).c_str(), &status) != 0)
    return errno == ENOENT ? Result<>() : SystemError("read", source);
  const auto into = OpenDirectory(to);
  const auto before = into ? FileMetadata::Of(*into, to, /*may_be_directory=*/true) : Forward(into);
  if (!before) return Forward(before);

  Result<> linked;
  if (slash == std::string::npos) {
    linked = RemoveTree(copy);
    if (linked) linked = TreeCopier(*into, /*links_files=*/true).Copy({Descriptor(), source, name});
  } else {
    const Descriptor original(open(source.c_str(), kReadFlags | O_DIRECTORY));
    if (!original) return SystemError("keep what is below", source);
    const bool is_new = mkdir(copy.c_str(), 0700) == 0;
    const Descriptor directory(open(copy.c_str(), kReadFlags | O_DIRECTORY));
    if (!directory) return SystemError("keep what is below", copy);
    if (is_new) linked = CopyMetadata(original, directory, copy, /*is_kept=*/true);
    if (linked) linked = LinkPath(source, copy, path.substr(slash + 1));
  }
  // So that a tree comes back from a rollback with its times too.
  return linked ? before->ApplyTo(*into, to) : linked;
}

}  // namespace edgejobs::update
