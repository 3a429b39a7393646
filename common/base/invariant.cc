#include "common/base/invariant.h"

#include <cstdlib>

#include "common/base/log.h"

namespace edgejobs {

void Invariant(bool holds, const char* what, const char* file, int line) {
  if (holds) return;
  log::Error("{}:{}: broken invariant: {}; this is a bug, please report it", file, line, what);
  std::abort();
}

}  // namespace edgejobs
