#include "broker-bridge/core/nodes/duplicate_agent_detector.h"

#include <algorithm>
#include <utility>

namespace edgejobs::core {
namespace {

constexpr size_t kProcessesMax = 8;

}  // namespace

bool DuplicateAgentDetector::Hear(const std::string& instance) {
  if (std::ranges::find(processes_, instance, &Process::instance) != processes_.end()) return false;
  if (processes_.size() == kProcessesMax) {
    const auto last_sign = [](const Process& process) {
      return std::max(process.heard_after_nonce, process.echoed_nonce - 1);
    };
    processes_.erase(std::ranges::min_element(processes_, {}, last_sign));
  }
  if (!processes_.empty()) needs_fresh_nonce_ = true;
  processes_.push_back({.instance = instance, .heard_after_nonce = nonce_number_});
  return true;
}

const std::string& DuplicateAgentDetector::Nonce(Random& random) {
  if (needs_fresh_nonce_ || echoed_) {
    nonce_ = random.Id();
    ++nonce_number_;
    needs_fresh_nonce_ = echoed_ = false;
  }
  return nonce_;
}

std::optional<DuplicateAgentDetector::Proof> DuplicateAgentDetector::OnEcho(const std::string& instance,
                                                                            const std::string& nonce,
                                                                            Instant now) {
  if (nonce_number_ == 0 || nonce != nonce_) return std::nullopt;
  Hear(instance);
  Process& process = *std::ranges::find(processes_, instance, &Process::instance);
  if (std::exchange(process.echoed_nonce, nonce_number_) == nonce_number_) return std::nullopt;
  process.echoed_at = now;

  Proof proof{.first = !std::exchange(echoed_, true)};
  for (const Process& other : processes_) {
    if (&other != &process && other.echoed_nonce > process.heard_after_nonce &&
        process.echoed_nonce > other.heard_after_nonce) {
      proof.twin_alive_at = std::max(proof.twin_alive_at.value_or(other.echoed_at), other.echoed_at);
    }
  }
  return proof;
}

}  // namespace edgejobs::core
