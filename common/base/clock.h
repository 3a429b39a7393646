#pragma once

#include "common/base/time.h"

namespace edgejobs {

// For hosts. A pure core is told the time, and may not include this.
Now ReadClocks();

}  // namespace edgejobs
