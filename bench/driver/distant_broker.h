#pragma once

#include "bench/driver/rig.h"
#include "tests/support/proxy.h"

namespace edgejobs::bench {

// A proxy between the bridge and the broker. When this goes, the bridge is left stopped, and its next start
// is without the proxy.
class DistantBroker {
 public:
  explicit DistantBroker(Rig& rig);
  DistantBroker(const DistantBroker&) = delete;
  DistantBroker& operator=(const DistantBroker&) = delete;
  ~DistantBroker();

  // Restarts the bridge behind the proxy, since it measures its distance when it connects.
  void Connect(Duration round_trip);
  // Until the bridge has sent what an earlier job left. At a distance that takes too little processor time
  // for Rig::Settle to notice.
  void AwaitQuiet();

 private:
  Rig& rig_;
  test::Proxy proxy_;
};

}  // namespace edgejobs::bench
