#pragma once

#include <string>

#include "tests/support/paths.h"
#include "tests/support/stack.h"

namespace edgejobs::test {

// Runs an agent beside the stack's own, on the containerd of one of those. A full host fails none of its
// jobs.
inline Argv AgentCommand(const Stack& stack, const std::string& join_file, const std::string& state_dir,
                         const std::string& node = "edge-1") {
  return {ProgramPath("edgejobs-edgecore"), "--join=" + join_file, "--state-dir=" + state_dir,
          "--runtime-socket=" + stack.RuntimeSocket(node), "--disk-threshold=100"};
}

}  // namespace edgejobs::test
