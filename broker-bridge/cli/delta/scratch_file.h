#pragma once

#include <string_view>

#include "common/base/files.h"

namespace edgejobs::cli {

// A file without a name in $TMPDIR, or else /var/tmp, since /tmp is often memory. It is written, and then
// read as memory that the kernel can take back.
class ScratchFile {
 public:
  ScratchFile() = default;
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  Result<> Append(std::string_view bytes);
  int64_t Size() const { return size_; }
  // Ends the writing. The bytes last as long as the file.
  Result<std::string_view> Map();

 private:
  Descriptor file_;
  int64_t size_ = 0;
  std::string_view mapped_;
};

}  // namespace edgejobs::cli
