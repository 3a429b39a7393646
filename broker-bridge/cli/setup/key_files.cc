#include "broker-bridge/cli/setup/key_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

namespace edgejobs::cli {
namespace {

// For more, it is quicker to flush the whole file system once.
constexpr size_t kFilesFlushedAloneMax = 16;

// The name is fixed, so that the next run clears what a killed one left.
std::string StagedPathOf(const PrivateFile& file) { return file.path + ".new"; }

Result<> Stage(const PrivateFile& text, bool flush_all) {
  const std::string path = StagedPathOf(text);
  unlink(path.c_str());
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kPrivateFile));
  if (file && WriteAll(file, text.content) && (!flush_all || syncfs(file.Get()) == 0)) return {};
  return SystemError("write", text.path);
}

}  // namespace

std::string AbsolutePath(const std::string& path) {
  std::error_code error;
  std::string absolute = (std::filesystem::absolute(path, error) / "").string();
  for (size_t dot = 0; (dot = absolute.find("/./")) != std::string::npos;) absolute.erase(dot, 2);
  while (absolute.size() > 1 && absolute.ends_with('/')) absolute.pop_back();
  return error ? path : absolute;
}

Result<> CheckWritable(const std::string& directory) {
  if (access(directory.c_str(), W_OK) != 0) return SystemError("write to the directory", directory);
  return {};
}

Descriptor LockPath(const std::string& path) {
  Descriptor held(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (held) flock(held.Get(), LOCK_EX);
  return held;
}

Result<> CreateFile(const std::string& path, std::string_view content, mode_t mode) {
  const std::string staged = fmt::format("{}.{}", path, getpid());
  Result<> created = ReplaceFile(staged, content, mode);
  if (created) created = MoveFile(staged, path);
  if (!created) unlink(staged.c_str());
  return created ? SyncDirectoryOf(path) : created;
}

Result<> MoveFile(const std::string& from, const std::string& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return {};
  // NFS lacks that flag, but has hard links.
  if (errno == EINVAL && link(from.c_str(), to.c_str()) == 0) {
    unlink(from.c_str());
    return {};
  }
  if (errno == EEXIST) return Fail(ErrorKind::kConflict, "{} exists already", to);
  return SystemError("write", to);
}

Result<> ReplaceFiles(const std::vector<PrivateFile>& files) {
  const bool few = files.size() <= kFilesFlushedAloneMax;
  for (const PrivateFile& file : files) {
    auto saved =
        few ? ReplaceFile(file.path, file.content, kPrivateFile) : Stage(file, &file == &files.back());
    if (saved) continue;
    if (!few) {
      for (const PrivateFile& staged : files) unlink(StagedPathOf(staged).c_str());
    }
    return saved;
  }
  if (few) return {};
  for (const PrivateFile& file : files) {
    if (rename(StagedPathOf(file).c_str(), file.path.c_str()) != 0) return SystemError("write", file.path);
  }
  return SyncDirectoryOf(files.front().path);
}

}  // namespace edgejobs::cli
