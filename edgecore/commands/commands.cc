#include "edgecore/commands/commands.h"

#include <algorithm>
#include <cstdlib>

#include "common/base/files.h"
#include "common/base/table.h"
#include "common/base/text.h"

namespace edgejobs::edgecore {
namespace {

constexpr const char* kInstalledConfig = "/etc/edgejobs/edgecore.yaml";

bool NamesAnAgent(std::string_view argument) {
  const std::string_view flag = Split(argument, '=').front();
  return flag == "--config" || flag == "--state-dir" || flag == "--join";
}

}  // namespace

std::optional<int> Parse(CommandLine& line, const Arguments& arguments) {
  std::vector<const char*> argv{""};
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());
  return line.Parse(static_cast<int>(argv.size()), argv.data());
}

Arguments WithUsualConfig(Arguments arguments) {
  if (std::ranges::any_of(arguments, NamesAnAgent)) return arguments;
  if (const char* chosen = std::getenv("EDGEJOBS_CONFIG"); chosen != nullptr && *chosen != '\0') {
    arguments.insert(arguments.begin(), {"--config", chosen});
  } else if (Exists(kInstalledConfig)) {
    arguments.insert(arguments.begin(), {"--config", kInstalledConfig});
  }
  return arguments;
}

void DeclareOutput(CommandLine& line, std::string& format) {
  line.Add("output", "The output format: json or yaml", format)
      .Short('o')
      .ValueName("FORMAT")
      .Choices({"json", "yaml"});
}

void PrintDocument(std::string_view format, JsonView document) {
  fmt::print("{}", format == "json" ? document.Dump() + "\n" : WriteYaml(document));
}

int Complain(std::string_view command, const Error& error) {
  fmt::print(stderr, "edgejobs-edgecore {}: {}\n", command, Printable(error.message));
  return kExitFailure;
}

}  // namespace edgejobs::edgecore
