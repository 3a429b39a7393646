#include "broker-bridge/cli/setup/approval_plan.h"

#include <set>

#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

using Candidates = std::vector<const api::EnrollmentRequest*>;

Result<api::NewNode> NodeToApprove(const Candidates& candidates, const ListedNode& given,
                                   const ApprovalOrder& order, const EnrollmentRecords& records) {
  const api::EnrollmentRequest& request = *candidates.front();
  if (candidates.size() > 1)
    return Invalid(
        "{} devices ask for the name {}; compare the fingerprint in the device's log, and name its request, "
        "such as {}",
        candidates.size(), request.node, request.Name());
  if (records.IsRevoked(request.key)) return Invalid("the key of {} is revoked", request.Name());
  if (records.Find(request.node) != nullptr && !order.replaces)
    return Invalid(
        "another device is {}; to revoke that one and put this in its place, run `kubectl edgejobs approve "
        "--replace {}`",
        request.node, request.Name());
  if (order.named.empty() && (!request.note.empty() || records.revoked_nodes.contains(request.node)))
    return Invalid("{} must be approved by name: {}", request.Name(),
                   request.note.empty() ? "a revoked device had this name" : request.note);
  api::NewNode node{request.node,
                    request.key,
                    given.labels,
                    given.time_zone,
                    {{std::string(api::kTokenAnnotation), request.token}}};
  // A device that takes another's place keeps that one's labels.
  const EnrolledNode* old = records.Find(request.node);
  for (const auto& label : request.labels) {
    if (old == nullptr || !old->labels.contains(label.first)) node.labels.insert(label);
  }
  return node;
}

Result<api::NewNode> NoneWaits(const std::string& node, const std::vector<api::EnrollmentRequest>& requests) {
  const auto denied = std::ranges::find(requests, node, &api::EnrollmentRequest::node);
  if (denied != requests.end())
    return Invalid("the request of {} was denied; to approve it after all, give its name, {}", node,
                   denied->Name());
  return NoRequestOf(node);
}

ApprovalPlan PlanAll(const ApprovalOrder& order, const std::vector<api::EnrollmentRequest>& requests,
                     const EnrollmentRecords& records) {
  std::map<std::string, Candidates> by_node;
  for (const api::EnrollmentRequest& request : requests) {
    if (!request.denied && !records.IsEnrolledWith(request.node, request.key))
      by_node[request.node].push_back(&request);
  }
  ApprovalPlan plan;
  for (const auto& [name, candidates] : by_node) {
    auto node = NodeToApprove(candidates, order.common, order, records);
    node ? plan.nodes.push_back(*std::move(node)) : plan.skipped.push_back(node.error().message);
  }
  return plan;
}

}  // namespace

tl::unexpected<Error> NoRequestOf(const std::string& name) {
  return Fail(ErrorKind::kNotFound, "no request of {} waits; `kubectl get enrollmentrequests` lists them",
              name);
}

void NoteKubernetesNodes(const LabelsByName& nodes, std::vector<api::EnrollmentRequest>& requests) {
  for (api::EnrollmentRequest& request : requests) {
    if (nodes.contains(request.node)) request.note = api::kKubernetesNodeNote;
  }
}

Candidates RequestsNamed(const std::string& name, const std::vector<api::EnrollmentRequest>& requests) {
  Candidates candidates;
  for (const api::EnrollmentRequest& request : requests) {
    if (name.starts_with(request.node.substr(0, 60)) && request.Name() == name) return {&request};
    if (request.node == name && !request.denied) candidates.push_back(&request);
  }
  return candidates;
}

Result<ApprovalPlan> PlanApprovals(const ApprovalOrder& order,
                                   const std::vector<api::EnrollmentRequest>& requests,
                                   const EnrollmentRecords& records) {
  if (order.named.empty()) return PlanAll(order, requests, records);
  ApprovalPlan plan;
  std::set<std::string> taken;
  for (const ListedNode& given : order.named) {
    const Candidates candidates = RequestsNamed(given.name, requests);
    const bool is_done =
        candidates.empty()
            ? records.Find(given.name) != nullptr && !order.replaces
            : candidates.size() == 1 && records.IsEnrolledWith(candidates[0]->node, candidates[0]->key);
    if (is_done) {
      plan.enrolled.push_back(candidates.empty() ? given.name : candidates[0]->node);
      continue;
    }
    auto node = candidates.empty() ? NoneWaits(given.name, requests)
                                   : NodeToApprove(candidates, given, order, records);
    if (node && !taken.insert(node->name).second)
      return Invalid("two of these requests ask for the name {}", node->name);
    if (!node && !order.is_list) return Forward(node);
    node ? plan.nodes.push_back(*std::move(node)) : plan.skipped.push_back(node.error().message);
  }
  return plan;
}

}  // namespace edgejobs::cli
