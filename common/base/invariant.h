#pragma once

namespace edgejobs {

// Ends the program if one of our own invariants is broken, in release builds too. Never for outside input.
void Invariant(bool holds, const char* what, const char* file = __builtin_FILE(),
               int line = __builtin_LINE());

}  // namespace edgejobs
