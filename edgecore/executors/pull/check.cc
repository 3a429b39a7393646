#include "edgecore/executors/pull/check.h"

#include "common/crypto/keys.h"

namespace edgejobs::pull {
namespace {

constexpr Duration kCpuSample = 100ms;

}  // namespace

Check::Check(EventLoop& loop, Runtime& runtime, CheckSettings settings, std::vector<std::string> items,
             OnVerdict done, OnWait on_wait)
    : runtime_(runtime),
      settings_(std::move(settings)),
      items_(std::move(items)),
      done_(std::move(done)),
      on_wait_(std::move(on_wait)),
      timer_(loop, [this] { std::exchange(step_, nullptr)(); }),
      crashes_before_(runtime.Crashes()),
      random_(RandomSeed()) {
  After(0ms, [this] { CheckItem(); });
}

void Check::After(Duration wait, std::function<void()> step) {
  step_ = std::move(step);
  timer_.SetAfter(wait);
}

void Check::CheckItem() {
  if (place_ == items_.size()) return End({.succeeded = true});
  const std::string& item = items_[place_];
  if (item == "cpu") return CheckCpu();
  if (item == "mem") return Judge(ReadMemoryUsage(settings_.proc), settings_.memory_percent, "memory");
  if (item == "disk") return CheckDisk();
  End({.reason = fmt::format("the check item \"{}\" is unknown; use cpu, mem or disk", item)});
}

void Check::CheckCpu() {
  After(kCpuSample, [this, before = ReadCpuTicks(settings_.proc)] {
    Result<Usage> load = before ? ReadCpuTicks(settings_.proc) : before;
    if (load) load = Usage{load->used - before->used, load->total - before->total};
    Judge(load, settings_.cpu_percent, "the processors");
  });
}

void Check::CheckDisk() {
  call_ = runtime_.FindImageDirectory([this](const Result<std::string>& directory) {
    if (directory) {
      if (on_wait_ && outages_ > 0) on_wait_("");
      Judge(ReadDiskUsage(*directory), settings_.disk_percent, "the file system of " + *directory);
    } else if (directory.error().kind == ErrorKind::kUnavailable &&
               runtime_.Crashes() - crashes_before_ <= kCrashesForgivenMax) {
      if (on_wait_) on_wait_("waiting for containerd: " + directory.error().message);
      After(settings_.runtime_backoff.Wait(outages_++, random_), [this] { CheckDisk(); });
    } else {
      Judge(Forward(directory), settings_.disk_percent, "the image file system");
    }
  });
}

void Check::Judge(const Result<Usage>& usage, int64_t threshold, std::string_view what) {
  const std::string& item = items_[place_];
  if (!usage) return End({.reason = fmt::format("{} check: {}", item, usage.error().message)});
  // The kernel's counters are not read as one, so a share can come out above the whole.
  const double percent = std::min(usage->Percent(), 100.0);
  if (percent > static_cast<double>(threshold)) {
    return End(
        {.reason = fmt::format("{0} check: {1:.1f}% of {2} is in use, above the node's --{0}-threshold "
                               "of {3}%",
                               item, percent, what, threshold)});
  }
  ++place_;
  After(0ms, [this] { CheckItem(); });
}

void Check::End(runner::Verdict verdict) { std::exchange(done_, nullptr)(std::move(verdict)); }

}  // namespace edgejobs::pull
