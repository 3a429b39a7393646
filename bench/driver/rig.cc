#include "bench/driver/rig.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "bench/fleet/connection_pool.h"
#include "bench/fleet/simulator.h"
#include "common/base/text.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

namespace edgejobs::bench {
namespace {

constexpr int64_t kNodesPerSimulatorMax = 5000;
constexpr Duration kSlowPull = 500ms;

constexpr Duration kSettleWindow = 200ms;
constexpr double kSettledSeconds = 0.03;  // Of processor time in one window.
constexpr int kSettleWindowsMax = 75;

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
}

void Rig::GrowFleetTo(int64_t nodes) {
  if (nodes <= nodes_) return;
  StartBridge();
  while (nodes_ < nodes) {
    const int64_t more = std::min(nodes - nodes_, kNodesPerSimulatorMax);
    simulators_.emplace_back(
        test::Argv{test::ProgramPath("edgejobs-fleet-sim"), fmt::format("--first={}", nodes_ + 1),
                   fmt::format("--nodes={}", more), fmt::format("--delay-ms={}", kSlowPull.count()),
                   "--slow-image", kSlowImage, "--bad-image", kBadImage, "--echo-job", kEchoJob},
        test::ProcessOptions{.environment = stack_.Environment(), .log_path = stack_.Path("logs/fleet.log")});
    nodes_ += more;
  }
  cluster_.AwaitSimulatedOnline(nodes_);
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
  for (int window = 0; window < kSettleWindowsMax; ++window) {
    const double before = total();
    cluster_.Pause(kSettleWindow);
    if (total() - before < kSettledSeconds) return;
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

int64_t Rig::ApiWrites(std::string_view resource) const {
  constexpr std::array kWritingVerbs{"POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"};
  int64_t writes = 0;
  for (const std::string& line : test::Words(stack_.MustKubectl({"get", "--raw", "/metrics"}), '\n')) {
    if (!line.starts_with("apiserver_request_total{")) continue;
    const auto has = [&](std::string_view label, std::string_view value) {
      return line.find(fmt::format(",{}=\"{}\"", label, value)) != std::string::npos;
    };
    const bool counts = resource.empty() ? !has("resource", "leases") : has("resource", resource);
    if (counts && std::ranges::any_of(kWritingVerbs, [&](const char* verb) { return has("verb", verb); })) {
      writes += ParseInteger(Split(line, ' ').back()).value();
    }
  }
  return writes;
}

double MemoryMib(pid_t pid, std::string_view field) {
  for (const std::string& line :
       test::Words(test::Must(ReadFile(fmt::format("/proc/{}/status", pid))), '\n')) {
    if (line.starts_with(fmt::format("{}:", field))) return std::stod(line.substr(field.size() + 1)) / 1024;
  }
  throw std::runtime_error(fmt::format("process {} has no {}", pid, field));
}

}  // namespace edgejobs::bench
