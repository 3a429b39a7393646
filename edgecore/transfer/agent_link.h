#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>

#include "common/protocol/messages.h"
#include "edgecore/executors/pull/helper_lines.h"

// The helper's side of executors/pull/helper_lines.h.
namespace edgejobs::transfer {

// The process ends here once the agent has gone, in the middle of whatever it does.
std::string ReadLine();
void WriteLine(const std::string& line);

// Follows the agent's permits on a thread of its own, which ends only with the process. So it must never be
// destroyed.
class Permits {
 public:
  // Waits for the first.
  Permits();

  // It has no source once it has lapsed, even if the agent is too stuck to say so.
  protocol::DownloadGrant Current() const;
  protocol::DownloadGrant Await(const std::function<bool(const protocol::DownloadGrant&)>& holds) const;

 private:
  void Take(const std::string& line);
  protocol::DownloadGrant CurrentLocked() const;

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  protocol::DownloadGrant grant_;  // Guarded by mutex_.
  Instant until_;                  // Guarded by mutex_.
};

}  // namespace edgejobs::transfer
