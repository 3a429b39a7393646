#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "broker-bridge/api/job.h"
#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/jobs/selected_nodes.h"
#include "broker-bridge/cli/jobs/wait_flags.h"
#include "broker-bridge/cli/plans/steering.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/text.h"

// confirm, pause, resume, retry and cancel, which each patch the spec of a job that exists.
namespace edgejobs::cli {
namespace {

using api::JobSnapshot;
using api::NodeStatus;

struct Edit {
  Json spec;         // A merge patch.
  std::string done;  // Such as "paused".
};

// Gives the edit for the job as it is now, or the reason to refuse. It is called again after a conflict.
using Editor = std::function<Result<Edit>(const JobSnapshot& job, kube::BlockingClient& client)>;

struct EditOptions {
  std::string command;
  std::string job;
  Editor editor;
  PlanEditor plan_editor;             // If set, the command takes a plan, and so refuses a plan's job.
  std::function<bool()> needs_nodes;  // Whether the editor looks at each node of the status.
  WaitFlags wait_flags;
};

Result<> EditJob(const SharedOptions& shared, const EditOptions& options) {
  auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  kube::BlockingClient client(*std::move(access));
  if (options.plan_editor && NamesPlan(options.job))
    return EditPlan(shared, client, options.job, options.plan_editor, options.wait_flags);
  // They are read once, or a running job would change between each read and its patch.
  std::vector<std::string> set_names;
  api::NodeSetContents sets;
  for (int conflicts = 0;; ++conflicts) {
    const auto found = FindJob(client, options.job);
    if (!found) return Forward(found);
    JobSnapshot job = api::ReadJob(found->kind, found->object);
    if (const auto& plan = job.spec.policy.plan; plan && options.plan_editor) {
      return Invalid(
          "{} belongs to a plan, which would undo this edit; run `kubectl edgejobs {} nodeplan/{}`",
          job.ref.name, options.command, plan->plan);
    }
    if (options.needs_nodes && options.needs_nodes()) {
      if (NodeSetsOf(found->object) != std::exchange(set_names, NodeSetsOf(found->object))) {
        auto read = ReadNodeSetsOf(client, found->object);
        if (!read) return Forward(read);
        sets = *std::move(read);
      }
      api::Unpack(job, sets);
    }
    const auto edit = options.editor(job, client);
    if (!edit) return edit.error().In(fmt::format("{} {}", InfoOf(job.ref.kind).name, job.ref.name));
    const Json patch = Json::Object(
        {{"metadata", Json::Object({{"resourceVersion", job.resource_version}})}, {"spec", edit->spec}});
    const auto reply =
        client.Send(kube::MergePatch(kube::JobsOf(job.ref.kind), job.ref.name, patch).Strict());
    if (reply) return options.wait_flags.Report(shared, FoundJob{found->kind, *reply}, edit->done);
    if (reply.error().kind != ErrorKind::kConflict || conflicts == kConflictsMax) return Forward(reply);
  }
}

// Makes `line` a command that edits a job, which its first argument names.
Command DeclareEdit(CommandLine& line, WaitFlags::Waits waits, Editor editor, PlanEditor plan_editor,
                    std::function<bool()> needs_nodes = {}) {
  const auto options = std::make_shared<EditOptions>();
  options->command = line.Described().name;
  options->editor = std::move(editor);
  options->plan_editor = std::move(plan_editor);
  options->needs_nodes = std::move(needs_nodes);
  const bool takes_plan = options->plan_editor != nullptr;
  line.Add("job", takes_plan ? kJobOrPlanArgumentHelp : kJobArgumentHelp, options->job)
      .ValueName(takes_plan ? "JOB|PLAN" : "JOB")
      .Positional()
      .Required();
  options->wait_flags.Declare(line, waits);
  return {line, [options](const SharedOptions& shared) { return EditJob(shared, *options); }};
}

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

Result<Edit> Confirm(const JobSnapshot& job, const std::vector<std::string>& nodes) {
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
  return Edit{spec, "confirmed for " + (nodes.empty() ? "all nodes" : Join(nodes, ", "))};
}

Edit InRollout(const Json& fields, std::string done) {
  return {Json::Object({{"rollout", fields}}), std::move(done)};
}

Result<Edit> Pause(const JobSnapshot& job, kube::BlockingClient& /*client*/) {
  if (job.status && job.status->phase != api::JobPhase::kInProgress && !job.spec.policy.continuous) {
    return Invalid("it has ended");
  }
  return InRollout(Json::Object({{"paused", true}}), "paused");
}

Result<Edit> Cancel(const JobSnapshot& job, kube::BlockingClient& /*client*/) {
  const api::Policy& policy = job.spec.policy;
  const bool has_ended = job.status && job.status->phase != api::JobPhase::kInProgress &&
                         job.status->observed_generation >= job.generation;
  if (has_ended && !policy.cancelled && !policy.continuous && !policy.plan) return Invalid("it has ended");
  return InRollout(Json::Object({{"cancelled", true}}), "cancelled");
}

Result<Edit> Resume(const JobSnapshot& job, kube::BlockingClient& /*client*/) {
  const api::Policy& policy = job.spec.policy;
  const std::optional<api::Pause> pause = job.status ? job.status->pause : std::nullopt;
  if (policy.cancelled) return Invalid("it is cancelled; `kubectl edgejobs retry` runs it again");
  if (!policy.paused && !pause) return Invalid("it is not paused");
  Json edit = Json::Object({{"paused", Json()}});
  if (pause) edit.Set("resume", std::max(policy.resume, pause->resume + 1));
  return InRollout(edit, "resumed");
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

Result<Edit> Retry(const JobSnapshot& job, kube::BlockingClient& client) {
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

}  // namespace

Command DeclareConfirm(CommandLine& program) {
  const auto nodes = std::make_shared<std::vector<std::string>>();
  CommandLine& line =
      program.Subcommand("confirm", "Let nodes continue with a job that requires confirmation");
  Command command = DeclareEdit(
      line, WaitFlags::Waits::kIfAsked,
      [nodes](const JobSnapshot& job, kube::BlockingClient&) { return Confirm(job, *nodes); },
      /*plan_editor=*/nullptr, [nodes] { return !nodes->empty(); });
  line.Add("nodes", "The nodes to confirm (default: all nodes of the job's current run)", *nodes)
      .ValueName("NODE")
      .Positional();
  return command;
}

Command DeclarePause(CommandLine& program) {
  return DeclareEdit(
      program.Subcommand("pause", "Pause a job or a plan; nodes that are already working finish"),
      WaitFlags::Waits::kNever, Pause, PausePlan);
}

Command DeclareResume(CommandLine& program) {
  return DeclareEdit(program.Subcommand("resume", "Continue a paused job or plan"),
                     WaitFlags::Waits::kIfAsked, Resume, ResumePlan);
}

Command DeclareRetry(CommandLine& program) {
  CommandLine& line =
      program.Subcommand("retry", "Run a job or a plan again on the nodes that have not succeeded");
  line.Example("Retry the job nightly, and wait for the result", "nightly --wait");
  return DeclareEdit(line, WaitFlags::Waits::kIfAsked, Retry, RetryPlan, /*needs_nodes=*/[] { return true; });
}

Command DeclareCancel(CommandLine& program) {
  CommandLine& line = program.Subcommand("cancel", "End a job, and keep its record");
  line.Details(
      "A change that has begun on a node finishes. The job then ends as Failure, and `retry` runs it again. "
      "Cancelling a plan's job stops that revision until you retry the plan.");
  return DeclareEdit(line, WaitFlags::Waits::kNever, Cancel, /*plan_editor=*/nullptr);
}

}  // namespace edgejobs::cli
