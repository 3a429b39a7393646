#include "edgecore/executors/update/staging.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <functional>
#include <memory>
#include <tuple>

#include "common/base/files.h"
#include "common/base/text.h"

namespace edgejobs::update {
namespace {

constexpr mode_t kModeBits = 07777;
constexpr const char* kCapabilities = "security.capability";
constexpr const char* kAccessList = "system.posix_acl_access";
constexpr const char* kContentSignature = "security.ima";
// The kernel computes it for one inode, and refuses a copy.
constexpr std::string_view kInodeSignature = "security.evm";

using Attributes = std::map<std::string, std::string>;

Result<Attributes> ReadAttributes(const Descriptor& file, const std::string& path) {
  Attributes attributes;
  if (flistxattr(file.Get(), nullptr, 0) == 0) return attributes;
  std::string names(XATTR_LIST_MAX, '\0');
  const ssize_t names_bytes = flistxattr(file.Get(), names.data(), names.size());
  if (names_bytes < 0 && errno == ENOTSUP) return attributes;
  if (names_bytes < 0) return SystemError("read the attributes of", path);
  names.resize(names_bytes);
  std::string value(XATTR_SIZE_MAX, '\0');
  for (const std::string_view listed : Split(names, '\0')) {
    if (listed.empty() || listed == kInodeSignature) continue;
    const std::string name(listed);
    const ssize_t value_bytes = fgetxattr(file.Get(), name.c_str(), value.data(), value.size());
    if (value_bytes < 0) return SystemError("read the attributes of", path);
    attributes[name] = value.substr(0, value_bytes);
  }
  return attributes;
}

Result<> WriteAttributes(const Attributes& wanted, const Descriptor& file, const std::string& path) {
  const auto present = ReadAttributes(file, path);
  if (!present) return Forward(present);
  // A new file inherits its directory's default access list.
  if (present->contains(kAccessList) && !wanted.contains(kAccessList) &&
      fremovexattr(file.Get(), kAccessList) != 0) {
    return SystemError("remove the access list of", path);
  }
  for (const auto& [name, value] : wanted) {
    if (const auto has = present->find(name); has != present->end() && has->second == value) continue;
    if (fsetxattr(file.Get(), name.c_str(), value.data(), value.size(), 0) == 0) continue;
    if (name == kCapabilities && errno == EPERM) {
      return Fail(ErrorKind::kDenied,
                  "the agent may not set file capabilities; add CAP_SETFCAP to the CapabilityBoundingSet of "
                  "its service");
    }
    return SystemError(fmt::format("set {} on", name), path);
  }
  return {};
}

constexpr size_t kChunkBytes = size_t{64} << 10;
constexpr mode_t kPermissions = 0777;

using Filler = std::function<bool(const Descriptor&)>;

struct OpenFile {
  Descriptor descriptor;
  FileMetadata metadata;
};

Result<OpenFile> OpenRegular(const std::string& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) return SystemError("read", path);
  auto metadata = FileMetadata::Of(file, path);
  if (!metadata) return Forward(metadata);
  return OpenFile{std::move(file), *std::move(metadata)};
}

// The file is always a new one, so that nothing that was put at `path` is written through.
Result<> Create(const std::string& path, const FileMetadata& like, const Filler& fill) {
  unlink(path.c_str());
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kPrivateFile));
  if (!file) return SystemError("write", path);
  Result<> made = fill(file) ? like.ApplyTo(file, path) : SystemError("write", path);
  if (made && fsync(file.Get()) != 0) made = SystemError("write", path);
  if (made) return SyncDirectoryOf(path);
  unlink(path.c_str());
  return made;
}

Result<> StageWith(const std::string& destination, const FileMetadata& like, const Filler& fill) {
  const auto staged = StagedPathOf(destination);
  return staged ? Create(*staged, like, fill) : Forward(staged);
}

Filler CopierOf(const Descriptor& source) {
  return [&source](const Descriptor& copy) { return CopyBytes(source, copy); };
}

// It leaves both files' offsets alone.
Result<bool> CompareBytes(const OpenFile& left, const OpenFile& right, const std::string& name) {
  if (left.metadata.size_bytes != right.metadata.size_bytes) return false;
  std::string left_chunk(kChunkBytes, '\0');
  std::string right_chunk = left_chunk;
  for (off_t at = 0;;) {
    const ssize_t count = pread(left.descriptor.Get(), left_chunk.data(), kChunkBytes, at);
    const ssize_t other = pread(right.descriptor.Get(), right_chunk.data(), kChunkBytes, at);
    if (count < 0 || other < 0) return SystemError("compare", name);
    if (count != other || left_chunk != right_chunk) return false;
    if (count == 0) return true;
    at += count;
  }
}

}  // namespace

bool IsLocked(const std::string& path) {
  struct statx status {};
  return statx(AT_FDCWD, path.c_str(), 0, 0, &status) == 0 &&
         (status.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)) != 0;
}

bool CopyBytes(const Descriptor& source, const Descriptor& copy) {
  std::string chunk(kChunkBytes, '\0');
  for (;;) {
    const ssize_t count = read(source.Get(), chunk.data(), chunk.size());
    if (count <= 0) return count == 0;
    if (!WriteAll(copy, std::string_view(chunk).substr(0, count))) return false;
  }
}

Result<FileMetadata> FileMetadata::Of(const Descriptor& file, const std::string& path,
                                      bool may_be_directory) {
  struct stat status {};
  if (fstat(file.Get(), &status) != 0) return SystemError("read", path);
  if (!S_ISREG(status.st_mode) && !(may_be_directory && S_ISDIR(status.st_mode)))
    return Invalid("{} is not a regular file", path);
  auto attributes = ReadAttributes(file, path);
  if (!attributes) return Forward(attributes);
  return FileMetadata{.size_bytes = status.st_size,
                      .mode = status.st_mode & kModeBits,
                      .owner = status.st_uid,
                      .group = status.st_gid,
                      .modified = status.st_mtim,
                      .attributes = *std::move(attributes)};
}

FileMetadata FileMetadata::Ours(mode_t mode) {
  return {.mode = mode, .owner = geteuid(), .group = getegid()};
}

FileMetadata FileMetadata::ForNewContent() const {
  FileMetadata kept = *this;
  kept.modified.reset();
  kept.attributes.erase(kContentSignature);
  return kept;
}

bool FileMetadata::NeedsItsMode() const {
  return (mode & (S_ISUID | S_ISGID)) != 0 || attributes.contains(kCapabilities) ||
         attributes.contains(kAccessList);
}

bool FileMetadata::GrantsTheSameAs(const FileMetadata& other) const {
  return std::tie(mode, owner, group, attributes) ==
         std::tie(other.mode, other.owner, other.group, other.attributes);
}

Result<> FileMetadata::ApplyTo(const Descriptor& file, const std::string& path) const {
  // A change of owner drops capabilities and the set-user bit, and an access list changes the mode.
  if (fchown(file.Get(), owner, group) != 0) return SystemError("set the owner of", path);
  if (auto written = WriteAttributes(attributes, file, path); !written) return written;
  if (fchmod(file.Get(), mode) != 0) return SystemError("set the mode of", path);
  if (!modified) return {};
  const std::array<timespec, 2> times{*modified, *modified};
  if (futimens(file.Get(), times.data()) != 0) return SystemError("set the time of", path);
  return {};
}

Result<std::string> ResolveLinks(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), free);
  if (real) return std::string(real.get());
  if (errno == ENOENT) return path;
  return SystemError("read", path);
}

Result<bool> HaveSameBytes(const std::string& left_path, const std::string& right_path) {
  const auto left = OpenRegular(left_path);
  const auto right = OpenRegular(right_path);
  if (IsNotFound(left) || IsNotFound(right)) return false;
  if (!left || !right) return Forward(left ? right : left);
  return CompareBytes(*left, *right, right_path);
}

// The name keeps its ending, for validators that go by it, and is hidden from those that read a whole
// directory.
Result<std::string> StagedPathOf(const std::string& destination) {
  const auto path = ResolveLinks(destination);
  if (!path) return path;
  return fmt::format("{}/.edgejobs-new.{}", DirectoryOf(*path), BaseNameOf(*path));
}

Result<bool> IsStaged(const std::string& destination) {
  const auto staged = StagedPathOf(destination);
  return staged ? IsPresent(*staged) : Forward(staged);
}

Result<> StageProgram(const std::string& source, const std::string& destination) {
  const auto file = OpenRegular(source);
  if (!file) return Forward(file);
  const auto old = OpenRegular(destination);
  if (!old && !IsNotFound(old)) return Forward(old);
  FileMetadata like = old ? old->metadata.ForNewContent() : FileMetadata::Ours(0);
  if (!like.NeedsItsMode()) like.mode = file->metadata.mode;
  if (auto made = MakeDurableDirectory(DirectoryOf(destination), 0755); !made) return made;
  return StageWith(destination, like, CopierOf(file->descriptor));
}

Result<> StageText(std::string_view text, const std::string& destination) {
  const auto old = OpenRegular(destination);
  if (!old && !IsNotFound(old)) return Forward(old);
  if (auto made = MakeDurableDirectory(DirectoryOf(destination), 0755); !made) return made;
  struct stat directory {};
  if (stat(DirectoryOf(destination).c_str(), &directory) != 0)
    return SystemError("read the directory of", destination);
  const FileMetadata fresh{.mode = 0640, .owner = directory.st_uid, .group = directory.st_gid};
  return StageWith(destination, old ? old->metadata.ForNewContent() : fresh,
                   [&](const Descriptor& file) { return WriteAll(file, text); });
}

Result<> SwapIn(const std::string& destination) {
  const auto path = ResolveLinks(destination);
  const auto staged = StagedPathOf(destination);
  if (!path || !staged) return Forward(path ? staged : path);
  const auto waits = IsPresent(*staged);
  if (!waits) return Forward(waits);
  // The agent may have died between the rename and its sync.
  return *waits ? Move(*staged, *path) : SyncDirectoryOf(*staged);
}

void Unstage(const std::string& destination) {
  if (const auto staged = StagedPathOf(destination)) unlink(staged->c_str());
}

Result<> Mirror(const std::string& source, const std::string& destination) {
  const auto original = OpenRegular(source);
  if (IsNotFound(original)) {
    const auto present = IsPresent(destination);
    if (!present) return Forward(present);
    if (!*present) return {};
    if (unlink(destination.c_str()) != 0) return SystemError("remove", destination);
    return SyncDirectoryOf(destination);
  }
  if (!original) return Forward(original);
  // A destination that cannot be read is replaced like one that differs.
  const auto copy = OpenRegular(destination);
  if (copy && copy->metadata.GrantsTheSameAs(original->metadata) &&
      CompareBytes(*original, *copy, destination).value_or(false)) {
    const auto path = ResolveLinks(destination);
    return path ? SyncDirectoryOf(*path) : Forward(path);
  }
  const auto staged = StageWith(destination, original->metadata, CopierOf(original->descriptor));
  return staged ? SwapIn(destination) : staged;
}

Result<> CanMirror(const std::string& source, const std::string& scratch) {
  const auto original = OpenRegular(source);
  if (IsNotFound(original)) return {};
  if (!original) return Forward(original);
  auto made = Create(scratch, original->metadata, [](const Descriptor&) { return true; });
  unlink(scratch.c_str());
  return made;
}

Result<> SaveCopy(const Descriptor& source, const std::string& path) {
  struct stat status {};
  if (fstat(source.Get(), &status) != 0) return SystemError("read the source of", path);
  return Create(path, FileMetadata::Ours(status.st_mode & kPermissions), CopierOf(source));
}

}  // namespace edgejobs::update
