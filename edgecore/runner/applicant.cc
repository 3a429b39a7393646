#include "edgecore/runner/applicant.h"

#include <algorithm>
#include <utility>

namespace edgejobs::runner {
namespace {

// Long enough to try several addresses on a thin line.
constexpr Duration kConnectTimeMax = 45s;
constexpr Duration kAnswerTimeMax = 8s;
// A crowd that evicts itself from the seats spreads out.
constexpr Backoff kCrowdBackoff{1s, 8s};
// A slow attempt shows a busy broker, so the next comes within so many times as long.
constexpr int kSpreadPerAttemptTime = 4;
constexpr Duration kSpreadMax = 25s;
// Asking again is cheaper than a new connection, and the bridge is quick.
constexpr Duration kLingerStep = 150ms;
constexpr Duration kLingerMax = 1s;
// Most attempts end at the first failure, since another device may be fighting for the seat. One in so many
// lets the client go on, and try older versions of MQTT.
constexpr int kAttemptsPerPatientOne = 5;
// A device that has waited long asks seldom, since each time costs a TLS handshake.
constexpr int kRestsPerAge = 10;
constexpr Duration kRestMax = 5min;

std::string CannotConnect(const std::string& failure) {
  return "the broker cannot be reached, or refuses the token, which may be deleted or long expired: " +
         failure;
}

}  // namespace

Applicant::Applicant(Identity identity, Random random, Instant now)
    : identity_(std::move(identity)),
      random_(random),
      began_(now),
      wake_(now + Duration(random_.Below(kCrowdBackoff.first.count()))) {}

Applicant::Effects Applicant::OnTick(Instant now, const std::string& link_failure) {
  if (now < wake_) return {};
  if (state_ == State::kConnecting) return Rest(now, CannotConnect(link_failure));
  if (state_ == State::kLingering) return Ask(now);
  if (state_ == State::kAsking)
    return Rest(now,
                "the bridge does not answer; check that it runs, and that `kubectl edgejobs token list` has "
                "this token");
  state_ = State::kConnecting;
  attempt_began_ = now;
  wake_ = now + kConnectTimeMax;
  seat_ = {identity_.token, static_cast<size_t>(random_.Below(identity_.seats))};
  ++unanswered_;
  return {Connect{seat_}};
}

Applicant::Effects Applicant::OnConnected(Instant now) {
  if (state_ != State::kConnecting) return {};
  connected_at_ = now;
  return Ask(now);
}

// Most likely another device has taken the seat, which is no news.
Applicant::Effects Applicant::OnDisconnected(Instant now, const std::string& link_failure) {
  if (state_ != State::kConnecting) return state_ == State::kResting ? Effects() : Rest(now, reason_);
  if (unanswered_ % kAttemptsPerPatientOne == 0) return {};
  return Rest(now, unanswered_ > 1 ? CannotConnect(link_failure) : reason_);
}

Applicant::Effects Applicant::OnAnswer(Instant now, const protocol::Enrollment& answer) {
  using enum protocol::Enrollment::State;
  if (state_ != State::kAsking || answer.nonce != nonce_) return {};
  if (answer.state == kChallenged) {
    challenge_ = answer.text;
    return {Request()};
  }
  unanswered_ = 0;
  if (answer.state == kRecording && now < connected_at_ + kLingerMax) {
    state_ = State::kLingering;
    wake_ = now + kLingerStep;
    return {};
  }
  Effects effects = Rest(now, answer.state == kWaiting     ? answer.text
                              : answer.state == kRecording ? "the bridge is recording its request"
                                                           : reason_);
  if (answer.state == kEnrolled) effects.emplace_back(Join{answer.text});
  return effects;
}

Applicant::Effects Applicant::Ask(Instant now) {
  state_ = State::kAsking;
  wake_ = now + kAnswerTimeMax;
  return {Request()};
}

protocol::Enroll Applicant::Request() {
  // Clones of one disk image may draw the same numbers, and must not take each other's answers.
  nonce_ = random_.Id() + identity_.key.Public().Fingerprint();
  protocol::Enroll request{seat_.Identity(),  nonce_,           challenge_, identity_.key.Public(),
                           identity_.tls_key, identity_.device, "",         identity_.signing_key};
  request.proof = identity_.key.Sign(ClaimOf(identity_.node, request));
  return request;
}

Applicant::Effects Applicant::Rest(Instant now, const std::string& reason) {
  Duration rest = std::clamp<Duration>((now - began_) / kRestsPerAge, 2s, kRestMax);
  if (unanswered_ > 0) rest = std::max(rest, kCrowdBackoff.Wait(unanswered_, random_));
  state_ = State::kResting;
  const Duration spread =
      std::max(rest, std::min(kSpreadMax, (now - attempt_began_) * kSpreadPerAttemptTime));
  wake_ = now + rest / 2 + Duration(random_.Below(spread.count()));
  if (reason == reason_) return {Disconnect{}};
  reason_ = reason;
  return {Disconnect{}, Waits{reason_}};
}

}  // namespace edgejobs::runner
