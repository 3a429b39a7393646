#include <memory>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/jobs/new_job.h"

namespace edgejobs::cli {
namespace {

Result<Json> FieldsOf(const std::vector<std::string>& changes) {
  const auto values = ParseConfigValues(changes);
  if (!values) return Forward(values);
  return Json::Object({{"updateFields", *values}});
}

}  // namespace

Command DeclareConfig(CommandLine& program) {
  const auto changes = std::make_shared<std::vector<std::string>>();
  CommandLine& line = program.Subcommand("config", "Change a service's YAML config file on nodes");
  line.Details(
      "Creates a ConfigUpdateJob and follows it. Exits with 0 if the job completes, and with 1 if it fails. "
      "If the service is not healthy after the change, that node rolls back. Ctrl-C leaves the job running.");
  line.Example("Set a nested key on the nodes of one site", "modules.edgeHub.heartbeat=20 -l site=north");
  line.Example("Set a list, but change each node only after you confirm it",
               "'servers={a,b}' --all --require-confirmation");
  line.Add("changes", "The dotted path of a key in the file, and its new value", *changes)
      .ValueName("KEY=VALUE")
      .Positional()
      .Verbatim()
      .Required();
  return DeclareNewJob(line, protocol::Kind::kConfigUpdate, [changes] { return FieldsOf(*changes); });
}

}  // namespace edgejobs::cli
