#include "edgecore/executors/update/bridge_probe.h"

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/crypto/keys.h"

namespace edgejobs::update {
namespace {

constexpr Backoff kRepeat{200ms, 3s};

}  // namespace

Result<> BridgeProbe::Reach(Duration patience, const std::stop_token& stop) {
  Random random(RandomSeed());
  const Instant deadline = ReadClocks().instant + patience;
  std::unique_lock lock(mutex_);
  awaited_ = random.Id();
  for (int sent = 0; !stop.stop_requested() && ReadClocks().instant < deadline; ++sent) {
    send_({awaited_});
    const Duration wait = std::min(kRepeat.Wait(sent, random), deadline - ReadClocks().instant);
    if (echoed_.wait_for(lock, stop, wait, [this] { return awaited_.empty(); })) return {};
  }
  return Fail(ErrorKind::kUnavailable, "it did not reach the bridge within {} s{}{}", WholeSeconds(patience),
              link_trouble_.empty() ? "" : ": ", link_trouble_);
}

void BridgeProbe::SetLinkTrouble(std::string trouble) {
  const std::lock_guard lock(mutex_);
  link_trouble_ = std::move(trouble);
}

void BridgeProbe::OnEcho(const protocol::Echo& echo) {
  const std::lock_guard lock(mutex_);
  if (echo.nonce != awaited_) return;
  awaited_.clear();
  echoed_.notify_all();
}

}  // namespace edgejobs::update
