#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "common/protocol/messages.h"

namespace edgejobs::core {

// Shares a rate of bytes between the jobs that want to write, so that the bridge cannot fill etcd. Each job
// waits in proportion to the size of its own write, so a small job passes a large one but cannot starve it.
// A write that is not urgent first waits for as long as the others take at that rate, or many jobs would
// spend the burst on progress that their next write replaces.
class WriteBudget {
 public:
  struct Limits {
    int64_t bytes_per_second = int64_t{512} << 10;
    int64_t burst_bytes = int64_t{32} << 20;
  };

  struct Request {
    const protocol::JobRef* job;
    size_t bytes;
    Instant due_since;  // Instant() for a write that is urgent.
  };

  explicit WriteBudget(Limits limits) : limits_(limits), balance_(limits.burst_bytes) {}

  // The requests that may go now, at most `count_max`. A job keeps its place in the queue as long as it is
  // named in every call.
  std::vector<Request> Grant(const std::vector<Request>& requests, size_t count_max, Instant now);

  // Settles the difference between a write's real size and the size that was granted.
  void Correct(int64_t extra_bytes) { balance_ -= extra_bytes; }

  // When the first request that had to wait can go.
  Instant NextWake() const { return next_wake_; }

 private:
  void Refill(Instant now);

  Limits limits_;
  int64_t balance_;
  Instant refilled_at_;
  Instant next_wake_ = kNever;

  // Self-clocked fair queueing: a request's tag is the tag last served plus its size, and the lowest goes
  // first.
  uint64_t served_tag_ = 0;
  std::map<std::string, uint64_t> tags_;  // By the job's uid.
};

}  // namespace edgejobs::core
