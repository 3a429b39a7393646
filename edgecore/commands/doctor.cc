#include <thread>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/protocol/diagnosis.h"
#include "edgecore/commands/commands.h"
#include "edgecore/control/socket.h"
#include "edgecore/doctor/agent_checks.h"
#include "edgecore/doctor/standalone_checks.h"
#include "edgecore/host/options.h"
#include "edgecore/host/token_enrollment.h"

namespace edgejobs::edgecore {
namespace {

using doctor::Finding;
using doctor::kAgent;
using Findings = std::vector<protocol::Finding>;

// Twice as long as a round of checks can take.
constexpr Duration kRoundTimeout = 30s;
constexpr Duration kPollInterval = 50ms;

Result<Findings> AskAgent(const std::string& state_directory) {
  Json request = Json::Object({{"command", "doctor"}});
  for (const Instant deadline = ReadClocks().instant + kRoundTimeout; ReadClocks().instant < deadline;) {
    const auto reply = control::Ask(state_directory, request, control::kQueryTimeout);
    if (!reply) return Forward(reply);
    if ((*reply)["findings"].Exists()) return protocol::ReadFindings((*reply)["findings"]);
    request.Set("round", (*reply)["round"]);
    std::this_thread::sleep_for(kPollInterval);
  }
  return Fail(ErrorKind::kUnavailable, "the agent did not finish its checks");
}

// Nothing if no agent runs. `asking` is why it gave no findings.
std::optional<Finding> SilentAgent(const AgentSettings& agent, const Error& asking) {
  if (asking.kind != ErrorKind::kNotFound) return kAgent.FailedWith(asking.message, "restart the agent");
  if (IsInUse(agent.state_directory)) {
    return kAgent.Failed("it runs, but has no socket in " + agent.state_directory,
                         "fix the state directory, and restart the agent");
  }
  if (!IsInUse(agent.join_path)) return std::nullopt;
  if (!DescribeEnrollment(agent.state_directory).empty()) return kAgent.Ok("it runs, and asks for enrolment");
  return kAgent.Failed("an agent runs with this join file, but not in " + agent.state_directory,
                       "give its --config or --state-dir");
}

// Nothing if a signal ended it.
std::optional<Findings> RunChecks(Options& options, const Arguments& arguments) {
  const AgentSettings& agent = options.agent;
  const auto answer = AskAgent(agent.state_directory);
  if (answer) return *answer;

  doctor::Findings findings{
      SilentAgent(agent, answer.error())
          .value_or(
              kAgent.Warning("it is not running", "start it, as with `systemctl start edgejobs-edgecore`"))};
  std::optional<JoinFile> join;
  Result<> settled = SettleSettings(options, arguments);
  // The join file has a check of its own.
  if (auto read = LoadJoin(options)) {
    join = *std::move(read);
  } else if (settled && !agent.join_digest.empty()) {
    settled = Forward(read);
  }
  if (!settled) {
    findings.push_back(doctor::Check{"config"}.FailedWith(settled.error().message, "correct that setting"));
  }
  const auto found = doctor::RunStandaloneChecks(
      agent, std::move(join), [&] { return SilentAgent(agent, answer.error()).has_value(); });
  if (!found) return std::nullopt;
  doctor::Append(findings, *found);
  return ToProtocol(findings);
}

}  // namespace

int RunDoctor(const Arguments& given) {
  Options options;
  std::string format;
  CommandLine line("edgejobs-edgecore doctor",
                   "Checks this device's setup and connection, and says how to fix each problem. Exits with "
                   "1 if a check fails.");
  DeclareOutput(line, format);
  Declare(line, options);
  const Arguments arguments = WithUsualConfig(line, given);
  if (const auto exit_code = line.Parse(arguments)) return *exit_code;
  // The findings say all that the log would.
  if (!log::Enabled(log::Level::kDebug)) static_cast<void>(log::SetLevel("error"));

  const auto findings = RunChecks(options, arguments);
  if (!findings) return kExitFailure;
  const bool failed = protocol::HasFailure(*findings);
  if (format.empty()) {
    fmt::print("{}", protocol::FormatFindings(*findings));
  } else {
    PrintDocument(format,
                  Json::Object({{"healthy", !failed}, {"findings", protocol::WriteFindings(*findings)}}));
  }
  return failed ? kExitFailure : 0;
}

}  // namespace edgejobs::edgecore
