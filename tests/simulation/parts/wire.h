#pragma once

#include <memory>
#include <optional>
#include <string>

#include "common/crypto/keys.h"
#include "common/protocol/codec.h"

// The production codec, with fixed keys. Signatures are most of what a seed costs, so each answer is
// remembered for the next identical question.
namespace edgejobs::simulation {

struct Payload {
  std::string bytes;
  std::string summary;  // For the trace.
};

struct Packet {
  std::string topic;
  std::shared_ptr<const Payload> payload;
  bool retained = false;
};

// A signer is a node's Signer(), or any other short name for a key that nobody trusts.
const PrivateKey& KeyOf(std::string_view signer);
// The fleet's signing key after so many rotations.
const PrivateKey& BridgeKey(size_t rotations);
const protocol::Topics& FleetTopics();

Packet Pack(const protocol::Message& message, const PrivateKey& signer);
// As protocol::Decode.
tl::expected<protocol::Message, protocol::Rejection> Unpack(std::string_view topic, std::string_view payload,
                                                            std::span<const PublicKey> senders);
std::optional<protocol::Message> UnpackUnverified(std::string_view payload);

// Real seals differ each time. These differ by `variant`.
const std::string& SealFor(const PublicKey& recipient, const std::string& text, size_t variant);

// "job-1/uid-2 run 1".
std::string Label(const protocol::RunRef& run);

}  // namespace edgejobs::simulation
