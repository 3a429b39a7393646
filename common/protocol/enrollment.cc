#include "common/protocol/enrollment.h"

#include <algorithm>

#include "common/base/enum_names.h"
#include "common/base/text.h"

namespace edgejobs::protocol {
namespace {

constexpr std::string_view kSeatPrefix = "_enroll-";
constexpr size_t kTokenDigits = 16;
constexpr size_t kTlsKeyBytesMax = 256;
constexpr EnumNames<Enrollment::State, 4> kEnrollmentStates{
    {"Challenged", "Recording", "Waiting", "Enrolled"}};

Result<std::string> ReadSeat(JsonView object) {
  std::string seat = object["seat"].String();
  if (!Seat::FromIdentity(seat)) return Invalid("seat is not that of a token");
  return seat;
}

}  // namespace

std::string Seat::Identity() const { return fmt::format("{}{}-{}", kSeatPrefix, token, number); }

std::optional<Seat> Seat::FromIdentity(std::string_view identity) {
  if (!identity.starts_with(kSeatPrefix)) return std::nullopt;
  const int64_t number = ParseInteger(identity.substr(identity.rfind('-') + 1)).value_or(-1);
  Seat seat{std::string(identity.substr(kSeatPrefix.size(), kTokenDigits)), static_cast<size_t>(number)};
  const bool is_valid =
      seat.number < kSeatsPerToken && IsAlphanumericOr("", seat.token) && seat.Identity() == identity;
  return is_valid ? std::optional(std::move(seat)) : std::nullopt;
}

// No message and no request file starts this way.
std::string ClaimOf(const std::string& node, const Enroll& request) {
  return fmt::format("EdgeJobs enroll\n{}\n{}\n{}\n{}\n", Seat::FromIdentity(request.seat).value().token,
                     node, request.key.ToText(), ToBase64(request.tls_key));
}

void WriteEnroll(const Enroll& request, Json& object) {
  object.Set("seat", request.seat).SetIfAny("challenge", request.challenge).Set("key", request.key.ToText());
  object.Set("tlsKey", ToBase64(request.tls_key)).SetIfAny("device", request.device);
  object.Set("proof", ToBase64(request.proof)).Set("signingKey", request.signing_key);
}

Result<Enroll> ReadEnroll(JsonView object) {
  auto seat = ReadSeat(object);
  if (!seat) return Forward(seat);
  const auto key = PublicKey::FromText(object["key"].String());
  if (!key) return key.error().In("key");
  Enroll request{.seat = *std::move(seat),
                 .challenge = object["challenge"].String(),
                 .key = *key,
                 .tls_key = FromBase64(object["tlsKey"].String()).value_or(""),
                 .proof = FromBase64(object["proof"].String()).value_or(""),
                 .signing_key = object["signingKey"].String()};
  if (request.tls_key.empty() || request.tls_key.size() > kTlsKeyBytesMax)
    return Invalid("tlsKey is not a P-256 key");
  for (const std::string_view fact : kDeviceFacts) {
    std::string text = object["device"][fact].String().substr(0, kDeviceFactBytesMax);
    // Any client of the API server may show it.
    std::ranges::replace_if(
        text, [](char c) { return c < ' ' || c > '~'; }, '?');
    if (!text.empty()) request.device.emplace(fact, std::move(text));
  }
  return request;
}

void WriteEnrollment(const Enrollment& answer, Json& object) {
  object.Set("seat", answer.seat)
      .Set("state", kEnrollmentStates.Of(answer.state))
      .SetIfAny("text", answer.text);
}

Result<Enrollment> ReadEnrollment(JsonView object) {
  auto seat = ReadSeat(object);
  if (!seat) return Forward(seat);
  const auto state = kEnrollmentStates.Parse(object["state"].String());
  if (!state) return Invalid("state is unknown");
  return Enrollment{.seat = *std::move(seat), .state = *state, .text = object["text"].String()};
}

}  // namespace edgejobs::protocol
