#include <cstdio>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/completion/completion.h"
#include "broker-bridge/pki/fleet.h"
#include "common/base/environment.h"
#include "common/base/table.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

void DeclareSharedFlags(CommandLine& program, SharedOptions& shared) {
  program.Add("kubeconfig", "The kubeconfig file, as for kubectl", shared.cluster.kubeconfig)
      .ValueName("FILE");
  program.Add("context", "The kubeconfig context, as for kubectl", shared.cluster.context)
      .ValueName("CONTEXT");
  program.Add("server", "The API server's address, as for kubectl", shared.cluster.server).ValueName("URL");
  program
      .Add("certificate-authority", "The API server's CA, as for kubectl",
           shared.cluster.certificate_authority)
      .ValueName("FILE");
  program
      .Add(
          "token",
          "A bearer token for the API server, as for kubectl; $EDGEJOBS_KUBE_TOKEN sets it too, out of other "
          "users' sight",
          shared.cluster.token)
      .ValueName("TOKEN");
  program.Add("as", "The user to impersonate, as for kubectl", shared.cluster.as).ValueName("USER");
  program.Add("as-group", "A group to impersonate, as for kubectl; may be repeated", shared.cluster.as_groups)
      .ValueName("GROUP")
      .Verbatim();
  program
      .Add("fleet-dir",
           "The fleet directory, which holds the fleet's keys and settings; $EDGEJOBS_FLEET_DIR also sets it",
           shared.fleet_dir)
      .ValueName("DIR")
      .Check([](std::string_view dir) { return dir.empty() ? Invalid("must not be empty") : Result<>(); });
}

std::vector<Command> DeclareCommands(CommandLine& program) {
  std::vector<Command> commands;
  const auto declare = [&](std::string heading, std::initializer_list<Command (*)(CommandLine&)> group) {
    program.Heading(std::move(heading));
    for (const auto declare_one : group) commands.push_back(declare_one(program));
  };
  declare("See the fleet", {DeclareDashboard});
  declare("Keep nodes as planned", {DeclarePlan, DeclareHistory, DeclareUndo});
  declare("Run jobs", {DeclarePull, DeclareUpgrade, DeclareConfig, DeclareRestart, DeclarePrune});
  declare("Save bandwidth", {DeclareDelta});
  declare("Steer jobs and plans", {DeclareConfirm, DeclarePause, DeclareResume, DeclareRetry, DeclareCancel});
  declare("Look at jobs and plans", {DeclareWatch, DeclareStatus});
  declare("Look at nodes", {DeclareNodes, DeclareInventory, DeclareDiagnose, DeclareLogs});
  declare("Add and remove devices",
          {DeclareToken, DeclareApprove, DeclareDeny, DeclareEnroll, DeclareRevoke});
  declare("Set up the fleet", {DeclareInit, DeclareExport, DeclareObserver, DeclareSync, DeclareSetBroker,
                               DeclareRotateKey, DeclareRotateCa, DeclareRenewCertificates});
  declare("Other", {DeclareCompletion});
  return commands;
}

// As kubectl does for a kind without namespaces, a command that has no use for `-n` takes it and ignores it.
void AcceptNamespace(CommandLine& program, std::string& ignored) {
  for (CommandLine& command : program.Subcommands()) {
    Setting* own = command.FindFlag("--namespace");
    (own != nullptr ? *own : command.Add("namespace", "", ignored).Hidden()).Short('n');
  }
}

int Report(const Error& error) {
  // What the command printed comes first, even where both outputs go to one pipe.
  (void)std::fflush(stdout);
  std::vector<std::string> lines;
  for (const std::string_view line : Split(error.message, '\n')) lines.push_back(Printable(line));
  fmt::print(stderr, "error: {}\n", Join(lines, "\n"));
  return error.kind == ErrorKind::kUnavailable ? kExitNoAnswer : kExitFailure;
}

int Main(int argc, char** argv) {
  CommandLine program("kubectl-edgejobs", "Runs jobs on edge devices, and enrolls the devices as nodes.",
                      "kubectl edgejobs");
  program.Details(
      "Jobs, plans and nodes have no namespace, so a command ignores -n unless its help lists that flag.\n"
      "Exit codes:\n"
      "  0  Success\n"
      "  1  The job or the plan failed, or the request was refused\n"
      "  2  The command line is wrong\n"
      "  3  No answer came in time; a retry may help");
  SharedOptions shared{.fleet_dir = pki::DefaultFleetDir()};
  DeclareSharedFlags(program, shared);
  const std::vector<Command> commands = DeclareCommands(program);
  std::string ignored_namespace;
  AcceptNamespace(program, ignored_namespace);
  if (const auto words = WordsToComplete(argc, argv)) {
    // Nothing may disturb the prompt, not even a kubeconfig's exec plugin.
    if (std::freopen("/dev/null", "w", stderr) == nullptr) return kExitFailure;
    fmt::print("{}", Complete(program, *words));
    return 0;
  }
  if (const auto exit_code = program.Parse(argc, argv)) return *exit_code;
  if (shared.cluster.token.empty()) shared.cluster.token = EnvironmentVariable(kTokenVariable);

  for (const Command& command : commands) {
    if (!command.line.WasChosen()) continue;
    if (const auto done = command.run(shared); !done) return Report(done.error());
  }
  return 0;
}

}  // namespace
}  // namespace edgejobs::cli

int main(int argc, char** argv) { return edgejobs::cli::Main(argc, argv); }
