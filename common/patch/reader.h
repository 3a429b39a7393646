#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/result.h"

// Applies a patch as it streams by. It takes any bytes: nobody vouches for a patch, only for the tar's
// digest.
namespace edgejobs::patch {

// Gives the next bytes, which stay valid until the next call. It gives none at the end.
using Source = std::function<Result<std::string_view>()>;
using Sink = std::function<Result<>(std::string_view)>;

// The files of the old image.
class OldFiles {
 public:
  virtual ~OldFiles() = default;
  // `path` is relative to the image's root, and has no empty, "." or ".." part.
  virtual Result<> Open(const std::string& path) = 0;
  // Fills all of `buffer` from the file that was opened last, or fails.
  virtual Result<> Read(int64_t offset, std::span<char> buffer) = 0;
};

// Writes exactly `tar_bytes`, or else fewer and fails. Its time grows with those and the patch's size.
Result<> Apply(const Source& patch, OldFiles& old_files, int64_t tar_bytes, const Sink& sink);

// The same for a patch that is not compressed.
Result<> ApplyBlocks(const Source& blocks, OldFiles& old_files, int64_t tar_bytes, const Sink& sink);

}  // namespace edgejobs::patch
