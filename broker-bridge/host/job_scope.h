#pragma once

#include <map>
#include <string>

#include "broker-bridge/api/selector.h"
#include "common/protocol/messages.h"

namespace edgejobs::bridge {

// Which jobs are this bridge's under --job-selector. The API server filters the watches, so to the engine a
// job that stops matching is deleted. But such a job can come back, which no deleted one does: this keeps an
// answer from before it left, or from while it was away, from passing for news.
class JobScope {
 public:
  // One unbroken time that the watch shows a job as matching. Zero is none.
  using Stay = uint64_t;

  // `selector` must be valid. Without one every job is in scope, always, and nothing is kept here.
  explicit JobScope(std::string_view selector);

  bool IsLimited() const { return !selector_.requirements.empty(); }

  // From the watches.
  void OnJob(const protocol::JobRef& job);
  void OnJobDeleted(const protocol::JobRef& job) { stays_.erase(job); }

  Stay StayOf(const protocol::JobRef& job) const;
  bool Has(const protocol::JobRef& job) const { return StayOf(job) != 0; }

  // Judges what an uncached read found, which began during `stay`. Fails with kNotFound if the job is not
  // ours, and with kUnavailable until the watch and a read agree.
  Result<> Admit(const protocol::JobRef& job, Stay stay, JsonView metadata) const;

 private:
  api::Selector selector_;
  std::map<protocol::JobRef, Stay> stays_;
  Stay last_stay_ = 0;
};

}  // namespace edgejobs::bridge
