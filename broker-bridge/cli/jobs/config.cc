// `kubectl edgejobs config` and `restart`, which both make a ConfigUpdateJob.
#include <memory>

#include "broker-bridge/api/config_spec.h"
#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/jobs/config_flags.h"
#include "broker-bridge/cli/jobs/new_job.h"

namespace edgejobs::cli {
namespace {

struct ConfigOptions {
  ConfigFlags changes;
  bool restart = false;
};

Result<Json> FieldsOf(const ConfigOptions& options) {
  Json fields = Json::Object();
  if (auto applied = options.changes.ApplyTo(fields); !applied) return Forward(applied);
  if (!api::HasConfigFields(fields)) return Invalid("missing KEY=VALUE, or a flag such as --unset or --file");
  return fields.SetIfAny("restart", options.restart);
}

}  // namespace

Command DeclareConfig(CommandLine& program) {
  const auto options = std::make_shared<ConfigOptions>();
  CommandLine& line = program.Subcommand("config", "Change a service's config and its files on nodes");
  line.Details(
      "Creates a ConfigUpdateJob and follows it. Exits with 0 if the job completes, and with 1 if it fails. "
      "If the service is not healthy after the change, that node rolls back. Ctrl-C leaves the job running.");
  line.Example("Set a nested key on the nodes of one site", "modules.edgeHub.heartbeat=20 -l site=north");
  line.Example("Set a list, but change each node only after you confirm it",
               "'servers={a,b}' --all --require-confirmation");
  line.Example("Give each node the number of its shop, and its own certificate",
               "--from-label shop.id=shop --file 'cert=secret:till-{node}:tls.crt' --all");
  options->changes.Declare(line, /*is_plan=*/false);
  line.Add("restart", "Restart the service even if nothing changes", options->restart).Under(kWorkHeading);
  return DeclareNewJob(line, protocol::Kind::kConfigUpdate, [options] { return FieldsOf(*options); });
}

Command DeclareRestart(CommandLine& program) {
  CommandLine& line = program.Subcommand("restart", "Restart a service on nodes");
  line.Details(
      "Creates a ConfigUpdateJob that changes nothing, and follows it. Each node stops the service, starts "
      "it, and watches its health.");
  line.Example("Restart the tills, one at a time in each shop",
               "--target till --all --concurrency 50 --per-group shop");
  return DeclareNewJob(line, protocol::Kind::kConfigUpdate, [] { return Json::Object({{"restart", true}}); });
}

}  // namespace edgejobs::cli
