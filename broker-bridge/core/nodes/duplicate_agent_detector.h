#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/random.h"

namespace edgejobs::core {

// The processes that speak under one node's key, and which of them have proved to be alive by echoing a
// nonce.
//
// A restart and a replay both look like a second process. Two ran at once only if each has echoed a nonce
// that was drawn after the other was first heard of, and no restart or replay can bring that about.
class DuplicateAgentDetector {
 public:
  struct Proof {
    bool first = false;  // No other process has echoed this nonce.
    // Set if another process ran at the same time: when that one last proved to be alive.
    std::optional<Instant> twin_alive_at;
  };

  // True if the process is new to us.
  bool Hear(const std::string& instance);

  // For the next ping. An unanswered nonce is used again, so that the answer over a slow link still counts.
  const std::string& Nonce(Random& random);

  // Nothing if the nonce is not the latest, or this process has echoed it before.
  std::optional<Proof> OnEcho(const std::string& instance, const std::string& nonce, Instant now);

 private:
  // Nonces are numbered from 1.
  struct Process {
    std::string instance;
    int64_t heard_after_nonce = 0;
    int64_t echoed_nonce = 0;
    Instant echoed_at;
  };

  std::vector<Process> processes_;
  std::string nonce_;
  int64_t nonce_number_ = 0;
  bool echoed_ = false;
  bool needs_fresh_nonce_ = true;
};

}  // namespace edgejobs::core
