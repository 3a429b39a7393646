#include <memory>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/node_labels.h"
#include "broker-bridge/cli/setup/approval_plan.h"
#include "broker-bridge/cli/setup/fleet_secret.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/table.h"

// approve and deny. An approval is the EdgeNode itself, and the bridge then answers the device and deletes
// its request.
namespace edgejobs::cli {
namespace {

struct ApproveOptions {
  NodeListFlags nodes;
  bool all = false;
  bool replace = false;
  SecretFlags secret;
};

// Prints each line whose request has gone through.
Result<> SendAndReport(const kube::Access& access, const std::vector<kube::Request>& requests,
                       const std::vector<std::string>& lines) {
  const std::vector<Result<>> outcomes = SendAll(access, requests);
  Result<> failure;
  size_t failures = 0;
  for (size_t place = 0; place < outcomes.size(); ++place) {
    if (outcomes[place]) fmt::print("{}\n", lines[place]);
    if (!outcomes[place] && failures++ == 0) failure = outcomes[place];
  }
  return failure ? failure
                 : failure.error().In(fmt::format("{} of {} are not done", failures, outcomes.size()));
}

Result<ApprovalPlan> PlanFromFlags(const ApproveOptions& options, const kube::Access& access,
                                   const EnrollmentRecords& records) {
  const auto named = options.nodes.Load();
  auto requests = named ? ReadRequests(access) : Forward(named);
  if (!requests) return Forward(requests);

  kube::BlockingClient client(access);
  const auto taken = options.all ? ListKubernetesNodeLabels(client) : LabelsByName();
  if (!taken) return Forward(taken);
  NoteKubernetesNodes(*taken, *requests);
  return PlanApprovals({*named, options.nodes.Common().value(), options.nodes.HasList(), options.replace},
                       *requests, records);
}

Result<> Approve(const ApproveOptions& options, const SharedOptions& shared) {
  const auto access = kube::LoadAccess(shared.cluster);
  const auto records = access ? ReadEnrollmentRecords(*access) : Forward(access);
  const auto plan = records ? PlanFromFlags(options, *access, *records) : Forward(records);
  if (!plan) return Forward(plan);
  for (const std::string& reason : plan->skipped) fmt::print(stderr, "warning: {}\n", Printable(reason));
  for (const std::string& name : plan->enrolled) fmt::print("edgenode.edgejobs.io/{} unchanged\n", name);
  if (options.all && plan->nodes.empty() && plan->skipped.empty()) fmt::print(stderr, "No request waits.\n");

  std::vector<Json> revocations;
  std::vector<kube::Request> writes;
  std::vector<std::string> lines;
  for (const api::NewNode& node : plan->nodes) {
    const EnrolledNode* old = records->Find(node.name);
    if (old != nullptr && old->key) revocations.push_back(RevocationOfNode(node.name, *old->key, *old));
    writes.push_back(WriteNodeRequest(node, *records));
    lines.push_back(fmt::format("edgenode.edgejobs.io/{} {}, with the fingerprint {}", node.name,
                                old != nullptr ? "replaced" : "created", node.key.Fingerprint()));
  }
  if (auto revoked = CreateRevocations(*access, revocations); !revoked) return revoked;
  const auto instructions = revocations.empty() ? std::string() : SyncRevocations(shared, options.secret);
  if (auto written = SendAndReport(*access, writes, lines); !written) return written;
  if (instructions) fmt::print("{}", *instructions);
  return WithoutValue(instructions);
}

Result<> Deny(const std::vector<std::string>& names, const SharedOptions& shared) {
  const auto access = kube::LoadAccess(shared.cluster);
  const auto requests = access ? ReadRequests(*access) : Forward(access);
  if (!requests) return Forward(requests);
  std::vector<kube::Request> patches;
  std::vector<std::string> lines;
  for (const std::string& name : names) {
    const auto named = RequestsNamed(name, *requests);
    if (named.empty()) return NoRequestOf(name);
    for (const api::EnrollmentRequest* request : named) {
      patches.push_back(kube::MergePatch(kube::EnrollmentRequests(), request->Name(),
                                         Json::Object({{"spec", Json::Object({{"denied", true}})}})));
      lines.push_back(fmt::format("enrollmentrequest.edgejobs.io/{} denied", request->Name()));
    }
  }
  return SendAndReport(*access, patches, lines);
}

}  // namespace

Command DeclareApprove(CommandLine& program) {
  const auto options = std::make_shared<ApproveOptions>();
  CommandLine& line = program.Subcommand("approve", "Make nodes of the devices that have asked with a token");
  line.Details(
      "A name is the one that a device asks for, or that of its request in `kubectl get "
      "enrollmentrequests`.");
  options->nodes.Declare(line);
  line.Add("all", "Approve every request whose name is free", options->all);
  line.Add("replace", "Revoke the device that has the name now, and keep its labels and time zone",
           options->replace);
  options->secret.Declare(line);
  line.CheckTogether([options]() -> Result<> {
    if (options->all == options->nodes.NamesNodes())
      return Invalid("name the devices, or give either --from or --all");
    if (options->all && options->replace)
      return Invalid("--replace needs names, so that a request cannot choose which device is revoked");
    return {};
  });
  return {line, [options](const SharedOptions& shared) { return Approve(*options, shared); }};
}

Command DeclareDeny(CommandLine& program) {
  const auto names = std::make_shared<std::vector<std::string>>();
  CommandLine& line = program.Subcommand("deny", "Refuse devices that have asked with a token");
  line.Add("name", "The name of a request, or the one that it asks for", *names)
      .Positional()
      .Required()
      .Check(CheckNodeName);
  return {line, [names](const SharedOptions& shared) { return Deny(*names, shared); }};
}

}  // namespace edgejobs::cli
