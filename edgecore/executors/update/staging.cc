#include "edgecore/executors/update/staging.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <functional>
#include <memory>

#include "common/base/files.h"
#include "edgecore/executors/update/file_metadata.h"

namespace edgejobs::update {
namespace {

constexpr size_t kChunkBytes = size_t{64} << 10;
constexpr mode_t kPermissions = 0777;

using Filler = std::function<bool(const Descriptor&)>;

struct OpenFile {
  Descriptor descriptor;
  FileMetadata metadata;
};

bool CopyBytes(const Descriptor& source, const Descriptor& copy) {
  std::string chunk(kChunkBytes, '\0');
  for (;;) {
    const ssize_t count = read(source.Get(), chunk.data(), chunk.size());
    if (count <= 0) return count == 0;
    if (!WriteAll(copy, std::string_view(chunk).substr(0, count))) return false;
  }
}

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
  if (made) return SyncFolderOf(path);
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

// The name keeps its ending, for validators that go by it, and is hidden from those that read a whole folder.
Result<std::string> StagedPathOf(const std::string& destination) {
  const auto path = ResolveLinks(destination);
  if (!path) return path;
  return fmt::format("{}/.edgejobs-new.{}", FolderOf(*path), BaseNameOf(*path));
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
  if (auto made = MakeLastingFolder(FolderOf(destination), 0755); !made) return made;
  return StageWith(destination, like, CopierOf(file->descriptor));
}

Result<> StageText(std::string_view text, const std::string& destination) {
  const auto old = OpenRegular(destination);
  if (!old && !IsNotFound(old)) return Forward(old);
  return StageWith(destination, old ? old->metadata.ForNewContent() : FileMetadata::Ours(kPrivateFile),
                   [&](const Descriptor& file) { return WriteAll(file, text); });
}

Result<> SwapIn(const std::string& destination) {
  const auto path = ResolveLinks(destination);
  const auto staged = StagedPathOf(destination);
  if (!path || !staged) return Forward(path ? staged : path);
  const auto waits = IsPresent(*staged);
  if (!waits) return Forward(waits);
  // The agent may have died between the rename and its sync.
  return *waits ? Move(*staged, *path) : SyncFolderOf(*staged);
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
    return SyncFolderOf(destination);
  }
  if (!original) return Forward(original);
  // A destination that cannot be read is replaced like one that differs.
  const auto copy = OpenRegular(destination);
  if (copy && copy->metadata.GrantsTheSameAs(original->metadata) &&
      CompareBytes(*original, *copy, destination).value_or(false)) {
    const auto path = ResolveLinks(destination);
    return path ? SyncFolderOf(*path) : Forward(path);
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
