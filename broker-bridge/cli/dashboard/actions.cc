#include "broker-bridge/cli/dashboard/actions.h"

#include "broker-bridge/cli/jobs/steering.h"
#include "broker-bridge/cli/plans/preview.h"
#include "broker-bridge/cli/plans/steering.h"
#include "broker-bridge/cli/setup/approval_plan.h"
#include "broker-bridge/cli/views/plan_view.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/text.h"

namespace edgejobs::cli::dashboard {
namespace {

Right RightTo(std::string verb, const kube::Collection& collection, std::string subresource = "") {
  return {std::move(verb), std::string(Split(collection.api_version, '/').front()), collection.plural,
          std::move(subresource)};
}

Right RightToAskNodes() { return RightTo("patch", kube::EdgeNodes(), "status"); }

tl::unexpected<Error> NothingToDo(const Order& order) {
  return Invalid("there is nothing to {} here any more", order.verb);
}

std::string BasisOf(JsonView object) {
  return fmt::format("{}/{}", object["metadata"]["uid"].String(), object["metadata"]["generation"].Integer());
}

// As the bridge would choose them for the next run.
size_t CountNodesToRetry(const Fleet& fleet, const JobView& view, const api::Selection& selection,
                         bool is_edited) {
  return std::ranges::count_if(fleet.Selected(selection), [&](const EdgeNodeView* node) {
    const NodeView* earlier = is_edited ? nullptr : FindNode(view, node->name);
    return earlier == nullptr || !earlier->status.CountsAsSucceeded() ||
           !node->key->ToText().starts_with(earlier->status.key);
  });
}

Result<Action> ActionOnJob(const Fleet& fleet, const UnpackedJob& job, const Order& order, bool counts) {
  const JobView& view = job.view;
  const api::Policy& policy = job.snapshot.spec.policy;
  const size_t waiting = view.Count(NodeState::kWaiting);
  const size_t unfinished = waiting + view.Count(NodeState::kRunning);
  const auto action = [&](std::string label, size_t nodes, std::string effect) {
    return Action{std::move(label),
                  {order.verb, order.subject},
                  nodes,
                  std::move(effect),
                  RightTo("patch", kube::JobsOf(view.job.kind)),
                  order.verb == "cancel",
                  BasisOf(fleet.jobs.at(order.subject).object)};
  };
  if (order.verb == "cancel" && !policy.cancelled && (!view.HasEnded() || policy.continuous) &&
      CancelJob(job.snapshot))
    return action("Cancel job", unfinished,
                  view.plan.empty()
                      ? "A change that has begun finishes, and no other begins."
                      : "A change that has begun finishes, and the plan stops until you retry it.");
  const bool is_confirmed = policy.confirmation.all && policy.confirmation.run == view.run;
  if (order.verb == "confirm" && !is_confirmed && ConfirmJob(job.snapshot, {}))
    return action("Confirm", unfinished,
                  "Each may go on with the change, also those that have not reached it yet.");
  // The plan would undo the others.
  if (!view.plan.empty()) return NothingToDo(order);
  const bool is_paused = ResumeJob(job.snapshot).has_value();
  if (order.verb == "pause" && !is_paused && !policy.cancelled && PauseJob(job.snapshot))
    return action("Pause", waiting, "They wait until you resume. Nodes that are at work finish.");
  if (order.verb == "resume" && is_paused && (!view.HasEnded() || policy.continuous))
    return action("Resume", waiting, "They go on with the job.");
  const bool can_retry = view.phase == ViewPhase::kFailure || view.Count(NodeState::kFailed) > 0 ||
                         (view.restored && policy.continuous);
  const auto& run_spec = job.snapshot.spec.run_spec;
  if (order.verb != "retry" || !can_retry || !run_spec) return NothingToDo(order);
  const auto& status = job.snapshot.status;
  const bool is_edited =
      status && status->run > 0 && status->work.content_hash != run_spec->work.content_hash;
  return action(
      "Retry", counts ? CountNodesToRetry(fleet, view, run_spec->selection, is_edited) : 0,
      is_edited
          ? "The job has been edited, so it runs again on every node that it selects."
          : "The job runs again on the nodes that have not succeeded, and on any that it selects only now.");
}

// All but those whose inventory shows that they have it.
size_t CountNodesToChange(const Fleet& fleet, const api::PlanSpec& spec) {
  std::map<const protocol::Inventory*, size_t> holders;
  for (const EdgeNodeView* node : fleet.Selected(spec.selection)) ++holders[node->Inventory()];
  size_t count = 0;
  for (const auto& [inventory, nodes] : holders)
    count += Forecast(spec, inventory).outcome == NodeForecast::Outcome::kMatches ? 0 : nodes;
  return count;
}

std::string EffectOfUndo(const api::PlanSnapshot& plan, const api::Revision& revision, const PlanEdit& edit) {
  std::string effect = fmt::format("The plan goes back to {}.", DescribeContent(edit.spec));
  if (!revision.stop_reason.empty())
    effect += fmt::format(" Warning: that revision stopped ({}).", revision.stop_reason);
  if (revision.rolled_out || revision.skips_stages)
    effect += " It has rolled out before, so it skips the stages.";
  if (plan.spec_fields["rollout"]["paused"].Bool()) effect += " This also ends the pause.";
  const std::vector<std::string> left = KeysLeftBehind(plan.spec_fields, edit.spec);
  return left.empty() ? effect : fmt::format("{} Nodes keep their values of {}.", effect, Join(left, ", "));
}

Result<Action> ActionOnPlan(const Fleet& fleet, JsonView object, const Order& order, bool counts) {
  using enum api::PlanPhase;
  const api::PlanSnapshot plan = api::ReadPlan(object);
  const api::PlanStatus status = plan.status.value_or(api::PlanStatus());
  const size_t differing = status.counts.Online() - status.counts[api::PlanNodeState::kMatching];
  const auto action = [&](std::string label, size_t nodes, std::string effect) {
    return Action{std::move(label),  {order.verb, order.subject},         nodes,
                  std::move(effect), RightTo("patch", kube::NodePlans()), order.verb == "undo",
                  BasisOf(object)};
  };
  const bool is_paused =
      plan.spec_fields["rollout"]["paused"].Bool() || status.phase == kPaused || status.phase == kRestored;
  if (order.verb == "pause" && !is_paused)
    return action("Pause", differing,
                  "Those that have not begun wait until you resume, as does any node that comes to differ.");
  if (order.verb == "resume" && is_paused)
    return action("Resume", differing,
                  "The plan goes on, and brings each node that differs to its revision.");
  if (order.verb == "retry" && !status.restored &&
      (status.phase == kStopped || status.counts[api::PlanNodeState::kFailed] > 0))
    return action("Retry", differing, "The revision runs again on the online nodes that do not have it.");
  if (order.verb != "undo") return NothingToDo(order);

  const auto edit = UndoPlan(plan, ParseInteger(order.detail).value_or(0));
  if (!edit) return Forward(edit);
  if (!edit->undo_to) return NothingToDo(order);
  const api::Revision& revision =
      *std::ranges::find(status.revisions, *edit->undo_to, &api::Revision::number);
  // One that has stopped must be chosen by its number, or a second press would bring the fault back.
  if (order.detail.empty() && !revision.stop_reason.empty()) return NothingToDo(order);
  Action undo = action(fmt::format("Undo to revision {}", revision.number),
                       counts ? CountNodesToChange(fleet, api::ReadPlanSpec(edit->spec).value()) : 0,
                       EffectOfUndo(plan, revision, *edit));
  undo.arguments.insert(undo.arguments.end(), {"--to-revision", std::to_string(*edit->undo_to), "--no-wait"});
  return undo;
}

Result<Action> ActionOnNode(const EdgeNodeView& node, const Order& order) {
  if (node.revoked) return Invalid("it is revoked");
  if (order.verb == "diagnose")
    return Action{"Diagnose",
                  {order.verb, node.name},
                  1,
                  "It runs its checks, and sends them with its recent log. Nothing changes.",
                  RightToAskNodes()};
  const bool has_target = node.Inventory() != nullptr && IsObjectName(order.detail) &&
                          node.Inventory()->FindTarget(order.detail) != nullptr;
  if (!order.detail.empty() && !has_target) return Invalid("it has no such target");
  Action logs{"Read logs",
              {order.verb, node.name},
              1,
              fmt::format("It sends the end of the log of {}. Nothing changes.",
                          has_target ? order.detail : "its default target"),
              RightToAskNodes()};
  if (has_target) logs.arguments.insert(logs.arguments.end(), {"--target", order.detail});
  return logs;
}

Result<Action> ApproveAll(const Fleet& fleet, const Order& order) {
  std::vector<api::EnrollmentRequest> requests;
  EnrollmentRecords records;
  for (const auto& [name, entry] : fleet.requests) {
    requests.push_back(entry.request);
    if (fleet.nodes.contains(entry.request.node)) records.nodes[entry.request.node];
  }
  for (const auto& [serial, revocation] : fleet.revocations) {
    records.revoked.insert(serial);
    records.revoked_nodes[revocation.node];
  }
  NoteKubernetesNodes(fleet.kubernetes_nodes, requests);
  // Not `--all`, which would also take a device that asks at this very moment.
  std::vector<std::string> arguments{order.verb};
  const ApprovalPlan plan = PlanApprovals({}, requests, records).value();
  for (const api::NewNode& node : plan.nodes)
    arguments.push_back(api::EnrollmentRequest{.node = node.name, .key = node.key}.Name());
  if (plan.nodes.empty()) return NothingToDo(order);
  return Action{"Approve all", arguments, plan.nodes.size(),
                "Each device whose name is free becomes a node, with its token's labels.",
                RightTo("create", kube::EdgeNodes())};
}

Result<Action> ActionOnRequest(const Fleet& fleet, const api::EnrollmentRequest& request,
                               const Order& order) {
  const std::string device = fmt::format("The device with the fingerprint {}", request.key.Fingerprint());
  if (order.verb == "deny") {
    if (request.denied) return NothingToDo(order);
    return Action{"Deny",
                  {order.verb, order.subject},
                  1,
                  device + " is told that it is refused.",
                  RightTo("patch", kube::EnrollmentRequests())};
  }
  // A page that showed a plain approval must not come to revoke a device.
  const bool replaces = order.detail == "replace";
  if (fleet.nodes.contains(request.node) != replaces || fleet.IsApproved(request) || fleet.IsRevoked(request))
    return NothingToDo(order);
  if (replaces)
    return Action{"Replace",
                  {order.verb, "--replace", order.subject},
                  1,
                  fmt::format("{} becomes {}. The one that has this name now is revoked for good.", device,
                              request.node),
                  RightTo("create", kube::Revocations()),
                  true};
  return Action{"Approve",
                {order.verb, order.subject},
                1,
                fmt::format("{} becomes the node {}.{}", device, request.node,
                            request.note.empty() ? "" : " Note: " + request.note + "."),
                RightTo("create", kube::EdgeNodes())};
}

}  // namespace

Result<Action> ActionOf(Fleet& fleet, const Order& order, bool counts) {
  const std::string& subject = order.subject;
  if (order.verb == "approve" && subject.empty()) return ApproveAll(fleet, order);
  if (order.verb == "approve" || order.verb == "deny") {
    const auto entry = fleet.requests.find(subject);
    if (entry != fleet.requests.end()) return ActionOnRequest(fleet, entry->second.request, order);
  } else if (order.verb == "diagnose" || order.verb == "logs") {
    if (const auto node = fleet.nodes.find(subject); node != fleet.nodes.end())
      return ActionOnNode(node->second, order);
  } else if (const Json* plan = fleet.FindPlan(subject)) {
    return ActionOnPlan(fleet, *plan, order, counts);
  } else if (fleet.jobs.contains(subject)) {
    return ActionOnJob(fleet, *fleet.Unpack(subject), order, counts);
  }
  return Fail(ErrorKind::kNotFound, "the cluster has no {}", subject);
}

std::string Prohibition(const Fleet& fleet, const Action& action) {
  if (fleet.is_read_only) return "This dashboard was started with --read-only.";
  const Right& right = action.right;
  if (!fleet.denied.contains(right)) return "";
  return fmt::format("Your role may not {} {}{}.", right.verb, right.resource,
                     right.subresource.empty() ? "" : "/" + right.subresource);
}

Json Buttons(Fleet& fleet, const std::vector<Order>& orders) {
  Json buttons = Json::Array();
  for (const Order& order : orders) {
    const auto action = ActionOf(fleet, order, /*counts=*/false);
    if (!action) continue;
    buttons.Add(Json::Object({{"verb", order.verb},
                              {"subject", order.subject},
                              {"detail", order.detail},
                              {"label", action->label},
                              {"prohibition", Prohibition(fleet, *action)}}));
  }
  return buttons;
}

std::vector<Right> RightsOfActions() {
  std::vector<Right> rights{RightToAskNodes(), RightTo("patch", kube::NodePlans()),
                            RightTo("patch", kube::EnrollmentRequests()),
                            RightTo("create", kube::EdgeNodes()), RightTo("create", kube::Revocations())};
  for (const protocol::KindInfo& kind : protocol::AllKinds())
    rights.push_back(RightTo("patch", kube::JobsOf(kind.kind)));
  return rights;
}

}  // namespace edgejobs::cli::dashboard
