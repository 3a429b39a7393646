#pragma once

#include "bench/driver/rig.h"

namespace edgejobs::bench {

// From the start of so many devices with one token that approves by itself, until each has its join file.
// They run the agent's own code for that, over TLS.
double TimeTokenEnrollment(Rig& rig, int64_t devices);

}  // namespace edgejobs::bench
