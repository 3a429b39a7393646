#pragma once

#include "common/base/files.h"
#include "edgecore/executors/update/change.h"

// Changing the agent itself. Nothing in use is replaced until the new agent has proved itself: it runs from
// the spare bank, or reads the staged config, and the launcher brings back the earlier one unless it commits.
namespace edgejobs::update {

enum class SelfSwap { kDone, kRestart };

// The directory where the image of a bundled agent has its libraries. Another image lacks it.
std::string LibrariesInImage(const targets::Target& self);
// Keeps one file of that directory in the workspace.
Result<> SaveLibrary(const Change& change, const std::string& path, const Descriptor& file);

// Fills the spare bank with the files and libraries from the image.
Result<> FillSpareBank(const Change& change);

// Asks for a trial, conducts it or reports how it ended, as the launcher's records say. `version` is empty
// for a change of the config, which must be staged.
Result<SelfSwap> SwapSelf(Change& change, const std::string& version);

Result<SelfSwap> RestoreSelf(Change& change);

}  // namespace edgejobs::update
