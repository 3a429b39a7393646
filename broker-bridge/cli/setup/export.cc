#include <memory>

#include "broker-bridge/cli/setup/commands.h"
#include "broker-bridge/cli/setup/fleet_sync.h"
#include "broker-bridge/pki/fleet.h"

namespace edgejobs::cli {
namespace {

struct ExportOptions {
  std::string output = "-";
  SecretFlags secret;
};

Result<> Export(const ExportOptions& options, const SharedOptions& shared) {
  if (const auto fleet = pki::LoadFleet(shared.fleet_dir); !fleet) return Forward(fleet);
  // Or else applying the result would undo what other operators have done.
  const Synced synced =
      TrySync(shared, options.secret,
              "The export lacks whatever was revoked or rotated from another copy of the folder.",
              {.writes_secret = false});
  const auto files = pki::ReadFiles(shared.fleet_dir);
  if (!files) return Forward(files);
  // A second Secret in the usual namespace would be updated from then on, in place of the one in use.
  const std::string name_space =
      synced.secret.empty() ? options.secret.Namespace() : synced.secret.substr(0, synced.secret.find('/'));
  if (options.output != "-") return SaveSecret(options.output, *files, name_space);
  fmt::print("{}", pki::FormatSecret(*files, name_space));
  return {};
}

}  // namespace

Command DeclareExport(CommandLine& program) {
  const auto options = std::make_shared<ExportOptions>();
  CommandLine& line = program.Subcommand("export", "Print the fleet folder as a Secret, for the Helm chart");
  line.Add("output", "The file to write, or - for standard output", options->output)
      .Short('o')
      .ValueName("FILE");
  options->secret.Declare(line);
  return {line, [options](const SharedOptions& shared) { return Export(*options, shared); }};
}

}  // namespace edgejobs::cli
