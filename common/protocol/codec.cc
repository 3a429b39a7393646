#include "common/protocol/codec.h"

#include <algorithm>

#include "common/protocol/bodies.h"

namespace edgejobs::protocol {
namespace {

constexpr size_t kEnvelopeBytes = 128;

tl::unexpected<Rejection> Reject(RejectReason flaw, std::string detail) {
  return tl::unexpected(Rejection{flaw, std::move(detail)});
}

}  // namespace

std::string Encode(const Message& message, const PrivateKey& key) {
  std::string body = WriteBody(message).Dump();
  for (size_t reason_bytes = kReasonBytesMax;
       body.size() + kEnvelopeBytes > kMessageBytesMax && reason_bytes > 0;) {
    reason_bytes /= 2;
    body = WriteBody(message, reason_bytes).Dump();
  }
  return fmt::format(R"({{"body":{},"signature":"{}"}})", body, ToBase64(key.Sign(body)));
}

tl::expected<Message, Rejection> Decode(const Topics& topics, std::string_view topic,
                                        std::string_view payload, std::span<const PublicKey> senders) {
  if (payload.size() > kMessageBytesMax) {
    return Reject(RejectReason::kOversized, fmt::format("{} bytes are over the limit of {} KiB",
                                                        payload.size(), kMessageBytesMax >> 10));
  }
  const auto envelope = Json::Parse(payload, kMessageDepthMax);
  if (!envelope) return Reject(RejectReason::kMalformed, envelope.error().message);
  const JsonView body = (*envelope)["body"];
  if (!body.IsObject()) return Reject(RejectReason::kMalformed, "it has no body");
  if (body.ContainsFloat())
    return Reject(RejectReason::kMalformed, "its body holds a number that is not an integer");

  const std::string signature = FromBase64((*envelope)["signature"].String()).value_or("");
  if (signature.empty()) return Reject(RejectReason::kBadSignature, "it is not signed");
  const std::string signed_text = body.Dump();
  if (std::ranges::none_of(senders,
                           [&](const PublicKey& key) { return key.Verifies(signed_text, signature); })) {
    return Reject(RejectReason::kBadSignature, "it was altered, or signed with another key");
  }

  auto message = ReadBody(body);
  if (!message) return Reject(RejectReason::kMalformed, message.error().message);
  if (const std::string proper = topics.Of(*message); proper != topic) {
    return Reject(RejectReason::kMisaddressed, fmt::format("it belongs on {}", proper));
  }
  return *std::move(message);
}

}  // namespace edgejobs::protocol
