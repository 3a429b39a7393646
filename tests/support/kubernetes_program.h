#pragma once

#include <string>

#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace edgejobs::test {

// The path of a program that scripts/install may have put outside PATH, such as helm or kubelet.
inline std::string KubernetesProgram(const std::string& name) {
  const Argv find{"bash", "-c", R"(source "$0" && find_kubernetes "$1")", SourcePath("scripts/lib/common.sh"),
                  name};
  return Words(MustRun(find), '\n').at(0);
}

}  // namespace edgejobs::test
