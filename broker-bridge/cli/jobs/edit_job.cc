#include <functional>
#include <memory>
#include <string>

#include "broker-bridge/api/job.h"
#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/jobs/steering.h"
#include "broker-bridge/cli/jobs/wait_flags.h"
#include "broker-bridge/cli/plans/steering.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/text.h"

// confirm, pause, resume, retry and cancel, which each patch the spec of a job that exists.
namespace edgejobs::cli {
namespace {

using api::JobSnapshot;

// Gives the edit for the job as it is now, or the reason to refuse. It is called again after a conflict.
using Editor = std::function<Result<JobEdit>(const JobSnapshot& job, kube::BlockingClient& client)>;

Editor Plainly(Result<JobEdit> (*edit)(const JobSnapshot&)) {
  return [edit](const JobSnapshot& job, kube::BlockingClient& /*client*/) { return edit(job); };
}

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

}  // namespace

Command DeclareConfirm(CommandLine& program) {
  const auto nodes = std::make_shared<std::vector<std::string>>();
  CommandLine& line =
      program.Subcommand("confirm", "Let nodes continue with a job that requires confirmation");
  Command command = DeclareEdit(
      line, WaitFlags::Waits::kIfAsked,
      [nodes](const JobSnapshot& job, kube::BlockingClient&) { return ConfirmJob(job, *nodes); },
      /*plan_editor=*/nullptr, [nodes] { return !nodes->empty(); });
  line.Add("nodes", "The nodes to confirm (default: all nodes of the job's current run)", *nodes)
      .ValueName("NODE")
      .Positional();
  return command;
}

Command DeclarePause(CommandLine& program) {
  return DeclareEdit(
      program.Subcommand("pause", "Pause a job or a plan; nodes that are already working finish"),
      WaitFlags::Waits::kNever, Plainly(PauseJob), PausePlan);
}

Command DeclareResume(CommandLine& program) {
  return DeclareEdit(program.Subcommand("resume", "Continue a paused job or plan"),
                     WaitFlags::Waits::kIfAsked, Plainly(ResumeJob), ResumePlan);
}

Command DeclareRetry(CommandLine& program) {
  CommandLine& line =
      program.Subcommand("retry", "Run a job or a plan again on the nodes that have not succeeded");
  line.Example("Retry the job nightly, and wait for the result", "nightly --wait");
  return DeclareEdit(line, WaitFlags::Waits::kIfAsked, RetryJob, RetryPlan,
                     /*needs_nodes=*/[] { return true; });
}

Command DeclareCancel(CommandLine& program) {
  CommandLine& line = program.Subcommand("cancel", "End a job, and keep its record");
  line.Details(
      "A change that has begun on a node finishes. The job then ends as Failure, and `retry` runs it again. "
      "Cancelling a plan's job stops that revision until you retry the plan.");
  return DeclareEdit(line, WaitFlags::Waits::kNever, Plainly(CancelJob), /*plan_editor=*/nullptr);
}

}  // namespace edgejobs::cli
