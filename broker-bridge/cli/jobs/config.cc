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
      return Invalid("change {} is not KEY=VALUE; a value with spaces needs quotes", values.size() + 1);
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
  CommandLine& line = program.Subcommand("config", "Change a program's YAML config on nodes");
  line.Details(
      "Creates a ConfigUpdateJob, follows it and exits with its verdict. A node on which the program is not "
      "healthy afterwards rolls back. Ctrl-C leaves the job running.");
  line.Example("A number in nested maps", "modules.edgeHub.heartbeat=20 -l site=north");
  line.Example("A list, once each node is confirmed", "'servers={a,b}' --all --require-confirmation");
  line.Add("changes", "A dotted path in the file, and its new value", *changes)
      .ValueName("KEY=VALUE")
      .Positional()
      .Verbatim()
      .Required();
  return DeclareNewJob(line, protocol::Kind::kConfigUpdate, [changes] { return FieldsOf(*changes); });
}

}  // namespace edgejobs::cli
