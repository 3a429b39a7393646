#pragma once

#include <memory>

#include "broker-bridge/host/diagnoses.h"
#include "broker-bridge/host/engine_handle.h"
#include "broker-bridge/host/options.h"
#include "broker-bridge/host/upkeep.h"
#include "broker-bridge/metrics/snapshot.h"
#include "broker-bridge/pki/fleet.h"
#include "common/mqtt/link.h"
#include "common/mqtt/rejection_log.h"

namespace edgejobs::bridge {

// The bridge's side of the broker: it signs what the engine sends, and lets through only what an enrolled
// node signed.
class BrokerSession {
 public:
  BrokerSession(EventLoop& loop, const Options& options, const pki::Fleet& fleet, EngineHandle& engine,
                Diagnoses& diagnoses, metrics::Counters& counters);

  // Connects in the background, unless it has been called before. Until then nothing is sent.
  Result<> Open(int64_t publishes_per_second);

  // `logins` is sealed into a task.
  void Send(protocol::Message message, std::string_view logins);
  void Clear(const core::ClearTask& clear);
  void Sweep();

  bool IsConnected() const { return connected_; }
  // Of the certificates that the link uses.
  std::optional<WallTime> BridgeExpiry() const;
  std::optional<WallTime> AuthorityExpiry() const;

 private:
  void OnLink(bool up);
  void OnPublication(const mqtt::Publication& publication);
  void Reject(const protocol::Rejection& rejection, std::string_view topic);
  // False if the message was a repeat or out of date.
  bool Deliver(const protocol::Message& message);
  void Publish(const protocol::Message& message, const PrivateKey& signer);

  EventLoop& loop_;
  const pki::Fleet& fleet_;
  EngineHandle& engine_;
  Diagnoses& diagnoses_;
  metrics::Counters& counters_;
  bool connected_ = false;
  Keyring keyring_;
  Upkeep upkeep_;
  protocol::RejectionLog rejections_{loop_};
  std::unique_ptr<mqtt::Link> link_;
};

}  // namespace edgejobs::bridge
