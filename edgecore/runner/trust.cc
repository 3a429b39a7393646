#include "edgecore/runner/trust.h"

#include <algorithm>
#include <utility>

namespace edgejobs::runner {
namespace {

// It may take two attempts to learn that a broker lacks MQTT 5.
constexpr size_t kAttemptsPerAddress = 3;

}  // namespace

Trust::Trust(Context& context, TrustState state, size_t broker_address_count)
    : context_(context),
      attempts_per_certificate_(kAttemptsPerAddress * std::max<size_t>(1, broker_address_count)),
      state_(std::move(state)) {}

protocol::Credentials Trust::Summary() const {
  return {BridgeKeys().empty() ? "" : BridgeKeys().back().Fingerprint(), Certificate().expiry};
}

void Trust::BeginAttempt() {
  const bool renewed_is_next = (attempts_++ / attempts_per_certificate_) % 2 == 0;
  trying_renewed_ = !state_.renewed.pem.empty() && renewed_is_next;
}

void Trust::On(Connected) {
  attempts_ = 0;
  const bool accepted = std::exchange(trying_renewed_, false);
  if (accepted) state_.accepted = std::exchange(state_.renewed, {});
  if (accepted || unsaved_) context_.Emit(SaveTrust{state_});
  if (state_.renewed.pem.empty()) return;
  context_.Emit(log::Line{
      log::Level::kWarning,
      "connected with the earlier certificate, since the renewed one did not get through; check that the "
      "broker trusts the fleet's ca.crt"});
}

void Trust::On(const protocol::RotateKey& rotation) {
  state_.bridge_keys = {rotation.key};
  context_.Emit(SaveTrust{state_});
  context_.Emit(
      log::Line{log::Level::kInfo, "the bridge's signing key is now " + rotation.key.Fingerprint()});
}

void Trust::On(const protocol::ShowCertificate& request) {
  context_.Emit(Send{protocol::Certificate{request.nonce, Certificate().pem}});
}

void Trust::On(const CertificateInspected& inspected) {
  if (inspected.failure) return context_.Emit(RejectRenewal{*inspected.failure});
  const std::optional<WallTime>& expiry = inspected.certificate.expiry;
  if (!expiry || expiry <= std::max(state_.accepted.expiry, state_.renewed.expiry))
    return context_.Emit(RejectRenewal{"the node already has a certificate that is valid as long"});
  state_.renewed = inspected.certificate;
  attempts_ = 0;
  context_.Emit(SaveTrust{state_});
  context_.Emit(log::Line{
      log::Level::kInfo, "reconnecting with a renewed certificate, which expires at " + FormatTime(*expiry)});
  context_.Emit(Reconnect{});
}

void Trust::On(const TrustSaved& saved) {
  if (saved.failure && !unsaved_) {
    context_.Emit(
        log::Line{log::Level::kError,
                  "the new key or certificate lasts only until a restart, unless a later save works: " +
                      *saved.failure});
  }
  unsaved_ = saved.failure.has_value();
}

}  // namespace edgejobs::runner
