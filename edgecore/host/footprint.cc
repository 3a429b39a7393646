#include "edgecore/host/footprint.h"

#include <malloc.h>

namespace edgejobs::edgecore {

// Both calls are glibc's own. Other C libraries need neither.
void UseOneHeap() {
#ifdef __GLIBC__
  mallopt(M_ARENA_MAX, 1);
#endif
}

void ReleaseFreeMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace edgejobs::edgecore
