#include "common/protocol/diagnosis.h"
#include "edgecore/commands/commands.h"
#include "edgecore/control/socket.h"
#include "edgecore/doctor/run_list.h"
#include "edgecore/host/options.h"
#include "edgecore/host/token_enrollment.h"
#include "edgecore/journal/journal.h"
#include "edgecore/runner/runner.h"

namespace edgejobs::edgecore {
namespace {

using doctor::AgentState;

struct Status {
  AgentState agent;
  std::vector<protocol::RunSummary> runs;
};

Result<Status> ReadJournal(Options& options, const Arguments& arguments) {
  const std::string& directory = options.agent.state_directory;
  if (auto settled = SettleSettings(options, arguments); !settled) return Forward(settled);
  if (!Exists(directory))
    return Invalid("no agent has run in {}; give the agent's --config or --state-dir", directory);
  auto memory = journal::PeekAtMemory(directory);
  if (!memory && journal::WasCutShort(directory))
    return Invalid("a write to the journal was cut short; start the agent, which rolls that write back");
  if (!memory) return Forward(memory);
  // It gets no event, and only says what each run holds for.
  const runner::Runner runner({.insisting_targets = options.agent.targets.Insisting()}, *std::move(memory),
                              Random(0));
  const AgentState agent = IsInUse(directory) ? AgentState::kRunning : AgentState::kStopped;
  return Status{agent, doctor::ListRuns(runner.Runs(), directory, agent)};
}

Result<Status> ReadStatus(Options& options, const Arguments& arguments) {
  const auto reply = control::Ask(options.agent.state_directory, Json::Object({{"command", "status"}}),
                                  control::kQueryTimeout);
  if (reply) return Status{AgentState::kRunning, protocol::ReadRuns((*reply)["runs"])};
  if (reply.error().kind == ErrorKind::kDenied) return Forward(reply);
  auto status = ReadJournal(options, arguments);
  if (const std::string state = DescribeEnrollment(options.agent.state_directory); !state.empty()) {
    fmt::print(stderr, "{}\n", Printable(state));
  } else if (status) {
    fmt::print(stderr, "The agent {}, so this is from its journal.\n",
               status->agent == AgentState::kRunning ? "does not answer" : "is not running");
  }
  return status;
}

}  // namespace

int RunStatus(const Arguments& given) {
  Options options;
  std::string format;
  CommandLine line("edgejobs-edgecore status",
                   "Lists this device's unfinished jobs, and its latest finished ones. The list is history: "
                   "it says what each job did, not which version runs now.");
  DeclareOutput(line, format);
  Declare(line, options);
  const Arguments arguments = WithUsualConfig(line, given);
  if (const auto exit_code = line.Parse(arguments)) return *exit_code;

  const auto status = ReadStatus(options, arguments);
  if (!status) return PrintFailure("status", status.error());
  if (format.empty()) {
    fmt::print("{}", protocol::FormatRuns(status->runs));
  } else {
    PrintDocument(format, Json::Object({{"agentRunning", status->agent == AgentState::kRunning},
                                        {"runs", protocol::WriteRuns(status->runs)}}));
  }
  return 0;
}

}  // namespace edgejobs::edgecore
