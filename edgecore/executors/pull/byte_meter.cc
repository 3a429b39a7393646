#include "edgecore/executors/pull/byte_meter.h"

namespace edgejobs::pull {
namespace {

constexpr Duration kSampleInterval = 1s;

}  // namespace

ByteMeter::ByteMeter(EventLoop& loop, Runtime& runtime, std::function<bool()> is_pulling,
                     std::function<void(int64_t)> on_bytes)
    : runtime_(runtime),
      is_pulling_(std::move(is_pulling)),
      on_bytes_(std::move(on_bytes)),
      timer_(loop, [this] { Sample(); }) {}

void ByteMeter::Watch() {
  if (!timer_.IsSet() && !call_) timer_.SetAfter(kSampleInterval);
}

void ByteMeter::Sample() {
  if (!is_pulling_()) return;
  call_ = runtime_.ListDownloads([this](Result<Downloads> downloads) {
    call_.reset();
    Watch();
    if (downloads) Count(*std::move(downloads));
  });
}

void ByteMeter::Count(Downloads downloads) {
  int64_t arrived = 0;
  for (const auto& [name, bytes] : downloads) {
    const auto earlier = seen_.find(name);
    // A download that has shrunk was started again.
    const bool continues = earlier != seen_.end() && earlier->second <= bytes;
    arrived += continues ? bytes - earlier->second : bytes;
  }
  seen_ = std::move(downloads);
  if (arrived > 0) on_bytes_(arrived);
}

}  // namespace edgejobs::pull
