#include <algorithm>

#include "common/base/log.h"
#include "edgecore/commands/commands.h"
#include "edgecore/executors/update/job_settings.h"
#include "edgecore/executors/update/staging.h"
#include "edgecore/host/agent.h"
#include "edgecore/host/options.h"
#include "edgecore/host/token_enrollment.h"
#include "edgecore/launcher/contract.h"

namespace edgejobs::edgecore {
namespace {

constexpr size_t kRecentLogBytesMax = size_t{16} << 10;

// On trial for a config change, the agent reads the staged file. Its real one is replaced only by the commit.
Result<Arguments> OnTrial(const Arguments& arguments) {
  const std::string config = ConfigIn(arguments);
  if (config.empty()) return arguments;
  const auto staged = update::StagedPathOf(config);
  if (!staged) return Forward(staged);
  return Exists(*staged) ? WithConfig(arguments, *staged) : arguments;
}

// An agent that judges a change, or is on trial for one, takes the staged job settings and fails on bad ones.
// Any other must start, so that the node can still be reached.
Result<> TakeJobSettings(const Options& options, const Arguments& arguments, CommandLine& line) {
  const std::string path = update::JobSettingsPath(options.agent.state_directory);
  if (options.validate || options.agent.launcher.StartedOnTrial()) {
    const auto staged = update::StagedPathOf(path);
    if (!staged && !options.validate) return Forward(staged);
    if (staged && Exists(*staged)) return update::ApplyJobSettings(*staged, arguments, line);
  }
  if (const auto applied = update::ApplyJobSettings(path, arguments, line); !applied) {
    log::Error("ignoring the settings that jobs have changed: {}", applied.error().message);
  }
  return {};
}

// Gives the exit code.
Result<int> Serve(Options& options, const Arguments& arguments, CommandLine& line) {
  if (auto taken = TakeJobSettings(options, arguments, line); !taken) return Forward(taken);
  if (auto settled = SettleSettings(options, arguments); !settled) return Forward(settled);
  auto join = LoadJoin(options);
  if (!join && join.error().kind != ErrorKind::kUnavailable) return Forward(join);
  if (options.validate) return join || LoadToken(options) ? Result<int>(0) : Forward(LoadToken(options));

  log::KeepRecent(kRecentLogBytesMax);
  const Descriptor join_in_use = MarkInUse(options.agent.join_path);
  EventLoop loop;
  loop.StopOnSignals();
  if (!join) {
    const auto token = LoadToken(options);
    const auto enrolled = token
                              ? EnrollByToken(loop, *token, options.node_name, options.agent.state_directory)
                              : Forward(token);
    if (!enrolled || !*enrolled) return enrolled ? Result<int>(0) : Forward(enrolled);
    if (join = LoadJoin(options); !join) return Forward(join);
  }
  if (const auto definitions = options.agent.targets.Find(targets::kDefinitions);
      definitions && !(*definitions)->load_failure.empty())
    log::Error("ignoring the installed definitions: {}", (*definitions)->load_failure);
  const auto agent = Agent::Start(loop, *std::move(join), options.agent);
  if (!agent) return Forward(agent);
  const Descriptor directory_in_use = MarkInUse(options.agent.state_directory);
  loop.Run();
  return (*agent)->WantsRestart() ? launcher::kExitRestart : 0;
}

}  // namespace

int RunAgent(const Arguments& arguments, std::string summary) {
  Options options;
  options.agent.launcher = update::LauncherState::OfThisProcess();
  CommandLine line("edgejobs-edgecore", std::move(summary));
  Declare(line, options);
  std::ranges::find(line.All(), "join", &Setting::name)->Required();
  const bool on_trial = options.agent.launcher.StartedOnTrial();
  const Result<Arguments> in_effect = on_trial ? OnTrial(arguments) : arguments;
  if (!in_effect) {
    options.agent.launcher.GiveUp(in_effect.error().message);
    return kExitFailure;
  }
  if (const auto exit_code = line.Parse(*in_effect)) return *exit_code;

  const auto exit_code = Serve(options, arguments, line);
  if (exit_code) return *exit_code;
  log::Error("{}", exit_code.error().message);
  if (on_trial) options.agent.launcher.GiveUp(exit_code.error().message);
  return kExitFailure;
}

}  // namespace edgejobs::edgecore
