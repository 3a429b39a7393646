#pragma once

#include <functional>
#include <string_view>

#include "broker-bridge/cli/delta/layers.h"
#include "common/patch/reader.h"

namespace edgejobs::cli {

// Writes the patch that rebuilds `tar` from the old image's files. It stops with the sink's first error.
// `on_progress` is told how many bytes of the tar are done.
Result<> WritePatch(std::string_view tar, const FileTree& old_files, const patch::Sink& sink,
                    const std::function<void(size_t)>& on_progress = {});

// Applies the patch as a node would, and fails unless it gives `tar`.
Result<> CheckPatch(std::string_view patch, const FileTree& old_files, std::string_view tar);

}  // namespace edgejobs::cli
