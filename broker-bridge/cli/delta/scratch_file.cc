#include "broker-bridge/cli/delta/scratch_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/environment.h"

namespace edgejobs::cli {
namespace {

std::string ScratchDirectory() {
  const std::string chosen = EnvironmentVariable("TMPDIR");
  return chosen.empty() ? "/var/tmp" : chosen;
}

}  // namespace

ScratchFile::~ScratchFile() {
  if (!mapped_.empty()) munmap(const_cast<char*>(mapped_.data()), mapped_.size());
}

Result<> ScratchFile::Append(std::string_view bytes) {
  if (!file_) {
    std::string path = ScratchDirectory() + "/edgejobs-XXXXXX";
    file_ = Descriptor(mkostemp(path.data(), O_CLOEXEC));
    if (file_) unlink(path.c_str());
  }
  if (!file_ || !WriteAll(file_, bytes)) return SystemError("write to $TMPDIR, which is", ScratchDirectory());
  size_ += std::ssize(bytes);
  return {};
}

Result<std::string_view> ScratchFile::Map() {
  if (size_ == 0 || !mapped_.empty()) return mapped_;
  const void* start = mmap(nullptr, size_, PROT_READ, MAP_SHARED, file_.Get(), 0);
  if (start == MAP_FAILED) return SystemError("read a file in", ScratchDirectory());
  return mapped_ = {static_cast<const char*>(start), static_cast<size_t>(size_)};
}

}  // namespace edgejobs::cli
