#include "bench/driver/distant_broker.h"

#include "bench/driver/cases.h"
#include "common/base/log.h"

namespace edgejobs::bench {

DistantBroker::DistantBroker(Rig& rig) : rig_(rig), proxy_(rig.Stack().Env("BROKER")) {}

void DistantBroker::Connect(Duration round_trip) {
  rig_.StopBridge();
  proxy_.SetRoundTrip(round_trip);
  rig_.Stack().Configure("bridge", "broker", fmt::format(R"(["mqtts://{}"])", proxy_.Address()));
  try {
    rig_.StartBridge();
    rig_.AwaitFleetHeard();
  } catch (const std::exception&) {
    rig_.Stack().Configure("bridge", "broker", "");
    throw;
  }
  // The bridge has read it, and its next start must not.
  rig_.Stack().Configure("bridge", "broker", "");
  rig_.Time(SmallJob(rig_));
  if (proxy_.Connections() == 0) throw std::runtime_error("the bridge does not use the proxy");
  AwaitQuiet();
  rig_.Settle();
}

DistantBroker::~DistantBroker() {
  try {
    proxy_.SetRoundTrip(0ms);
    rig_.StopBridge();
  } catch (const std::exception& error) {
    log::Warning("cannot stop the bridge: {}", error.what());
  }
}

void DistantBroker::AwaitQuiet() {
  // The acknowledgements of presence messages never stop, but take far less than a byte a node in this time.
  constexpr Duration kWindow = 400ms;
  const size_t quiet_bytes = 256 + rig_.Nodes() / 2;
  rig_.Api().Await("the link to go quiet", [&] {
    const size_t before = proxy_.BytesFromClients();
    rig_.Api().Pause(kWindow);
    return proxy_.BytesFromClients() - before < quiet_bytes;
  });
}

}  // namespace edgejobs::bench
