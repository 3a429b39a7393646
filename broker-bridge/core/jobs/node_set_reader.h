#pragma once

#include <list>
#include <optional>

#include "broker-bridge/core/context.h"

namespace edgejobs::core {

// A job whose status is packed cannot be loaded without its NodeSets. Its snapshot waits here while they are
// read, one job at a time.
class NodeSetReader {
 public:
  struct Waiting {
    JobSnapshot snapshot;
    std::optional<ReadJob> read;  // That it answers. Unset if it came from the watch.
    int failures = 0;
    bool awaits_restore = false;
    Instant retry_at;
  };

  explicit NodeSetReader(Context& context) : context_(context) {}

  void Add(Waiting waiting) { waiting_.push_back(std::move(waiting)); }
  // The watch has shown a later version of the job, or its deletion.
  void Forget(const protocol::JobRef& job);

  void Advance();
  // Gives back a snapshot that waited for these sets, unpacked. After a failure it gives back only the answer
  // to a read, still packed, and tries again for the others. A set that a restore may yet bring is a failure.
  std::optional<Waiting> OnRead(const ReadNodeSets& request, Result<api::NodeSetContents> sets);

  // Whether the watch has shown a job that the engine does not know of yet, and that others must wait for.
  bool HoldsBackTheWatch() const;
  bool IsIdle() const { return waiting_.empty(); }
  Instant NextWake() const;

 private:
  Context& context_;
  std::list<Waiting> waiting_;
  bool reading_ = false;
};

}  // namespace edgejobs::core
