#include <memory>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/jobs/new_job.h"

namespace edgejobs::cli {
namespace {

struct UpgradeOptions {
  std::string version;
  VersionImageFlags image;
  bool allow_downgrade = false;
};

Result<Json> FieldsOf(const UpgradeOptions& options) {
  Json fields =
      Json::Object({{"version", options.version}}).SetIfAny("allowDowngrade", options.allow_downgrade);
  if (const auto applied = options.image.ApplyTo(fields); !applied) return Forward(applied);
  return fields;
}

}  // namespace

Command DeclareUpgrade(CommandLine& program) {
  const auto options = std::make_shared<UpgradeOptions>();
  CommandLine& line = program.Subcommand("upgrade", "Upgrade a service on nodes");
  line.Details(
      "Creates a NodeUpgradeJob and follows it. Exits with 0 if the job completes, and with 1 if it fails. "
      "If the new version is not healthy, that node rolls back. Ctrl-C leaves the job running.");
  line.Example("Upgrade one node", "v2.0.0 --nodes edge-1");
  line.Example("Upgrade one node, then 10%, then the rest, and wait ten minutes in between",
               "v2.0.0 --all --canary 1,10% --soak 10m");
  line.Add("version", "The version to install, such as v1.2.0; it is also the image's tag", options->version)
      .Positional()
      .Required();
  options->image.Declare(line);
  line.Add("allow-downgrade", "Allow a version that is older than the one on the node",
           options->allow_downgrade)
      .Under(kWorkHeading);
  return DeclareNewJob(line, protocol::Kind::kNodeUpgrade, [options] { return FieldsOf(*options); });
}

}  // namespace edgejobs::cli
