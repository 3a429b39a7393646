#pragma once

#include <cstddef>

namespace edgejobs::core {

// How the host's link to the broker stands when the engine advances. The engine sends no more than this
// allows, so the host never has to drop what it has signed. Advance again when the link has more room.
struct Credit {
  size_t messages = 0;        // The link has room for this many more publications,
  size_t bytes = 0;           // and for about this much. The one that passes it still goes.
  size_t unacknowledged = 0;  // The latest so many have not reached the broker.
  bool has_backlog = false;   // Messages have arrived that the engine is yet to be given.
};

}  // namespace edgejobs::core
