#pragma once

#include "bench/driver/rig.h"
#include "tests/support/proxy.h"

namespace edgejobs::bench {

// Restarts the bridge behind a proxy to the broker, at first with no delay. When this goes, the bridge is
// left stopped, and its next start is without the proxy.
class DistantBroker {
 public:
  explicit DistantBroker(Rig& rig);
  DistantBroker(const DistantBroker&) = delete;
  DistantBroker& operator=(const DistantBroker&) = delete;
  ~DistantBroker();

  void SetRoundTrip(Duration round_trip) { proxy_.SetRoundTrip(round_trip); }
  // Until the bridge has sent what an earlier job left. At a distance that takes too little processor time
  // for Rig::Settle to notice.
  void AwaitQuiet();

 private:
  Rig& rig_;
  test::Proxy proxy_;
};

}  // namespace edgejobs::bench
