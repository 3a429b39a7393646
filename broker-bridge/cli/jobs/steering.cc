#include "broker-bridge/cli/jobs/steering.h"

#include <algorithm>
#include <map>

#include "broker-bridge/cli/jobs/selected_nodes.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

using api::JobSnapshot;
using api::NodeStatus;

Result<> CheckConfirmable(const api::JobStatus& status, const std::string& name) {
  const auto node = std::ranges::find(status.nodes, name, &NodeStatus::name);
  if (node == status.nodes.end()) return Invalid("node {} is not part of this job", name);
  if (node->HasEnded())
    return Invalid("node {} has already finished, as {}", name, api::kNodePhases.Of(node->phase));
  if (node->reason_code == api::ReasonCode::kLocalConfirmation) {
    return Invalid("node {} can be confirmed only on the device: run `edgejobs-edgecore confirm` there",
                   name);
  }
  return {};
}

JobEdit InRollout(const Json& fields, std::string done) {
  return {Json::Object({{"rollout", fields}}), std::move(done)};
}

// A new run takes the nodes that have not succeeded. That includes nodes that the selector matches only now,
// and nodes whose device was replaced.
Result<> CheckSomethingToRetry(const api::RunSpec& run_spec, const api::JobStatus& status,
                               kube::BlockingClient& client) {
  if (status.run == 0 || run_spec.work.content_hash != status.work.content_hash ||
      !std::ranges::all_of(status.nodes, &NodeStatus::CountsAsSucceeded)) {
    return {};
  }
  const auto selected = SelectedNodes(client, run_spec.selection);
  // Someone who may edit jobs but not list nodes leaves this check to the bridge.
  if (!selected) return selected.error().kind == ErrorKind::kDenied ? Result<>() : Forward(selected);
  std::map<std::string_view, std::string_view> keys;
  for (const NodeStatus& node : status.nodes) keys.emplace(node.name, node.key);
  const auto is_new = [&](const NodeStatus& node) {
    const auto known = keys.find(node.name);
    return known == keys.end() || (!known->second.empty() && !node.key.empty() && known->second != node.key);
  };
  if (std::ranges::any_of(*selected, is_new)) return {};
  return Invalid("there is nothing to retry: every node has succeeded, and no other is selected{}",
                 status.restored
                     ? ". Those successes come from a restored backup; to do the work again, create a new job"
                     : "");
}

}  // namespace

Result<JobEdit> ConfirmJob(const JobSnapshot& job, const std::vector<std::string>& nodes) {
  if (!job.status) return Invalid("it has not started; is the bridge running?");
  const api::JobStatus& status = *job.status;
  if (status.phase != api::JobPhase::kInProgress || !status.stop_reason.empty()) {
    return Invalid("it has ended or stopped, so no node is waiting for confirmation");
  }
  if (!job.damage.empty()) return Invalid("its status is damaged: {}", job.damage);
  if (!status.work.task.require_confirmation) return Invalid("it does not set requireConfirmation");

  api::Confirmation confirmed = job.spec.policy.confirmation;
  if (confirmed.run != status.run) confirmed = {};
  for (const std::string& node : nodes) {
    if (const auto checked = CheckConfirmable(status, node); !checked) return Forward(checked);
    confirmed.nodes.insert(node);
  }
  const std::vector<std::string> names(confirmed.nodes.begin(), confirmed.nodes.end());
  const Json spec = Json::Object({{"confirmation", Json::Object({{"uid", job.ref.uid},
                                                                 {"run", status.run},
                                                                 {"all", confirmed.all || nodes.empty()},
                                                                 {"nodeNames", names}})}});
  return JobEdit{spec, "confirmed for " + (nodes.empty() ? "all nodes" : Join(nodes, ", "))};
}

Result<JobEdit> PauseJob(const JobSnapshot& job) {
  if (job.status && job.status->phase != api::JobPhase::kInProgress && !job.spec.policy.continuous) {
    return Invalid("it has ended");
  }
  return InRollout(Json::Object({{"paused", true}}), "paused");
}

Result<JobEdit> CancelJob(const JobSnapshot& job) {
  const api::Policy& policy = job.spec.policy;
  const bool has_ended = job.status && job.status->phase != api::JobPhase::kInProgress &&
                         job.status->observed_generation >= job.generation;
  if (has_ended && !policy.cancelled && !policy.continuous && !policy.plan) return Invalid("it has ended");
  return InRollout(Json::Object({{"cancelled", true}}), "cancelled");
}

Result<JobEdit> ResumeJob(const JobSnapshot& job) {
  const api::Policy& policy = job.spec.policy;
  const std::optional<api::Pause> pause = job.status ? job.status->pause : std::nullopt;
  if (policy.cancelled) return Invalid("it is cancelled; `kubectl edgejobs retry` runs it again");
  if (!policy.paused && !pause) return Invalid("it is not paused");
  Json edit = Json::Object({{"paused", Json()}});
  if (pause) edit.Set("resume", std::max(policy.resume, pause->resume + 1));
  return InRollout(edit, "resumed");
}

Result<JobEdit> RetryJob(const JobSnapshot& job, kube::BlockingClient& client) {
  const auto& [run_spec, policy] = job.spec;
  if (!run_spec || !policy.problem.empty()) {
    return Invalid("it cannot run until its spec is fixed: {}",
                   run_spec ? policy.problem : run_spec.error().message);
  }
  // Until the bridge has seen a restored job, it would mistake a new retry for part of the backup.
  if (IsRestored(job) && !(job.status && job.status->identity == api::IdentityOf(job.ref)))
    return Invalid(
        "it was restored from a backup, and no bridge has seen it yet; try again once the bridge is running");
  // A restored or cancelled continuous job takes no new nodes until it is retried, so a retry has an effect.
  if (job.status && !((job.status->restored || policy.cancelled) && policy.continuous)) {
    if (auto left = CheckSomethingToRetry(*run_spec, *job.status, client); !left) return Forward(left);
  }
  const int64_t retry = std::max(policy.retry, job.status ? job.status->retry : 0) + 1;
  return InRollout(
      Json::Object({{"retry", retry}, {"cancelled", Json()}}),
      job.damage.empty()
          ? "retried"
          : "retried; nodes that had succeeded may run again, because its status is damaged: " + job.damage);
}

}  // namespace edgejobs::cli
