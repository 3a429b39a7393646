#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "common/base/heap.h"
#include "edgecore/commands/commands.h"
#include "edgecore/host/process.h"

namespace edgejobs::edgecore {
namespace {

struct Subcommand {
  std::string_view name;
  std::string_view summary;
  int (*run)(const Arguments&);
};

constexpr std::array kSubcommands{
    Subcommand{"doctor", "Check this device, and say how to fix each check that fails", RunDoctor},
    Subcommand{"status", "List this device's jobs", RunStatus},
    Subcommand{"request", "Create this device's keys, and print a request to enroll it", RunRequest},
    Subcommand{"confirm", "Confirm a job that is waiting on this device", RunConfirm},
};

std::string Summary() {
  std::string text = "Runs the node jobs that the EdgeJobs bridge sends to this device.\n\nOther commands:\n";
  for (const Subcommand& command : kSubcommands) {
    text += fmt::format("  {:10}{}\n", command.name, command.summary);
  }
  return text;
}

int Main(const Arguments& arguments) {
  UseOneHeap();
  UseOwnResolver();
  for (const Subcommand& command : kSubcommands) {
    if (!arguments.empty() && arguments.front() == command.name)
      return command.run({arguments.begin() + 1, arguments.end()});
  }
  return RunAgent(arguments, Summary());
}

}  // namespace
}  // namespace edgejobs::edgecore

int main(int argc, char** argv) { return edgejobs::edgecore::Main({argv + std::min(argc, 1), argv + argc}); }
