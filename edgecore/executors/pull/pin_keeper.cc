#include "edgecore/executors/pull/pin_keeper.h"

#include "common/base/log.h"
#include "edgecore/executors/pull/action.h"

namespace edgejobs::pull {

void PinKeeper::Sync() {
  call_ = runtime_.SyncPins([this, before = runtime_.Crashes()](const Result<bool>& has_pins) {
    if (has_pins) {
      crashes_ = 0;
      if (*has_pins) Wake();
      return;
    }
    log::Debug("cannot look after the pins: {}", has_pins.error().message);
    if (runtime_.Crashes() != before) ++crashes_;
    if (crashes_ <= kCrashesForgivenMax) Wake();
  });
}

}  // namespace edgejobs::pull
