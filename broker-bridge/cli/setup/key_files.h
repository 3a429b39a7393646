#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.h"
#include "common/base/result.h"

// Writing files that hold keys, so that none is lost to a crash or to another process.
namespace edgejobs::cli {

// Without "./" or a slash at the end, since it is shown to the user.
std::string AbsolutePath(const std::string& path);

Result<> CheckWritable(const std::string& directory);

// Waits for other holders, and lasts as long as the result. It holds nothing if `path` cannot be locked.
Descriptor LockPath(const std::string& path);

// Both fail with kConflict if the target exists, even if another process makes it meanwhile. A new file
// appears whole or not at all, and a move survives a power cut only after SyncDirectoryOf.
Result<> CreateFile(const std::string& path, std::string_view content, mode_t mode);
Result<> MoveFile(const std::string& from, const std::string& to);

struct PrivateFile {
  std::string path;
  std::string content;
};

// As ReplaceFile for each, but it waits for the disk once and not for every file. All are in one directory.
Result<> ReplaceFiles(const std::vector<PrivateFile>& files);

}  // namespace edgejobs::cli
