#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/crypto/keys.h"
#include "common/protocol/messages.h"
#include "common/protocol/rejections.h"
#include "common/protocol/topics.h"

namespace edgejobs::protocol {

// The signed payload. Reasons are cut as far as it takes to stay within kMessageBytesMax.
std::string Encode(const Message& message, const PrivateKey& key);

// The message, if one of `senders` signed it and it belongs on `topic`. Takes any bytes.
tl::expected<Message, Rejection> Decode(const Topics& topics, std::string_view topic,
                                        std::string_view payload, std::span<const PublicKey> senders);

}  // namespace edgejobs::protocol
