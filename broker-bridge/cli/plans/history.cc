#include <cstdio>
#include <memory>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/plans/steering.h"
#include "broker-bridge/cli/views/documents.h"
#include "broker-bridge/cli/views/plan_text.h"
#include "broker-bridge/cli/views/screen.h"
#include "common/base/clock.h"
#include "common/base/table.h"
#include "common/base/text.h"

// history and undo, which show what was asked of the fleet and take a plan back.
namespace edgejobs::cli {
namespace {

struct HistoryOptions {
  std::string plan;
  Output output;
};

struct UndoOptions {
  std::string plan;
  int64_t revision = 0;
  WaitFlags wait_flags;
};

Setting& DeclarePlanArgument(CommandLine& line, std::string& plan) {
  return line.Add("plan", "The plan's name, or nodeplan/NAME", plan)
      .ValueName("PLAN")
      .Positional()
      .Check([](std::string_view argument) { return WithoutValue(PlanNameOf(argument)); });
}

Result<> ShowChanges(kube::BlockingClient& client, const Output& output) {
  const auto changes = ReadChanges(client);
  if (!changes) return Forward(changes);
  if (output.IsDocument()) {
    output.Print(ChangesDocument(*changes));
  } else if (changes->empty()) {
    fmt::print(stderr, "There are no jobs or plans.\n");
  } else {
    Print(ListChanges(*changes, StdoutDisplay()));
  }
  return {};
}

Result<> ShowHistory(const SharedOptions& shared, const HistoryOptions& options) {
  auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  kube::BlockingClient client(*std::move(access));
  if (options.plan.empty()) return ShowChanges(client, options.output);
  const auto found = FindPlan(client, options.plan);
  if (!found) return Forward(found);
  const PlanView view = ViewOfPlan(found->object);
  if (options.output.IsDocument()) {
    options.output.Print(HistoryDocument(view));
  } else if (view.Revision() > 0) {
    Print(ListRevisions(view, ReadClocks().wall, StdoutDisplay()));
  } else if (view.up_to_date) {
    fmt::print(stderr, "The plan has no revisions: {}\n", Printable(view.status.reason));
  }
  if (!view.up_to_date) {
    fmt::print(stderr,
               "warning: no bridge has acted on the plan's latest spec, so that is not a revision yet\n");
  }
  return {};
}

Result<> Undo(const SharedOptions& shared, const UndoOptions& options) {
  auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  kube::BlockingClient client(*std::move(access));
  // After a conflict it keeps its first choice. Otherwise, of two who undo at once, one would undo the other.
  int64_t revision = options.revision;
  const auto editor = [&](const api::PlanSnapshot& plan, kube::BlockingClient& /*client*/) {
    auto edit = UndoPlan(plan, revision);
    if (edit) revision = edit->undo_to.value_or(revision);
    const auto left = edit ? KeysLeftBehind(plan.spec_fields, edit->spec) : std::vector<std::string>();
    if (!left.empty()) {
      fmt::print(stderr, "warning: nodes keep their values of {}; to change those back, use `plan --set`\n",
                 Printable(Join(left, ", ")));
    }
    return edit;
  };
  return EditPlan(shared, client, options.plan, editor, options.wait_flags);
}

}  // namespace

Command DeclareHistory(CommandLine& program) {
  const auto options = std::make_shared<HistoryOptions>();
  CommandLine& line =
      program.Subcommand("history", "List who changed what and when, or one plan's last ten revisions");
  line.Details("Config values may be secrets, so only a plan's -o json and -o yaml show them.");
  DeclarePlanArgument(line, options->plan);
  options->output.Declare(line);
  return {line, [options](const SharedOptions& shared) { return ShowHistory(shared, *options); }};
}

Command DeclareUndo(CommandLine& program) {
  const auto options = std::make_shared<UndoOptions>();
  CommandLine& line = program.Subcommand("undo", "Take a plan back to an earlier revision");
  line.Details(
      "Puts that revision's images, version and config values back in the plan, ends a pause, and follows "
      "the "
      "plan. If that revision had passed its stages, they are skipped.");
  line.Example("Go back to the latest revision that rolled out", "tills");
  DeclarePlanArgument(line, options->plan).Required();
  line.Add("to-revision",
           "The revision, as `history` lists it (default: the latest other one that rolled out)",
           options->revision, 1, INT32_MAX);
  options->wait_flags.DeclareDryRun(line, "the plan's manifest and the nodes that would change");
  options->wait_flags.Declare(line, WaitFlags::Waits::kByDefault);
  return {line, [options](const SharedOptions& shared) { return Undo(shared, *options); }};
}

}  // namespace edgejobs::cli
