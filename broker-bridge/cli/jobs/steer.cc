#include <algorithm>
#include <map>

#include "broker-bridge/api/job.h"
#include "broker-bridge/cli/jobs/job_editor.h"
#include "broker-bridge/cli/jobs/selected_nodes.h"

// pause, resume and retry, which each edit `spec.rollout`.
namespace edgejobs::cli {
namespace {

using api::JobSnapshot;
using api::NodeStatus;

Edit InRollout(const Json& fields, std::string done) {
  return {Json::Object({{"rollout", fields}}), std::move(done)};
}

Result<Edit> Pause(const JobSnapshot& job, kube::BlockingClient& /*client*/) {
  if (job.status && job.status->phase != api::JobPhase::kInProgress && !job.spec.policy.continuous) {
    return Invalid("it has ended");
  }
  return InRollout(Json::Object({{"paused", true}}), "paused");
}

Result<Edit> Resume(const JobSnapshot& job, kube::BlockingClient& /*client*/) {
  const api::Policy& policy = job.spec.policy;
  const std::optional<api::Pause> pause = job.status ? job.status->pause : std::nullopt;
  if (!policy.paused && !pause) return Invalid("it is not paused");
  Json edit = Json::Object({{"paused", Json()}});
  if (pause) edit.Set("resume", std::max(policy.resume, pause->resume + 1));
  return InRollout(edit, "resumed");
}

// A new run takes the nodes that have not succeeded, those that have come to match or were replaced among
// them.
Result<> CheckWorkIsLeft(const api::Plan& plan, const api::JobStatus& status, kube::BlockingClient& client) {
  if (status.run == 0 || plan.work.content_hash != status.work.content_hash ||
      !std::ranges::all_of(status.nodes, &NodeStatus::CountsAsSucceeded)) {
    return {};
  }
  const auto selected = SelectedNodes(client, plan.selection);
  // Someone who may edit jobs but not list nodes leaves the judgement to the bridge.
  if (!selected) return selected.error().kind == ErrorKind::kDenied ? Result<>() : Forward(selected);
  std::map<std::string_view, std::string_view> keys;
  for (const NodeStatus& node : status.nodes) keys.emplace(node.name, node.key);
  const auto is_new = [&](const NodeStatus& node) {
    const auto known = keys.find(node.name);
    return known == keys.end() || (!known->second.empty() && !node.key.empty() && known->second != node.key);
  };
  if (std::ranges::any_of(*selected, is_new)) return {};
  return Invalid(
      "there is nothing to retry: every node has succeeded, and no other is selected{}",
      status.restored ? ". Those successes are from the backup; to run it again, create a new job" : "");
}

Result<Edit> Retry(const JobSnapshot& job, kube::BlockingClient& client) {
  const auto& [plan, policy] = job.spec;
  if (!plan || !policy.problem.empty()) {
    return Invalid("it cannot run until its spec is mended: {}",
                   plan ? policy.problem : plan.error().message);
  }
  // The bridge would take a retry that it finds there for part of the backup.
  if (IsRestored(job) && !(job.status && job.status->identity == api::IdentityOf(job.ref)))
    return Invalid("it was restored from a backup, and no bridge has seen it yet; try again once one runs");
  // A restored job takes no late node until it is retried.
  if (job.status && !(job.status->restored && policy.continuous)) {
    if (auto left = CheckWorkIsLeft(*plan, *job.status, client); !left) return Forward(left);
  }
  const int64_t retry = std::max(policy.retry, job.status ? job.status->retry : 0) + 1;
  return InRollout(Json::Object({{"retry", retry}}), "retried");
}

}  // namespace

Command DeclarePause(CommandLine& program) {
  return DeclareEdit(program.Subcommand("pause", "Start no more nodes; those that are working finish"),
                     WaitFlags::Waits::kNever, Pause);
}

Command DeclareResume(CommandLine& program) {
  return DeclareEdit(program.Subcommand("resume", "End a pause, whoever began it"),
                     WaitFlags::Waits::kIfAsked, Resume);
}

Command DeclareRetry(CommandLine& program) {
  CommandLine& line = program.Subcommand("retry", "Run a job again on the nodes that have not succeeded");
  line.Example("Retry, and exit with the new run's verdict", "nightly --wait");
  return DeclareEdit(line, WaitFlags::Waits::kIfAsked, Retry);
}

}  // namespace edgejobs::cli
