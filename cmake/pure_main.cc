// The rest of the program that pure.cmake links around a core. It is never run.

#include "common/base/invariant.h"

// The real one writes to the log as the program dies, which a core is allowed.
void edgejobs::Invariant(bool, const char*, const char*, int) {}

int main() {}
