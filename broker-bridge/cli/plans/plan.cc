#include <cstdio>
#include <memory>

#include "broker-bridge/cli/author.h"
#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/jobs/warnings.h"
#include "broker-bridge/cli/plans/edit_plan.h"
#include "broker-bridge/cli/plans/plan_flags.h"
#include "broker-bridge/cli/plans/preview.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/table.h"

namespace edgejobs::cli {
namespace {

class PlanCommand {
 public:
  explicit PlanCommand(CommandLine& line) {
    line.Add("plan", "The plan's name", argument_)
        .ValueName("PLAN")
        .Positional()
        .Required()
        .Check([](std::string_view argument) { return WithoutValue(PlanNameOf(argument)); });
    flags_.Declare(line);
    wait_flags_.DeclareDryRun(line, "the plan's manifest and the nodes that would change");
    wait_flags_.Declare(line, WaitFlags::Waits::kByDefault);
  }

  Result<> Run(const SharedOptions& shared) const {
    const auto access = kube::LoadAccess(shared.cluster);
    if (!access) return WithoutCluster(access.error(), kube::Access().name_space);
    kube::BlockingClient client(*access);
    const kube::Request get = kube::Get(kube::NodePlans(), Name()).MetadataOnly();
    const auto existing =
        client.Send(wait_flags_.IsDryRun() ? kube::Request(get).Within(kDryRunTimeout) : get);
    if (!existing && !IsNotFound(existing)) return WithoutCluster(existing.error(), access->name_space);
    if (!existing) {
      auto created = Create(shared, client, access->name_space);
      // Someone else has just created it.
      if (created || created.error().kind != ErrorKind::kConflict) return created;
    }
    const auto editor = [&](const api::PlanSnapshot& plan,
                            kube::BlockingClient& /*client*/) -> Result<PlanEdit> {
      auto spec = flags_.Spec(plan.spec_fields, access->name_space);
      if (!spec) return Forward(spec);
      return PlanEdit{*std::move(spec), "configured", /*undo_to=*/0};
    };
    return EditPlan(shared, client, Name(), editor, wait_flags_);
  }

 private:
  std::string Name() const { return *PlanNameOf(argument_); }

  Result<> Create(const SharedOptions& shared, kube::BlockingClient& client,
                  const std::string& name_space) const {
    const auto spec = flags_.Spec({}, name_space);
    if (!spec) return spec.error().In(fmt::format("there is no plan {}, and it cannot be created", Name()));
    const Json manifest = PlanManifest(Name(), *spec);
    const bool is_dry_run = wait_flags_.IsDryRun();
    const Result<Json> stored =
        is_dry_run && !wait_flags_.IsServerDryRun()
            ? manifest
            : client.Send(kube::Create(kube::NodePlans(), WithAuthor(client, manifest))
                              .Strict()
                              .With("dryRun", is_dry_run ? "All" : ""));
    if (IsNotFound(stored)) return MissingKind(api::kPlanKind);
    if (!stored) return Forward(stored);
    if (is_dry_run) {
      wait_flags_.PrintManifest(manifest);
      PrintPreview(client, *spec);
      return {};
    }
    WarnOfPlan(client, *api::ReadPlanSpec(*spec));
    return wait_flags_.Report(shared, FoundPlan{*stored}, "created");
  }

  // A dry run can still print the manifest of a new plan.
  Result<> WithoutCluster(const Error& error, const std::string& name_space) const {
    const auto spec = flags_.Spec({}, name_space);
    if (!wait_flags_.IsDryRun() || wait_flags_.IsServerDryRun() || !spec) return tl::unexpected(error);
    wait_flags_.PrintManifest(PlanManifest(Name(), *spec));
    fmt::print(stderr, "warning: cannot tell whether the plan exists, or which nodes it would change: {}\n",
               Printable(error.message));
    return {};
  }

  std::string argument_;
  PlanFlags flags_;
  WaitFlags wait_flags_;
};

}  // namespace

Command DeclarePlan(CommandLine& program) {
  CommandLine& line = program.Subcommand("plan", "Say what nodes should have, and keep them that way");
  line.Details(
      "Creates a NodePlan, or changes only what you give in the one that exists, and follows it. Exits with "
      "0 "
      "once every online node matches, and with 1 if the plan stops short of that. Ctrl-C leaves the plan "
      "running.");
  line.Example("Keep a service at one version, and try each new one on a single node first",
               "tills -l fleet=prod --target till --version v2.0.0 --canary 1");
  line.Example("Show which nodes a new version would change", "tills --version v2.1.0 --dry-run");
  line.Example("Also keep a config value, and drop the canary", "tills --set theme=dark --clear canary");
  const auto command = std::make_shared<PlanCommand>(line);
  return {line, [command](const SharedOptions& shared) { return command->Run(shared); }};
}

}  // namespace edgejobs::cli
