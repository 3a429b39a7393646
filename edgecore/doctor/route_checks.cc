#include "edgecore/doctor/route_checks.h"

#include "common/mqtt/netcheck/probe.h"

namespace edgejobs::doctor {
namespace {

struct Step {
  mqtt::Stage stage;
  Check check;
  std::string passed;
};

std::vector<Step> StepsOf(const mqtt::Route& route) {
  using mqtt::Stage;
  const std::string broker = route.address.endpoint.ToText();
  std::vector<Step> steps{{Stage::kDns, kDns, route.FirstHop().host + " has an address"},
                          {Stage::kTcp, {"tcp"}, route.FirstHop().ToText() + " takes connections"}};
  if (route.proxy) steps.push_back({Stage::kProxy, kProxy, "it opens a tunnel to " + broker});
  if (route.address.tls)
    steps.push_back({Stage::kTls, {"tls"}, broker + " is trusted, and lets this node in"});
  return steps;
}

// The broker's TLS alert says what it holds against the node's certificate.
Finding WithFixFor(mqtt::TlsAlert alert, Finding failure, const std::string& node) {
  using enum mqtt::TlsAlert;
  if (alert == kUnknownCa)
    failure.remedy =
        "make the broker trust the fleet's ca.crt, or use a join file of the fleet that it serves";
  if (alert != kCertificateRevoked && alert != kCertificateExpired) return failure;
  failure.remedy = alert == kCertificateRevoked ? "this node was revoked; to let it in again, "
                                                : "check the broker's clock; if it is right, ";
  return WithEnrollAgain(std::move(failure), node);
}

}  // namespace

Findings CheckRoute(const mqtt::Route& route, const JoinFile& join, const std::stop_token& stop) {
  const auto blocked = mqtt::DiagnoseRoute(route, join.broker, stop);
  Findings findings;
  for (const auto& [stage, check, passed] : StepsOf(route)) {
    if (!blocked || stage < blocked->stage) {
      findings.push_back(check.Ok(passed));
    } else if (stage == blocked->stage) {
      Finding failure = check.FailedWith(fmt::format("{}: {}", route.ToText(), blocked->text),
                                         "check the address, and the network on the way");
      findings.push_back(WithFixFor(blocked->alert, std::move(failure), join.node));
    }
  }
  return findings;
}

}  // namespace edgejobs::doctor
