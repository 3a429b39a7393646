#include "edgecore/actions/pin_keeper.h"

#include "common/log.h"
#include "edgecore/actions/action.h"

namespace edgejobs::actions {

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

}  // namespace edgejobs::actions
