#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/base/json.h"
#include "common/crypto/keys.h"
#include "common/protocol/messages.h"
#include "common/protocol/rejections.h"
#include "common/protocol/topics.h"

// Messages, to and from the signed JSON that goes over MQTT.
namespace edgejobs::protocol {

// A message's body, as schemas/messages describes it. Reasons are cut to `reason_bytes_max`.
Json WriteBody(const Message& message, size_t reason_bytes_max = kReasonBytesMax);

// Checks every name, so that what comes back is safe to put in a topic or a URL. Ignores unknown fields.
Result<Message> ReadBody(JsonView body);

// The four fields that name a run.
void WriteRun(const RunRef& run, Json& object);
Result<RunRef> ReadRun(JsonView object);

// The signed payload. Reasons are cut as far as it takes to stay within kMessageBytesMax.
std::string Encode(const Message& message, const PrivateKey& key);

// The message, if one of `senders` signed it and it belongs on `topic`. Takes any bytes.
tl::expected<Message, Rejection> Decode(const Topics& topics, std::string_view topic,
                                        std::string_view payload, std::span<const PublicKey> senders);

// The part of a task or a request for an inventory that only its node can read.
std::string& SealedPartOf(Body& body);

}  // namespace edgejobs::protocol
