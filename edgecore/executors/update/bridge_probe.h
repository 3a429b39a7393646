#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>

#include "common/base/result.h"
#include "common/protocol/messages.h"

namespace edgejobs::update {

// Proves that the bridge hears this agent now, and is heard. Safe from any thread, for one Reach at a time.
class BridgeProbe {
 public:
  explicit BridgeProbe(std::function<void(protocol::Challenge)> send) : send_(std::move(send)) {}

  // Sends a fresh nonce again and again, until its echo comes.
  Result<> Reach(Duration patience, const std::stop_token& stop);
  void OnEcho(const protocol::Echo& echo);
  // Why the link to the broker is down, or nothing. A failed Reach gives the latest.
  void SetLinkTrouble(std::string trouble);

 private:
  std::function<void(protocol::Challenge)> send_;
  std::mutex mutex_;
  std::condition_variable_any echoed_;
  std::string awaited_;       // Guarded by mutex_.
  std::string link_trouble_;  // Guarded by mutex_.
};

}  // namespace edgejobs::update
