#pragma once

#include <string>
#include <vector>

#include "tests/support/faults/evidence.h"

namespace edgejobs::test {

// One line for each breach of a guarantee of docs/internals/reliability.md, starting "guarantee N: ".
// Jobs are expected to have ended, so an empty answer also says that the stack is at rest.
std::vector<std::string> FindViolations(const Evidence& evidence);

}  // namespace edgejobs::test
