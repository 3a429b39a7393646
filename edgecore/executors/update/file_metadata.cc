#include "edgecore/executors/update/file_metadata.h"

#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <tuple>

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
  // A new file inherits its folder's default access list.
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

}  // namespace

Result<FileMetadata> FileMetadata::Of(const Descriptor& file, const std::string& path) {
  struct stat status {};
  if (fstat(file.Get(), &status) != 0) return SystemError("read", path);
  if (!S_ISREG(status.st_mode)) return Invalid("{} is not a regular file", path);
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

}  // namespace edgejobs::update
