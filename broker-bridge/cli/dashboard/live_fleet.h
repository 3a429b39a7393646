#pragma once

#include <list>
#include <mutex>

#include "broker-bridge/cli/dashboard/fleet.h"
#include "broker-bridge/kube/watcher.h"

namespace edgejobs::cli::dashboard {

// Keeps a Fleet as the cluster has it, from the loop's thread, and lends it to other threads.
class LiveFleet {
 public:
  LiveFleet(EventLoop& loop, kube::Access access, bool is_read_only);

  // Safe from any thread. The watches wait meanwhile.
  template <typename Use>
  auto With(Use use) {
    const std::lock_guard lock(mutex_);
    return use(fleet_);
  }

 private:
  using OnChange = std::function<void(const std::string& name, JsonView object)>;

  void Watch(kube::WatchOptions options, const OnChange& on_change);
  void Change(const std::function<void()>& change);
  void Refresh();

  std::mutex mutex_;
  Fleet fleet_;  // Guarded by mutex_.
  kube::Client client_;
  Timer refresh_;
  std::list<kube::Watcher> watchers_;
};

}  // namespace edgejobs::cli::dashboard
