#include "edgecore/commands/commands.h"
#include "edgecore/control/socket.h"
#include "edgecore/host/options.h"

namespace edgejobs::edgecore {
namespace {

// The agent syncs its journal before it answers.
constexpr Duration kConfirmTimeout = 30s;

}  // namespace

int RunConfirm(const Arguments& arguments) {
  Options options;
  std::string job;
  CommandLine line(
      "edgejobs-edgecore confirm",
      "Confirms a job that is waiting for confirmation on this device, so that it can continue.");
  line.Add("job", "The job, if several are waiting", job).Positional();
  Declare(line, options);
  if (const auto exit_code = line.Parse(WithUsualConfig(line, arguments))) return *exit_code;

  const auto reply = control::Ask(options.agent.state_directory,
                                  Json::Object({{"command", "confirm"}, {"job", job}}), kConfirmTimeout);
  if (!reply) return PrintFailure("confirm", reply.error());
  fmt::print("{}", (*reply)["text"].String());
  return 0;
}

}  // namespace edgejobs::edgecore
