#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/crypto/keys.h"
#include "common/protocol/messages.h"

// The least that a job's messages can cost: each is signed and verified, and none is parsed or composed.
namespace edgejobs::bench {

// A payload in the protocol's envelope.
std::string Signed(std::string_view body, const PrivateKey& key);
// Takes only what Signed or protocol::Encode made.
bool IsSignedBy(std::string_view payload, const PublicKey& key);

// The floor has two results for each task, however many an agent sends.
inline constexpr size_t kAnswersPerTask = 2;

// Their bodies for a pre-pull: that its check has passed, and how it ended on a simulated device.
std::vector<std::string> AnswersTo(const protocol::Message& task);

}  // namespace edgejobs::bench
