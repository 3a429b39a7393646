#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.h"
#include "common/base/result.h"

// Writing files that hold keys, so that none is lost to a crash or to another process.
namespace edgejobs::cli {

inline constexpr mode_t kPrivateFolder = 0700;

Result<> CheckWritable(const std::string& folder);

// Waits for other holders, and lasts as long as the result. It holds nothing if `path` cannot be locked.
Descriptor Lock(const std::string& path);

// Both fail with kConflict if the target exists, even if another process makes it meanwhile. A new file
// appears whole or not at all, and a move survives a power cut only after SyncFolderOf.
Result<> CreateFile(const std::string& path, std::string_view content, mode_t mode);
Result<> MoveFile(const std::string& from, const std::string& to);

struct PrivateText {
  std::string path;
  std::string content;
};

// As ReplaceFile for each, but it waits for the disk once and not for every file. All are in one folder.
Result<> ReplaceFiles(const std::vector<PrivateText>& files);

}  // namespace edgejobs::cli
