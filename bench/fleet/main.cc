#include "bench/fleet/simulator.h"
#include "broker-bridge/pki/fleet.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/flags/command_line.h"

namespace edgejobs::bench {
namespace {

constexpr int64_t kNumberMax = 999'999;
constexpr int64_t kNodesPerConnectionMax = 1000;
constexpr int64_t kDelayMillisecondsMax = 3'600'000;

Result<> CheckLabel(std::string_view label) {
  if (label.find('=') == std::string_view::npos) return Invalid("must be KEY=VALUE");
  return {};
}

Result<> CheckJobName(std::string_view name) {
  if (!IsObjectName(name)) return Invalid("not the name of a job");
  return {};
}

void DeclareBehaviour(CommandLine& line, Behaviour& behaviour) {
  line.Add("slow-image", "Delay only the tasks that name this image", behaviour.slow_image)
      .ValueName("IMAGE");
  line.Add("bad-image", "Its pull fails, with a long reason of each node's own", behaviour.bad_image)
      .ValueName("IMAGE");
  line.Add("flaky-image", "On nodes whose name ends in 07, each job's first pull of it fails",
           behaviour.flaky_image)
      .ValueName("IMAGE");
  line.Add("target-version", "The version that upgrades start from", behaviour.version).ValueName("VERSION");
  line.Add("bad-version", "An upgrade to it fails and is rolled back", behaviour.bad_version)
      .ValueName("VERSION");
  line.Add("unhealthy-version", "An upgrade to it succeeds, and later health checks fail",
           behaviour.unhealthy_version)
      .ValueName("VERSION");
}

int Main(int argc, const char* const* argv) {
  SimulatorOptions options{.fleet_dir = pki::DefaultFleetDir()};
  int64_t delay_milliseconds = 0;
  CommandLine line("edgejobs-fleet-sim", "Enrolls simulated nodes, and connects them to the broker.");
  line.Add("nodes", "How many nodes", options.nodes, 1, kNumberMax);
  line.Add("first", "The number in the first node's name, sim-000001", options.first, 1, kNumberMax);
  line.Add("nodes-per-connection", "Above 1, nodes share connections, as the broker's user _simulator",
           options.nodes_per_connection, 1, kNodesPerConnectionMax);
  line.Add("sites", "Spread the nodes over this many values of the label edgejobs.io/site", options.sites, 0,
           kNumberMax);
  line.Add("label", "A label for every EdgeNode", options.labels).ValueName("KEY=VALUE").Check(CheckLabel);
  line.Add("fleet-dir", "The fleet directory, which `kubectl edgejobs init` created", options.fleet_dir)
      .ValueName("DIR");
  line.Add("broker", "Broker addresses to use in place of the fleet's", options.brokers).ValueName("URL");
  line.Add("kubeconfig", "In place of $KUBECONFIG or ~/.kube/config", options.cluster.kubeconfig)
      .ValueName("FILE");
  line.Add("context", "The kubeconfig context to use", options.cluster.context).ValueName("NAME");
  line.Add("delay-ms", "How long a pull, an upgrade or a config change takes", delay_milliseconds, 0,
           kDelayMillisecondsMax);
  DeclareBehaviour(line, options.behaviour);
  line.Add("echo-job", "For the benchmark's floor: only verify and answer this job's tasks", options.echo_job)
      .ValueName("NAME")
      .Check(CheckJobName);
  line.AddLogLevel();
  if (const auto exit_code = line.Parse(argc, argv)) return *exit_code;
  options.behaviour.delay = Duration(delay_milliseconds);

  const auto simulated = Simulate(options);
  if (!simulated) log::Error("{}", simulated.error().message);
  return simulated ? 0 : kExitFailure;
}

}  // namespace
}  // namespace edgejobs::bench

int main(int argc, char** argv) { return edgejobs::bench::Main(argc, argv); }
