#pragma once

#include <functional>
#include <string>

#include "broker-bridge/kube/access.h"
#include "common/base/result.h"
#include "common/flags/command_line.h"

// The commands of `kubectl edgejobs`.
namespace edgejobs::cli {

inline constexpr const char* kTokenVariable = "EDGEJOBS_KUBE_TOKEN";

// The flags that every command takes.
struct SharedOptions {
  std::string fleet_dir;
  kube::AccessOptions cluster;
};

struct Command {
  const CommandLine& line;
  // Call it after parsing, if `line` was chosen. It prints its own output.
  std::function<Result<>(const SharedOptions&)> run;
};

// Each declares one subcommand of `program`, with its flags. main.cc lists them in the order of --help.
Command DeclareDashboard(CommandLine& program);
Command DeclarePlan(CommandLine& program);
Command DeclareHistory(CommandLine& program);
Command DeclareUndo(CommandLine& program);
Command DeclarePull(CommandLine& program);
Command DeclareUpgrade(CommandLine& program);
Command DeclareConfig(CommandLine& program);
Command DeclareRestart(CommandLine& program);
Command DeclarePrune(CommandLine& program);
Command DeclareDelta(CommandLine& program);
Command DeclareConfirm(CommandLine& program);
Command DeclarePause(CommandLine& program);
Command DeclareResume(CommandLine& program);
Command DeclareRetry(CommandLine& program);
Command DeclareCancel(CommandLine& program);
Command DeclareWatch(CommandLine& program);
Command DeclareStatus(CommandLine& program);
Command DeclareNodes(CommandLine& program);
Command DeclareInventory(CommandLine& program);
Command DeclareDiagnose(CommandLine& program);
Command DeclareLogs(CommandLine& program);
Command DeclareInit(CommandLine& program);
Command DeclareExport(CommandLine& program);
Command DeclareToken(CommandLine& program);
Command DeclareApprove(CommandLine& program);
Command DeclareDeny(CommandLine& program);
Command DeclareEnroll(CommandLine& program);
Command DeclareRevoke(CommandLine& program);
Command DeclareObserver(CommandLine& program);
Command DeclareSync(CommandLine& program);
Command DeclareSetBroker(CommandLine& program);
Command DeclareRotateCa(CommandLine& program);
Command DeclareRotateKey(CommandLine& program);
Command DeclareRenewCertificates(CommandLine& program);
Command DeclareCompletion(CommandLine& program);

}  // namespace edgejobs::cli
