#include <unistd.h>

#include <csignal>

#include "bench/driver/report.h"
#include "broker-bridge/api/limits.h"
#include "common/base/files.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/flags/command_line.h"

namespace edgejobs::bench {
namespace {

struct Options {
  std::vector<std::string> nodes{"50", "100", "500", "1000", "10000"};
  std::vector<std::string> only;
  std::string json;
  int64_t runs = 3;
};

Result<> CheckSize(std::string_view text) {
  const int64_t nodes = ParseInteger(text).value_or(0);
  if (nodes < 1 || std::cmp_greater(nodes, api::kNodesPerJobMax)) {
    return Invalid("a fleet has 1 to {} nodes", api::kNodesPerJobMax);
  }
  return {};
}

// Now, and not after minutes of measuring.
Result<> CheckWritable(std::string_view path) {
  const std::string folder = DirectoryOf(std::string(path));
  if (access(folder.c_str(), W_OK) != 0) return SystemError("write to the directory", folder);
  return {};
}

Result<> Benchmark(const Options& options) {
  std::vector<int64_t> sizes;
  sizes.reserve(options.nodes.size());
  for (const std::string& text : options.nodes) sizes.push_back(std::stol(text));
  const auto figures = ChooseFigures(sizes, options.only);
  if (!figures) return Forward(figures);

  const Measurements measurements = RunTrials(TrialsFor(*figures), options.runs);
  fmt::print("{}", FormatTables(*figures, measurements));
  std::fflush(stdout);
  if (!options.json.empty()) {
    if (auto written = ReplaceFile(options.json, FormatJson(*figures, measurements), kPublicFile); !written)
      return written;
  }
  if (measurements.failures.empty()) return {};
  return Fail(ErrorKind::kUnavailable,
              "{} of the trials failed. EDGEJOBS_KEEP_FILES=1 keeps the stack's logs",
              measurements.failures.size());
}

int Main(int argc, const char* const* argv) {
  Options options;
  CommandLine line("scripts/bench",
                   "Measures EdgeJobs on a local stack, as docs/reference/performance.md describes.");
  line.Add("nodes", "The sizes of the simulated fleet", options.nodes).ValueName("N").Check(CheckSize);
  line.Add("only", "Measure just what these figures need, at their own sizes", options.only)
      .ValueName("NAME");
  line.Add("json", "Also write the figures to this file", options.json)
      .ValueName("FILE")
      .Check(CheckWritable);
  line.Add("runs", "How often to time each thing", options.runs, 1, 100);
  if (const auto exit_code = line.Parse(argc, argv)) return *exit_code;

  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  const auto done = Benchmark(options);
  if (!done) log::Error("{}", done.error().message);
  return done ? 0 : kExitFailure;
}

}  // namespace
}  // namespace edgejobs::bench

int main(int argc, char** argv) { return edgejobs::bench::Main(argc, argv); }
