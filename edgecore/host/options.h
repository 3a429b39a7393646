#pragma once

#include <string>
#include <vector>

#include "common/enroll/token_file.h"
#include "common/flags/command_line.h"
#include "common/protocol/transfer.h"
#include "edgecore/containerd/sockets.h"
#include "edgecore/executors/pull/executor.h"
#include "edgecore/executors/update/launcher_state.h"
#include "edgecore/targets/target.h"

namespace edgejobs::edgecore {

struct AgentSettings {
  std::string join_path;
  std::string join_digest;  // Of the join file when it was read, so that a later change can be told.
  std::string state_directory;
  std::vector<std::string> runtime_sockets;  // The first that listens is used.
  pull::Settings actions;
  std::vector<protocol::Kind> kinds;
  targets::Catalog targets;
  update::LauncherState launcher;
  Duration presence_interval = protocol::kPresenceInterval;
  Duration keep_alive = 60s;
  Duration inventory_interval = 5min;
  int64_t bandwidth_limit = protocol::kNoLimit;
};

// The agent's flags and config file.
struct Options {
  std::vector<std::string> brokers;
  std::string node_name;
  std::string runtime_socket;
  std::vector<std::string> kinds;
  std::string default_target;
  std::string bandwidth_limit;
  std::string share;
  bool validate = false;
  AgentSettings agent{.state_directory = "/var/lib/edgejobs", .runtime_sockets = containerd::UsualSockets()};
};

void Declare(CommandLine& line, Options& options);

// Completes `options.agent` once the command line is read. `arguments` are the program's own, without its
// name.
Result<> SettleSettings(Options& options, const std::vector<std::string>& arguments);
// These two give the file with the options applied. The second is for when the first fails with kUnavailable.
Result<JoinFile> LoadJoin(Options& options);
Result<TokenFile> LoadToken(const Options& options);

// What `--config` names, or nothing.
std::string ConfigIn(const std::vector<std::string>& arguments);
std::vector<std::string> WithConfig(std::vector<std::string> arguments, std::string_view path);

}  // namespace edgejobs::edgecore
