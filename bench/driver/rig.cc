#include "bench/driver/rig.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include "bench/fleet/connection_pool.h"
#include "bench/fleet/simulator.h"
#include "broker-bridge/api/limits.h"
#include "common/base/log.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

namespace edgejobs::bench {
namespace {

// The broker has 20,000 descriptors.
constexpr int64_t kConnectionsMax = 19'500;
constexpr int64_t kUnsharedFleetMax = 19'000;
// In a larger fleet, these first nodes still have a connection each.
constexpr int64_t kUnsharedNodes = 10'000;
constexpr int64_t kNodesPerSharedConnectionMin = 50;

constexpr int64_t kConnectionsPerSimulatorMax = 5000;
// Each simulator enrolls several nodes at a time, and many simulators would crowd out the bridge's Lease.
constexpr int64_t kNodesPerSimulatorMax = 45'000;
constexpr Duration kPatiencePerNode = 6ms;
constexpr int64_t kKeysPerPage = 2000;
constexpr Duration kSlowPull = 500ms;

constexpr Duration kSettleWindow = 200ms;
constexpr double kSettledSeconds = 0.03;  // Of processor time in one window.
// A fleet's presence messages never stop.
constexpr double kSettledSecondsPerNode = 1e-6;
constexpr int64_t kSettleWindowsMax = 75;
constexpr int64_t kNodesPerExtraSettleWindow = 400;

// The bridge goes through all of its nodes for each reading of its metrics.
constexpr Duration kMetricsInterval = 100ms;
constexpr int64_t kNodesPerExtraMetricsInterval = 5000;
constexpr double kMetricStallSecondsMax = 600;

// Prometheus writes a million as 1e+06.
int64_t ValueOfMetric(const std::string& line) {
  return std::llround(std::stod(line.substr(line.rfind(' '))));
}

double ProcessorSecondsOf(pid_t pid) {
  clockid_t clock{};
  timespec used{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0) return 0;
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

// The broker inherits our limit, and needs a descriptor for each node.
const test::StackOptions& WithRoomForNodes(const test::StackOptions& options) {
  RaiseDescriptorLimit();
  return options;
}

}  // namespace

Rig::Rig(const test::StackOptions& options)
    : stack_(WithRoomForNodes(options)), cluster_(loop_, stack_.Env("KUBECONFIG")) {
  cluster_.FollowJobs();
  real_nodes_ = std::ssize(cluster_.Send(kube::List(EdgeNodes()).MetadataOnly())["items"].Items());
}

void Rig::GrowFleetTo(int64_t nodes) {
  if (nodes <= online_nodes_) return;
  StartBridge();
  StartNodesUpTo(nodes <= kUnsharedFleetMax ? nodes : kUnsharedNodes, 1);
  // Whatever the fleet grows to later must fit as well.
  const int64_t unshared = nodes_ - sharing_nodes_;
  const int64_t needed =
      (static_cast<int64_t>(api::kNodesPerJobMax) - unshared) / (kConnectionsMax - unshared) + 1;
  StartNodesUpTo(nodes, std::max(kNodesPerSharedConnectionMin, needed));
  AwaitOnline(nodes_);
  AwaitNodesStored();
  online_nodes_ = nodes_;
}

void Rig::StartNodesUpTo(int64_t nodes, int64_t nodes_per_connection) {
  while (nodes_ < nodes) {
    const int64_t more =
        std::min({nodes - nodes_, kConnectionsPerSimulatorMax * nodes_per_connection, kNodesPerSimulatorMax});
    test::Argv argv{test::ProgramPath("edgejobs-fleet-sim"),
                    fmt::format("--first={}", nodes_ + 1),
                    fmt::format("--nodes={}", more),
                    fmt::format("--sites={}", kSites),
                    fmt::format("--delay-ms={}", kSlowPull.count()),
                    fmt::format("--slow-image={}", kSlowImage),
                    fmt::format("--bad-image={}", kBadImage),
                    fmt::format("--flaky-image={}", kFlakyImage),
                    fmt::format("--echo-job={}", kEchoJob)};
    if (nodes_per_connection > 1) {
      argv.push_back(fmt::format("--nodes-per-connection={}", nodes_per_connection));
      argv.push_back("--broker=" + stack_.Env("BROKER_FOR_SHARING"));
      sharing_nodes_ += more;
      nodes_per_shared_connection_ = nodes_per_connection;
    }
    simulators_.emplace_back(argv, test::ProcessOptions{.environment = stack_.Environment(),
                                                        .log_path = stack_.Path("logs/fleet.log")});
    nodes_ += more;
  }
  cluster_.SetPatience(kPatience + kPatiencePerNode * nodes_);
}

// A watch on the EdgeNodes would make the API server encode each of them twice more.
void Rig::AwaitOnline(int64_t nodes) { AwaitMetric("edgejobs_nodes_online", real_nodes_ + nodes); }

// The broker sends all that is retained before anything new.
void Rig::AwaitFleetHeard() { AwaitMetric("edgejobs_messages_received_total", nodes_); }

std::string Rig::DescribeSharing() const {
  if (sharing_nodes_ == 0) return "";
  return fmt::format("{} of the nodes share connections, {} to each", sharing_nodes_,
                     nodes_per_shared_connection_);
}

const std::unordered_map<std::string, PublicKey>& Rig::PublicKeys() {
  if (std::ssize(public_keys_) >= nodes_) return public_keys_;
  std::string next_page;
  do {
    const Json page = cluster_.Send(kube::List(EdgeNodes())
                                        .With("labelSelector", kSimulatedLabel)
                                        .With("limit", std::to_string(kKeysPerPage))
                                        .With("continue", next_page));
    for (const JsonView node : page["items"].Items()) {
      public_keys_.emplace(node["metadata"]["name"].String(),
                           test::Must(PublicKey::FromText(node["spec"]["publicKey"].String())));
    }
    next_page = page["metadata"]["continue"].String();
  } while (!next_page.empty());
  return public_keys_;
}

std::vector<std::string> Rig::FirstNodes(int64_t count) {
  std::vector<std::string> names;
  for (int64_t number = 1; number <= count; ++number) names.push_back(SimulatedName(number));
  return names;
}

JobPlan Rig::NewJob() { return {.name = fmt::format("job-{}", ++jobs_), .concurrency = nodes_}; }

JobPlan Rig::NewJobOn(std::vector<std::string> nodes) {
  JobPlan job = NewJob();
  job.concurrency = std::ssize(nodes);
  job.nodes = std::move(nodes);
  return job;
}

void Rig::Create(const JobPlan& job) { cluster_.Send(kube::Create(Jobs(), job.Manifest()).MetadataOnly()); }

double Rig::AwaitSuccess(const JobPlan& job) {
  const Cluster::Sighting& end = cluster_.AwaitEnd(job.name);
  if (end.succeeded != (job.nodes.empty() ? nodes_ : std::ssize(job.nodes))) {
    const JsonView status = end.object["status"];
    throw std::runtime_error(fmt::format("job {} did not succeed on every node: {} {}", job.name,
                                         status["summary"].Dump(), status["reason"].String()));
  }
  return end.ended_at;
}

double Rig::Time(const JobPlan& job) {
  const double began = Seconds();
  Create(job);
  return AwaitSuccess(job) - began;
}

void Rig::StopBridge() {
  stack_.Stop("bridge");
  cluster_.StopFollowing();
}

void Rig::StartBridge() {
  stack_.Start("bridge");
  cluster_.FollowJobs();
}

void Rig::Settle() {
  const auto total = [this] {
    double sum = 0;
    for (const auto& [part, seconds] : ProcessorSeconds()) sum += seconds;
    return sum;
  };
  const double settled_seconds = kSettledSeconds + kSettledSecondsPerNode * static_cast<double>(nodes_);
  for (int64_t window = 0; window < kSettleWindowsMax + nodes_ / kNodesPerExtraSettleWindow; ++window) {
    const double before = total();
    cluster_.Pause(kSettleWindow);
    if (total() - before < settled_seconds) return;
  }
}

void Rig::AwaitNodesStored() {
  // Longer than the bridge holds back a burst of inventories.
  constexpr Duration kQuietTime = 3s;
  int64_t writes = ApiWrites({EdgeNodes().plural});
  for (int64_t before = -1; before != writes; writes = ApiWrites({EdgeNodes().plural})) {
    before = writes;
    cluster_.Pause(kQuietTime);
  }
}

std::map<std::string, double> Rig::ProcessorSeconds() const {
  std::map<std::string, double> seconds;
  for (const char* part : {"bridge", "broker", "apiserver", "etcd"}) {
    seconds[part] = ProcessorSecondsOf(stack_.Pid(part));
  }
  for (const test::Process& simulator : simulators_) seconds["fleet"] += ProcessorSecondsOf(simulator.Pid());
  return seconds;
}

int64_t Rig::ApiWrites(const std::vector<std::string>& resources) const {
  constexpr std::array kWritingVerbs{"POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"};
  int64_t writes = 0;
  for (const std::string& line : test::Words(stack_.MustKubectl({"get", "--raw", "/metrics"}), '\n')) {
    if (!line.starts_with("apiserver_request_total{")) continue;
    const auto has = [&](std::string_view label, std::string_view value) {
      return line.find(fmt::format(",{}=\"{}\"", label, value)) != std::string::npos;
    };
    const auto is_about = [&](std::string_view resource) { return has("resource", resource); };
    const bool counts = resources.empty() ? !is_about("leases") : std::ranges::any_of(resources, is_about);
    if (counts && std::ranges::any_of(kWritingVerbs, [&](const char* verb) { return has("verb", verb); })) {
      writes += ValueOfMetric(line);
    }
  }
  return writes;
}

int64_t Rig::BridgeMetric(std::string_view name) const {
  const test::Outcome page = test::Run({"curl", "--disable", "--silent", "--noproxy", "*", "--max-time", "30",
                                        fmt::format("http://{}/metrics", stack_.Env("BRIDGE_HTTP"))});
  for (const std::string& line : test::Words(page.out, '\n')) {
    if (line.starts_with(fmt::format("{} ", name))) return ValueOfMetric(line);
  }
  return 0;
}

void Rig::AwaitMetric(std::string_view name, int64_t at_least) {
  constexpr double kLogGapSeconds = 30;
  int64_t highest = 0;
  double rose_at = Seconds();
  double logged_at = rose_at;
  for (int64_t value = 0; (value = BridgeMetric(name)) < at_least;) {
    for (test::Process& simulator : simulators_) {
      if (!simulator.IsRunning()) throw std::runtime_error("a simulator has exited; logs/fleet.log says why");
    }
    const double now = Seconds();
    if (value > highest) rose_at = now;
    highest = std::max(highest, value);
    const std::string state = fmt::format("{} is at {} of {}", name, value, at_least);
    if (now - rose_at > kMetricStallSecondsMax) throw std::runtime_error(state + ", and has stopped rising");
    if (now - logged_at > kLogGapSeconds) {
      log::Info("{}", state);
      logged_at = now;
    }
    cluster_.Pause(kMetricsInterval * (1 + at_least / kNodesPerExtraMetricsInterval));
  }
}

double MemoryMib(pid_t pid, std::string_view field) {
  for (const std::string& line :
       test::Words(test::Must(ReadFile(fmt::format("/proc/{}/status", pid))), '\n')) {
    if (line.starts_with(fmt::format("{}:", field))) return std::stod(line.substr(field.size() + 1)) / 1024;
  }
  throw std::runtime_error(fmt::format("process {} has no {}", pid, field));
}

}  // namespace edgejobs::bench
