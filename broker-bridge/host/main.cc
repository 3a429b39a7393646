
#include <algorithm>

#include "broker-bridge/host/bridge.h"
#include "common/base/heap.h"
#include "common/base/log.h"
#include "common/base/table.h"

namespace edgejobs::bridge {
namespace {

int Main(const std::vector<std::string>& arguments) {
  Options options;
  CommandLine line("edgejobs-bridge", "Runs the cluster's node jobs on devices, through an MQTT broker.");
  Declare(options, line);
  const Result<std::string> help = line.Interpret(arguments);
  if (!help) {
    if (line.Peek("log-format", arguments) == "json" && log::SetFormat("json")) {
      log::Error("{}", help.error().message);
    } else {
      fmt::print(stderr, "edgejobs-bridge: {}\nSee edgejobs-bridge --help.\n",
                 Printable(help.error().message));
    }
    return kExitUsage;
  }
  if (!help->empty()) {
    fmt::print("{}", *help);
    return 0;
  }
  UseOneHeap();
  const Result<> outcome = RunBridge(options);
  if (!outcome) log::Error("{}", outcome.error().message);
  return outcome ? 0 : kExitFailure;
}

}  // namespace
}  // namespace edgejobs::bridge

int main(int argc, char** argv) { return edgejobs::bridge::Main({argv + std::min(argc, 1), argv + argc}); }
