#pragma once

#include <map>
#include <set>

#include "broker-bridge/core/context.h"

namespace edgejobs::core {

// Looks after what KubeEdge left behind. A job that it began gets an Event that says why it does not run, and
// a job that is being deleted loses KubeEdge's finalizer, which nothing else would remove.
class KubeEdgeMigration {
 public:
  explicit KubeEdgeMigration(Context& context) : context_(context) {}

  void OnJob(const JobSnapshot& snapshot);
  void OnJobDeleted(const protocol::JobRef& job);

  // Patches one job at a time.
  void Advance();
  void OnPatched(const PatchJob& request, const Result<>& patched);
  Instant NextWake() const { return patching_ || patches_.empty() ? kNever : retry_at_; }

 private:
  Context& context_;
  std::map<protocol::JobRef, Json> patches_;
  std::set<protocol::JobRef> explained_;
  bool patching_ = false;
  Instant retry_at_;
};

}  // namespace edgejobs::core
