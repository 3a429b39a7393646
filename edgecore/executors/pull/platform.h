#pragma once

#include <string>

#include "common/base/result.h"
#include "edgecore/executors/pull/runtime.h"

// Whether an image's programs run on this node. containerd picks the right image out of an index, but takes a
// lone image whatever it was built for.
namespace edgejobs::pull {

// Fails, and names both platforms, unless the node's processor runs the image.
Result<> CheckPlatform(const ImageState& image);

// Whether the kernel hands the image's programs to QEMU. `proc` is where procfs is mounted.
bool IsEmulated(const ImageState& image, const std::string& proc);

}  // namespace edgejobs::pull
