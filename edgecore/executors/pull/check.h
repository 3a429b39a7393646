#pragma once

#include <string>
#include <vector>

#include "common/async/event_loop.h"
#include "edgecore/executors/pull/action.h"
#include "edgecore/executors/pull/runtime.h"
#include "edgecore/executors/pull/usage.h"

namespace edgejobs::pull {

struct CheckSettings {
  // An item fails when its use is strictly above its threshold.
  int64_t cpu_percent = 80;
  int64_t memory_percent = 80;
  int64_t disk_percent = 80;
  std::string proc = "/proc";
  Backoff runtime_backoff = kRuntimeBackoff;
};

// Checks "cpu", "mem" and "disk" in the order of `items`, and stops at the first that fails. "disk" is the
// file system that holds the images, so it waits for a runtime that is down.
class Check : public Action {
 public:
  Check(EventLoop& loop, Runtime& runtime, CheckSettings settings, std::vector<std::string> items,
        OnVerdict done, OnWait on_wait = {});

 private:
  void After(Duration wait, std::function<void()> step);
  void CheckItem();
  void CheckCpu();
  void CheckDisk();
  void Judge(const Result<Usage>& usage, int64_t threshold, std::string_view what);
  void End(runner::Verdict verdict);

  Runtime& runtime_;
  CheckSettings settings_;
  std::vector<std::string> items_;
  size_t place_ = 0;
  OnVerdict done_;
  OnWait on_wait_;

  std::function<void()> step_;
  Timer timer_;
  std::unique_ptr<Pending> call_;
  int outages_ = 0;
  int64_t crashes_before_;
  Random random_;
};

}  // namespace edgejobs::pull
