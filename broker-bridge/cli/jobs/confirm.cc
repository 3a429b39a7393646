#include <algorithm>
#include <memory>

#include "broker-bridge/cli/jobs/job_editor.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

using api::NodeStatus;

Result<> CheckNode(const api::JobStatus& status, const std::string& name) {
  const auto node = std::ranges::find(status.nodes, name, &NodeStatus::name);
  if (node == status.nodes.end()) return Invalid("it has no node {}", name);
  if (node->HasEnded()) return Invalid("node {} has ended as {}", name, api::kNodePhases.Of(node->phase));
  if (node->reason_code == api::ReasonCode::kLocalConfirmation) {
    return Invalid("node {} takes only a confirmation on the device: run `edgejobs-edgecore confirm` there",
                   name);
  }
  return {};
}

Result<Edit> Confirm(const api::JobSnapshot& job, const std::vector<std::string>& nodes) {
  if (!job.status) return Invalid("it has not started; is the bridge running?");
  const api::JobStatus& status = *job.status;
  if (status.phase != api::JobPhase::kInProgress || !status.stop_reason.empty()) {
    return Invalid("it has ended or stopped, so no node waits for a confirmation");
  }
  if (!status.work.task.require_confirmation) return Invalid("it does not set requireConfirmation");

  api::Confirmation confirmed = job.spec.policy.confirmation;
  if (confirmed.run != status.run) confirmed = {};
  for (const std::string& node : nodes) {
    if (const auto checked = CheckNode(status, node); !checked) return Forward(checked);
    confirmed.nodes.insert(node);
  }
  const std::vector<std::string> names(confirmed.nodes.begin(), confirmed.nodes.end());
  const Json spec = Json::Object({{"confirmation", Json::Object({{"uid", job.ref.uid},
                                                                 {"run", status.run},
                                                                 {"all", confirmed.all || nodes.empty()},
                                                                 {"nodeNames", names}})}});
  return Edit{spec, "confirmed for " + (nodes.empty() ? "all nodes" : Join(nodes, ", "))};
}

}  // namespace

Command DeclareConfirm(CommandLine& program) {
  const auto nodes = std::make_shared<std::vector<std::string>>();
  CommandLine& line = program.Subcommand("confirm", "Let nodes go on with a job that requires confirmation");
  Command command = DeclareEdit(
      line, WaitFlags::Waits::kIfAsked,
      [nodes](const api::JobSnapshot& job, kube::BlockingClient&) { return Confirm(job, *nodes); });
  line.Add("nodes", "The nodes to confirm; without any, all of this run", *nodes)
      .ValueName("NODE")
      .Positional();
  return command;
}

}  // namespace edgejobs::cli
