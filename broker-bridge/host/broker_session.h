#pragma once

#include <memory>

#include "broker-bridge/host/engine_driver.h"
#include "broker-bridge/host/keyring.h"
#include "broker-bridge/metrics/snapshot.h"
#include "common/mqtt/client.h"
#include "common/mqtt/rejection_log.h"

namespace edgejobs::bridge {

// The bridge's connection to the broker. It publishes what the engine sends, and gives the engine all that
// arrives.
class BrokerSession {
 public:
  BrokerSession(EventLoop& loop, const pki::Fleet& fleet, const Keyring& keyring, EngineDriver& engine,
                metrics::Counters& counters)
      : loop_(loop), fleet_(fleet), keyring_(keyring), engine_(engine), counters_(counters) {}

  // Connects in the background, unless it has been called before. Until then there is no credit.
  Result<> Open(int64_t publishes_per_second);
  bool IsConnected() const { return connected_; }

  core::Credit Credit();
  void Send(core::Send& send);
  void Clear(const core::ClearTask& clear);
  void Sweep();
  void Revoke(const core::PublishRevocations& publish);

 private:
  void OnConnection(bool up);
  void OnPublication(const mqtt::Publication& publication);

  EventLoop& loop_;
  const pki::Fleet& fleet_;
  const Keyring& keyring_;
  EngineDriver& engine_;
  metrics::Counters& counters_;
  bool connected_ = false;
  mqtt::RejectionLog rejections_{loop_};
  std::unique_ptr<mqtt::Client> client_;
};

}  // namespace edgejobs::bridge
