#pragma once

#include <string>
#include <string_view>

#include "common/base/result.h"
#include "edgecore/runner/memory.h"

// An entry as the journal stores it: a JSON object. Readers ignore fields that they do not know.
namespace edgejobs::journal {

std::string WriteEntry(const runner::Entry& entry);

// Refuses an entry that the runner could not have written, or with kConflict one that only a newer agent
// knows the kind or an action of.
Result<runner::Entry> ReadEntry(std::string_view text);

}  // namespace edgejobs::journal
