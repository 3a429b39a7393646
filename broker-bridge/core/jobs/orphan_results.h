#pragma once

#include <map>
#include <vector>

#include "broker-bridge/core/context.h"

namespace edgejobs::core {

// Results for a job or run that the engine does not have in memory. The job may be gone, finished, or newer
// than our watch, so each result waits here for a read of the job that began after it arrived.
class OrphanResults {
 public:
  struct Orphan {
    std::string node;
    protocol::TaskResult result;
    PublicKey key;  // That signed it. The node may have another by the time of the read.
  };

  explicit OrphanResults(Context& context) : context_(context) {}

  // Drops the result if too many wait already. Its node will send it again.
  void Add(Orphan orphan);

  // Starts the reads that are due.
  void Advance();
  // The results that waited for this read.
  std::vector<Orphan> OnRead(const protocol::JobRef& job);

  bool IsIdle() const { return jobs_.empty(); }
  Instant NextWake() const;

 private:
  struct Waiting {
    std::vector<Orphan> asked;  // Empty unless a read is in flight.
    std::vector<Orphan> next;
    Instant read_at;
  };

  Context& context_;
  std::map<protocol::JobRef, Waiting> jobs_;
  size_t bytes_ = 0;
  size_t reads_ = 0;
};

}  // namespace edgejobs::core
