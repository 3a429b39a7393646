#include "tests/support/temp_dir.h"

#include <cstdlib>
#include <filesystem>

#include "common/base/files.h"
#include "tests/support/must.h"

namespace edgejobs::test {

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "edgejobs-test.XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) Must<void>(SystemError("make", path_));
}

TempDir::~TempDir() {
  if (std::getenv("EDGEJOBS_KEEP_FILES") != nullptr) {
    fmt::print(stderr, "Keeping {}\n", path_);
    return;
  }
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::Path(std::string_view relative) const { return fmt::format("{}/{}", path_, relative); }

std::string TempDir::Write(std::string_view relative, std::string_view content) const {
  std::string path = Path(relative);
  Must(MakeDirectory(DirectoryOf(path), 0700));
  Must(ReplaceFile(path, content, kPrivateFile));
  return path;
}

std::string TempDir::Read(std::string_view relative) const {
  constexpr size_t kFileBytesMax = size_t{1} << 30;
  return Must(ReadFile(Path(relative), kFileBytesMax));
}

}  // namespace edgejobs::test
