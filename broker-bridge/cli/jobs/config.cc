#include <memory>

#include "broker-bridge/api/limits.h"
#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/jobs/new_job.h"

namespace edgejobs::cli {
namespace {

// A backslash makes the next character part of a key, as it does on the node.
size_t EndOfKey(std::string_view change) {
  for (size_t i = 0; i < change.size(); i += change[i] == '\\' ? 2 : 1) {
    if (change[i] == '=') return i;
  }
  return std::string_view::npos;
}

// No error quotes a value, or an argument that may be the rest of one.
Result<Json> FieldsOf(const std::vector<std::string>& changes) {
  StringMap values;
  for (const std::string& change : changes) {
    const size_t end = EndOfKey(change);
    if (end == 0 || end == std::string_view::npos) {
      return Invalid("change {} is not KEY=VALUE; put quotes around a value that has spaces",
                     values.size() + 1);
    }
    const std::string key = change.substr(0, end);
    if (Json::Parse(Json(change).Dump())->View().String() != change) {
      return Invalid("change {} is not UTF-8", values.size() + 1);
    }
    if (!values.emplace(key, change.substr(end + 1)).second)
      return Invalid("{} is set twice", api::Quoted(key));
  }
  return Json::Object({{"updateFields", values}});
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
