#pragma once

#include <string>
#include <vector>

#include "edgecore/executors/update/workspace.h"
#include "edgecore/targets/target.h"

// Which files a change concerns, and whether it can replace and restore them. Nothing here writes outside the
// workspace, so Check can refuse a change while its service still runs.
namespace edgejobs::update {

// Those that the change replaces. An upgrade of `self` replaces none.
std::vector<std::string> ReplacedFiles(const targets::Target& target, bool is_upgrade);

// Those that its backup stands for. It refuses a file that the change could not replace or restore exactly.
Result<std::vector<std::string>> CoveredFiles(const targets::Target& target, bool is_upgrade,
                                              const Workspace& workspace);

}  // namespace edgejobs::update
