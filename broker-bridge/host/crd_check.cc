#include "broker-bridge/host/crd_check.h"

#include "broker-bridge/api/required_crds.h"
#include "common/base/log.h"

namespace edgejobs::bridge {
namespace {

constexpr Duration kCrdCheckRetryAfter = 500ms;

}  // namespace

CrdCheck::CrdCheck(kube::Client& client, std::function<void(Result<>)> on_done)
    : client_(client), on_done_(std::move(on_done)), retry_(client.Loop(), [this] { AskNext(); }) {
  AskNext();
}

void CrdCheck::AskNext() {
  client_.Send(
      kube::Get({"apiextensions.k8s.io/v1", "customresourcedefinitions"}, api::RequiredCrds()[checked_].name),
      [this](const Result<Json>& definition) { OnReply(definition); });
}

void CrdCheck::OnReply(const Result<Json>& definition) {
  const api::RequiredCrd& required = api::RequiredCrds()[checked_];
  if (!definition && definition.error().kind == ErrorKind::kNotFound) {
    return on_done_(Invalid("the CRD {} is not installed: {}", required.name, kube::kCrdAdvice));
  }
  if (!definition) {
    // An API server that has only just started refuses requests that it will soon allow.
    const bool denied = definition.error().kind == ErrorKind::kDenied;
    if (!std::exchange(warned_, true)) {
      log::Warning("waiting for the API server: {}{}", definition.error().message,
                   denied ? fmt::format("; {}", kube::kRbacAdvice) : "");
    }
    return retry_.SetAfter(kCrdCheckRetryAfter);
  }
  if (const auto checked = CheckCrd(required, *definition); !checked)
    return on_done_(Invalid("{}: {}", checked.error().message, kube::kCrdAdvice));
  ++checked_ == api::RequiredCrds().size() ? on_done_({}) : AskNext();
}

}  // namespace edgejobs::bridge
