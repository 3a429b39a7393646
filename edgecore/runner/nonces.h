#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/random.h"
#include "common/protocol/limits.h"

namespace edgejobs::runner {

// The latest nonces that the node has sent. They are never stored, so a restart voids them.
class Nonces {
 public:
  static constexpr size_t kCountMax = 32;

  std::string Issue(Random& random, Instant now) {
    std::erase_if(issued_, [&](const Issued& issued) { return issued.expiry <= now; });
    if (issued_.size() == kCountMax) issued_.erase(issued_.begin());
    issued_.push_back({random.Id(), now + protocol::kNonceLifetime});
    return issued_.back().nonce;
  }

  bool IsFresh(std::string_view nonce, Instant now) const {
    return std::ranges::any_of(
        issued_, [&](const Issued& issued) { return issued.nonce == nonce && now < issued.expiry; });
  }

  void Void() { issued_.clear(); }

 private:
  struct Issued {
    std::string nonce;
    Instant expiry;
  };
  std::vector<Issued> issued_;
};

}  // namespace edgejobs::runner
