#include "common/base/version.h"

namespace edgejobs {

std::string_view Version() { return EDGEJOBS_VERSION; }

}  // namespace edgejobs
