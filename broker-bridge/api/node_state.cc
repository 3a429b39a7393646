#include "broker-bridge/api/node_state.h"

#include <algorithm>

#include "broker-bridge/api/limits.h"

namespace edgejobs::api {

Json WriteState(const NodeStatus& node) {
  Json state;
  state.Set("phase", kNodePhases.Of(node.phase));
  state.SetIfAny("reasonCode", NameOf(node.reason_code)).SetIfAny("stage", node.stage);
  if (node.hold && !node.HasEnded())
    state.Set("hold", NameOf(node.hold->before)).SetIfAny("lapses", node.hold->lapses);
  state.SetIfAny("repairs", node.repairs.count);
  if (node.repairs.latest != WallTime()) state.Set("repairTime", FormatTime(node.repairs.latest));
  return state;
}

NodeStatus ReadState(JsonView entry) {
  NodeStatus node{
      .phase = kNodePhases.Parse(entry["phase"].String()).value_or(NodePhase::kUnknown),
      .reason_code = ParseReasonCode(entry["reasonCode"].String()),
      .stage = static_cast<size_t>(std::max<int64_t>(0, entry["stage"].Integer())),
      .attempt = entry["attempt"].String(),
      .repairs = {entry["repairs"].Integer(), ParseTime(entry["repairTime"].String()).value_or(WallTime())}};
  if (!kNodePhases.Parse(entry["phase"].String())) node.reason_code = ReasonCode::kStatusDamaged;
  if (const auto before = protocol::ParseAction(entry["hold"].String()))
    node.hold = {*before, entry["lapses"].Integer()};
  if (node.reason_code == ReasonCode::kNone && node.phase == NodePhase::kFailure)
    node.reason_code = ReasonCode::kActionFailed;
  if (node.reason_code == ReasonCode::kNone && node.phase == NodePhase::kUnknown)
    node.reason_code = ReasonCode::kTimedOut;
  return node;
}

std::string FindStateDamage(JsonView entry) {
  const std::string phase = entry["phase"].String();
  const std::string code = entry["reasonCode"].String();
  const std::string hold = entry["hold"].String();
  if (!kNodePhases.Parse(phase)) return "a node has the unknown phase " + Quoted(phase);
  if (NameOf(ParseReasonCode(code)) != code) return "a node has the unknown reasonCode " + Quoted(code);
  if (!hold.empty() && !protocol::ParseAction(hold)) return "a node has the unknown hold " + Quoted(hold);
  return "";
}

}  // namespace edgejobs::api
