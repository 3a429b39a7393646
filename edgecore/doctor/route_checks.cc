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
std::string RemedyForAlert(std::string_view obstacle, const std::string& node) {
  const auto says = [&](std::string_view alert) { return obstacle.find(alert) != std::string_view::npos; };
  if (says("alert certificate revoked"))
    return "this node was revoked; to let it in again, " + EnrollAgain(node);
  if (says("alert certificate expired"))
    return "check the broker's clock; if it is right, " + EnrollAgain(node);
  if (says("alert unknown ca"))
    return "make the broker trust the fleet's ca.crt, or use a join file of the fleet that it serves";
  return "";
}

}  // namespace

Findings CheckRoute(const mqtt::Route& route, const JoinFile& join, const std::atomic<bool>& stop) {
  const auto obstacle = mqtt::FindObstacle(route, join.broker, stop);
  Findings findings;
  for (const auto& [stage, check, passed] : StepsOf(route)) {
    if (!obstacle || stage < obstacle->stage) {
      findings.push_back(check.Ok(passed));
    } else if (stage == obstacle->stage) {
      Finding failure = check.FailedWith(fmt::format("{}: {}", route.ToText(), obstacle->text),
                                         "check the address, and the network on the way");
      if (std::string remedy = RemedyForAlert(obstacle->text, join.node); !remedy.empty())
        failure.remedy = std::move(remedy);
      findings.push_back(std::move(failure));
    }
  }
  return findings;
}

}  // namespace edgejobs::doctor
