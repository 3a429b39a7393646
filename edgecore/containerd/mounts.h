#pragma once

#include <string>
#include <vector>

#include "common/base/result.h"

namespace edgejobs::containerd {

// As a snapshotter gives it.
struct Mount {
  std::string type;
  std::string source;
  std::vector<std::string> options;
};

// Makes a snapshot the calling thread's root, read-only. The last of `mounts` is the whole, and may refer to
// the others. They end with the thread and the last open file, so not even a crash can leave one behind.
Result<> EnterSnapshot(const std::vector<Mount>& mounts);

}  // namespace edgejobs::containerd
