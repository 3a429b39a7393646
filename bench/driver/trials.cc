#include "bench/driver/trials.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "bench/driver/baselines.h"
#include "bench/driver/cases.h"
#include "bench/driver/dashboard_case.h"
#include "bench/driver/distant_broker.h"
#include "bench/driver/flood.h"
#include "bench/driver/plan_case.h"
#include "bench/driver/plugin_cases.h"
#include "bench/driver/real_node.h"
#include "bench/driver/token_case.h"
#include "bench/driver/transfer_cases.h"
#include "bench/fleet/simulator.h"
#include "common/base/enum_names.h"
#include "common/base/log.h"

namespace edgejobs::bench {
namespace {

using enum Trial::Kind;

constexpr EnumNames<Trial::Kind, 27> kKinds{
    {"agent",     "pull",      "job",      "serial_job",   "baseline",     "floor",       "restart",
     "idle",      "many_jobs", "start_up", "side_by_side", "plan",         "flood",       "distance",
     "wide_spec", "dashboard", "views",    "rollout",      "failures",     "kills",       "enroll",
     "token",     "site",      "delta",    "limit",        "patch_memory", "real_updates"}};

constexpr int64_t kRepeatedBaselineNodesMax = 100;
constexpr int kAgentJobs = 100;
constexpr Duration kAgentRest = 3s;
constexpr size_t kLargeImageBytes = 200'000'000;
constexpr int64_t kPullRoundsPerRun = 3;
constexpr int64_t kJobsAtOnce = 200;
constexpr int64_t kFinishedJobs = 2000;
constexpr Duration kDistantRoundTrip = 100ms;
// A small job takes some tens of milliseconds, so only the median of many is steady.
constexpr int kSmallJobSamples = 21;
constexpr Duration kSmallJobGap = 130ms;
// Long enough to use up whatever burst the bridge allows a node.
constexpr Duration kFloodLead = 2s;
constexpr double kFloodShareMin = 0.8;

bool NeedsRealNode(const Trial& trial) {
  return trial.kind == kAgentMemory || trial.kind == kPull || trial.kind == kIdle;
}

bool Enrolls(const Trial& trial) { return trial.kind == kEnroll || trial.kind == kToken; }

bool ChangesImages(const Trial& trial) { return trial.kind == kPlan || trial.kind >= kWideSpec; }

// The later trials count nodes, and compare no times.
bool NeedsUsualImages(const Trial& trial) { return trial.kind <= kViews; }

void ResetPeakMemory(pid_t pid) {
  const Descriptor file(open(fmt::format("/proc/{}/clear_refs", pid).c_str(), O_WRONLY | O_CLOEXEC));
  if (write(file.Get(), "5", 1) != 1) log::Warning("the bridge's peak memory counts from its start");
}

void AddReading(const Reading& reading, double value, Measurements& measurements) {
  log::Info("{} = {:.6g}", reading.Name(), value);
  measurements.readings[reading].push_back(value);
}

void AddFailure(const Trial& trial, const std::exception& error, Measurements& measurements) {
  log::Error("the trial {} failed: {}", trial.Name(), error.what());
  measurements.failures[trial] = error.what();
}

// Each runs once.
void RunOnRealSite(const std::vector<Trial>& trials, Measurements& measurements) {
  const std::map<Trial::Kind, void (RealSite::*)()> cases{{kSite, &RealSite::MeasureColdPull},
                                                          {kDelta, &RealSite::MeasureDelta},
                                                          {kLimit, &RealSite::MeasureLimit},
                                                          {kPatchMemory, &RealSite::MeasurePatchMemory},
                                                          {kRealUpdates, &RealSite::MeasureRealUpdates}};
  Trial current;
  RealSite site([&](std::string quantity, double value) {
    AddReading({current, std::move(quantity)}, value, measurements);
  });
  for (const Trial& trial : trials) {
    current = trial;
    try {
      (site.*cases.at(trial.kind))();
    } catch (const std::exception& error) {
      AddFailure(trial, error, measurements);
    }
  }
}

class Bench {
 public:
  Bench(bool real_node, int64_t runs, Measurements& measurements)
      : rig_({.only = real_node ? "bridge,nodes,registry" : "bridge"}),
        runs_(runs),
        measurements_(measurements) {
    if (real_node) node_.emplace(rig_);
  }

  void Run(const Trial& trial) {
    trial_ = trial;
    try {
      Prepare();
      Measure();
      rig_.Api().DeleteJobs();
    } catch (const std::exception& error) {
      AddFailure(trial, error, measurements_);
      Recover();
    }
  }

 private:
  void Prepare() {
    const int64_t nodes = Enrolls(trial_) ? 0 : trial_.nodes;
    if (nodes > rig_.Nodes()) log::Info("enrolling and connecting {} nodes", nodes);
    rig_.GrowFleetTo(nodes);
    const std::string sharing = rig_.DescribeSharing();
    if (!sharing.empty()) measurements_.caveats[trial_] = sharing;
    log::Info("measuring {} with {} simulated nodes{}", kKinds.Of(trial_.kind), nodes,
              sharing.empty() ? "" : "; " + sharing);
    if (trial_.kind == kBaseline || trial_.kind == kFloor || trial_.kind == kRestart)
      return rig_.StopBridge();
    StartBridge();
    if (NeedsUsualImages(trial_) && (has_other_images_ || nodes > warm_nodes_)) WarmUp();
    has_other_images_ |= ChangesImages(trial_);
  }

  // Gives every node the usual job's images, or the first timed job would be followed by a write of each
  // EdgeNode.
  void WarmUp() {
    has_other_images_ = false;
    warm_nodes_ = rig_.Nodes();
    if (warm_nodes_ == 0) return;
    rig_.Time(rig_.NewJob());
    rig_.AwaitNodesStored();
  }

  void StartBridge() {
    rig_.StartBridge();
    if (rig_.Nodes() == 0) return;
    rig_.AwaitFleetHeard();
    // It ends only once the bridge has also handled what it heard.
    rig_.Time(rig_.NewJobOn({SimulatedName(rig_.Nodes())}));
  }

  // The next trial gets a new bridge, and none of this one's jobs.
  void Recover() {
    try {
      rig_.StopBridge();
      for (const char* part : {"etcd", "apiserver", "broker"}) rig_.Stack().Start(part);
      rig_.Api().DeleteJobs();
    } catch (const std::exception& error) {
      log::Error("cannot clean up after it: {}", error.what());
    }
  }

  void Measure() {
    switch (trial_.kind) {
      case kAgentMemory: return MeasureAgentMemory();
      case kPull: return MeasurePull();
      case kJob: return Repeat(runs_, [this] { MeasureJob(trial_.nodes); });
      case kSerialJob: return Repeat(runs_, [this] { MeasureJob(1); });
      case kBaseline:
        return Repeat(trial_.nodes > kRepeatedBaselineNodesMax ? 1 : runs_,
                      [this] { Record("seconds", TimeBaseline(rig_)); });
      case kFloor: return Repeat(runs_, [this] { MeasureFloor(); });
      case kRestart: return MeasureRestart();
      case kIdle: return MeasureIdle();
      case kManyJobs: return MeasureManyJobs();
      case kStartUp: return MeasureStartUp();
      case kSideBySide: return Repeat(runs_, [this] { MeasureSideBySide(); });
      case kPlan: return Repeat(runs_, [this] { MeasurePlan(); });
      case kFlood: return MeasureFlood();
      case kDistance: return MeasureDistance();
      case kWideSpec: return Repeat(1, [this] { MeasureWideSpec(); });
      case kDashboard: return Repeat(1, [this] { MeasureDashboard(); });
      case kViews: return Repeat(1, [this] { MeasureViews(); });
      case kRollout: return Repeat(1, [this] { MeasureRollout(); });
      case kEnroll: return Repeat(1, [this] { Record("seconds", TimeEnroll(rig_, trial_.nodes)); });
      case kToken: return Repeat(1, [this] { Record("seconds", TimeTokenEnrollment(rig_, trial_.nodes)); });
      case kFailures: return Repeat(1, [this] { RecordEnd(FailEverywhere(rig_), "Failure"); });
      case kKills: return Repeat(1, [this] { RecordEnd(SurviveKills(rig_), "Successful"); });
      default: throw std::logic_error("it needs real nodes");
    }
  }

  void Record(std::string quantity, double value) {
    AddReading({trial_, std::move(quantity)}, value, measurements_);
  }

  void RecordProcessorUse(const std::string& prefix, const std::map<std::string, double>& used_before) {
    for (const auto& [part, used] : rig_.ProcessorSeconds())
      Record(prefix + part + "_cpu_seconds", used - used_before.at(part));
  }

  void Repeat(int64_t runs, const std::function<void()>& run) {
    for (int64_t done = 0; done < runs; ++done) {
      rig_.Settle();
      run();
    }
  }

  void MeasureJob(int64_t concurrency) {
    JobPlan job = rig_.NewJob();
    job.concurrency = concurrency;
    const pid_t bridge = rig_.Stack().Pid("bridge");
    const std::vector<std::string> resources{Jobs().plural, "nodesets"};
    const int64_t writes_before = rig_.ApiWrites(resources);
    ResetPeakMemory(bridge);
    const auto used_before = rig_.ProcessorSeconds();

    Record("seconds", rig_.Time(job));

    RecordProcessorUse("", used_before);
    rig_.Settle();
    Record("bridge_peak_mib", MemoryMib(bridge, "VmHWM"));
    // One of them is our own creation of the job.
    Record("writes", static_cast<double>(rig_.ApiWrites(resources) - writes_before - 1));
    final_status_ = rig_.Api().Seen(job.name).object["status"];
  }

  void MeasurePlan() {
    const JobPlan bare = JobForNewImages(rig_);
    Record("job_seconds", rig_.Time(bare));
    rig_.AwaitNodesStored();
    ResetPeakMemory(rig_.Stack().Pid("bridge"));
    Record("seconds", TimePlanRevision(rig_, bare));
    rig_.AwaitNodesStored();
    Record("bridge_peak_mib", MemoryMib(rig_.Stack().Pid("bridge"), "VmHWM"));
    rig_.Api().DeleteJobs();
  }

  void MeasureFloor() {
    if (final_status_["summary"]["total"].Integer() != trial_.nodes) {
      throw std::runtime_error("the floor needs the status of a job that succeeded on this fleet");
    }
    Record("seconds", TimeFloor(rig_, final_status_));
  }

  void MeasureRestart() {
    rig_.Settle();
    const int64_t writes_before = rig_.ApiWrites({EdgeNodes().plural});
    const double began = Seconds();
    StartBridge();
    Record("seconds", Seconds() - began);
    rig_.Settle();
    Record("writes", static_cast<double>(rig_.ApiWrites({EdgeNodes().plural}) - writes_before));
    Record("bridge_peak_mib", MemoryMib(rig_.Stack().Pid("bridge"), "VmHWM"));
  }

  void SampleSmallJobs(const std::string& quantity) {
    for (int sample = 0; sample < kSmallJobSamples; ++sample) {
      Record(quantity, rig_.Time(SmallJob(rig_)));
      rig_.Api().Pause(kSmallJobGap);
    }
  }

  void MeasureFlood() {
    const NodeIdentity flooder = EnrollFlooder(rig_);
    Repeat(1, [&] { SampleSmallJobs("calm_seconds"); });
    Repeat(1, [&] { MeasureSteadyFlood(flooder); });
    Repeat(runs_, [&] {
      const Flood burst(rig_, flooder, kBurst);
      rig_.Api().Await("half of the burst", [&] { return burst.Results() >= kBurst.results / 2; });
      Record("burst_seconds", rig_.Time(SmallJob(rig_)));
      rig_.Api().Await("the whole burst", [&] { return burst.Results() == kBurst.results; });
    });
    rig_.Api().Send(kube::Delete(EdgeNodes(), flooder.name));
    RetireBridge();
  }

  void MeasureSteadyFlood(const NodeIdentity& flooder) {
    const Flood flood(rig_, flooder, kSteadyFlood);
    rig_.Api().Pause(kFloodLead);
    const double mib_before = flood.Mib();
    const double began = Seconds();
    SampleSmallJobs("seconds");
    const double rate = (flood.Mib() - mib_before) / (Seconds() - began);
    Record("mib_per_second", rate);
    if (rate < kFloodShareMin * kSteadyFlood.bytes_per_second / (1 << 20)) {
      throw std::runtime_error(fmt::format("only {:.1f} MiB a second of the flood reached the broker", rate));
    }
  }

  void MeasureDistance() {
    DistantBroker broker(rig_);
    Repeat(runs_, [&] {
      for (const Duration round_trip : {Duration(0), kDistantRoundTrip}) {
        broker.Connect(round_trip);
        Record(round_trip > 0ms ? "seconds" : "near_seconds", rig_.Time(rig_.NewJob()));
        broker.AwaitQuiet();
        rig_.Settle();
      }
    });
  }

  void MeasureWideSpec() {
    const pid_t bridge = rig_.Stack().Pid("bridge");
    ResetPeakMemory(bridge);
    Record("seconds", TimeWideSpec(rig_));
    rig_.Settle();
    Record("bridge_peak_mib", MemoryMib(bridge, "VmHWM"));
    RetireBridge();
  }

  // Or the memory that it has kept from a hard case would count towards the next peak.
  void RetireBridge() {
    rig_.Api().DeleteJobs();
    rig_.Settle();
    rig_.StopBridge();
  }

  void MeasureDashboard() {
    for (const auto& [quantity, value] : TimeDashboard(rig_, StartLongJob(rig_))) Record(quantity, value);
    rig_.Api().DeleteJobs();
  }

  void MeasureViews() {
    const JobPlan job = StartLongJob(rig_);
    Record("watch_seconds", TimeFirstFrame(rig_, job));
    Record("status_seconds", TimeStatus(rig_, job));
    rig_.Api().DeleteJobs();
    rig_.Settle();
    Record("nodes_seconds", TimeNodes(rig_));
  }

  void MeasureRollout() {
    const double began = Seconds();
    RecordEnd(RollOutAndRetry(rig_), "Successful");
    Record("seconds", Seconds() - began);
  }

  void MeasureAgentMemory() {
    node_->RunJobs(kAgentJobs);
    rig_.Api().Pause(kAgentRest);
    Record("rss_mib", MemoryMib(node_->Pid(), "VmRSS"));
    Record("anon_mib", MemoryMib(node_->Pid(), "RssAnon"));
  }

  void MeasurePull() {
    const std::string image = rig_.Stack().PushImage("large:v1", kLargeImageBytes);
    // Untimed, so that neither side pays for a cold registry.
    node_->TimeDirectPull(image);
    // A pull's time varies by half, and can depend on the pull before it. So each side follows each.
    Repeat(runs_ * kPullRoundsPerRun, [&] {
      Record("direct_seconds", node_->TimeDirectPull(image));
      Record("job_seconds", node_->TimePullByJob(image));
      Record("job_seconds", node_->TimePullByJob(image));
      Record("direct_seconds", node_->TimeDirectPull(image));
    });
  }

  void MeasureIdle() {
    rig_.Settle();
    const int64_t writes_before = rig_.ApiWrites();
    const size_t bytes_before = node_->BytesOnTheWire();
    rig_.Api().Pause(1min);
    Record("agent_bytes", static_cast<double>(node_->BytesOnTheWire() - bytes_before));
    Record("writes", static_cast<double>(rig_.ApiWrites() - writes_before));
  }

  void MeasureManyJobs() {
    const auto measure = [this](const std::string& prefix, int64_t jobs) {
      const int64_t writes_before = rig_.ApiWrites({Jobs().plural});
      const auto used_before = rig_.ProcessorSeconds();
      Record(prefix + "seconds", TimeManyJobs(rig_, jobs, trial_.nodes));
      RecordProcessorUse(prefix, used_before);
      Record(prefix + "writes", static_cast<double>(rig_.ApiWrites({Jobs().plural}) - writes_before - jobs));
    };
    Repeat(runs_, [&] { measure("tenth_", kJobsAtOnce / 10); });
    Repeat(1, [&] { measure("", kJobsAtOnce); });
  }

  void MeasureStartUp() {
    Repeat(runs_, [this] { Record("tenth_seconds", TimeStartUp(rig_, kFinishedJobs / 10)); });
    Repeat(runs_, [this] { Record("seconds", TimeStartUp(rig_, kFinishedJobs)); });
  }

  void MeasureSideBySide() {
    const SideBySide times = TimeSideBySide(rig_);
    Record("small_seconds", times.small_seconds);
    Record("large_seconds", times.large_seconds);
  }

  void RecordEnd(const Json& job, std::string_view phase_due) {
    Record("nodes_amiss", static_cast<double>(trial_.nodes - CountNodes(job["status"], phase_due)));
    Record("object_kib", static_cast<double>(job.Dump().size()) / 1024);
  }

  Rig rig_;
  const int64_t runs_;
  Measurements& measurements_;
  std::optional<RealNode> node_;
  Trial trial_;
  int64_t warm_nodes_ = 0;
  bool has_other_images_ = false;  // The last trial may have left them.
  Json final_status_;              // Of the latest timed job.
};

}  // namespace

std::string Reading::Name() const {
  const std::string name = fmt::format("{}_{}", kKinds.Of(trial.kind), quantity);
  return trial.nodes == 0 ? name : fmt::format("{}_{}", name, trial.nodes);
}

std::string Trial::Name() const { return fmt::format("{}_{}", kKinds.Of(kind), nodes); }

Measurements RunTrials(const std::set<Trial>& trials, int64_t runs) {
  // Thousands of nodes that never connect would add to the bridge's memory and start-up in the other trials.
  std::vector<std::vector<Trial>> by_stack(2);
  for (const Trial& trial : trials)
    (Enrolls(trial) ? by_stack.emplace_back() : by_stack[trial.kind >= kSite ? 1 : 0]).push_back(trial);

  Measurements measurements;
  for (const std::vector<Trial>& together : by_stack) {
    if (together.empty()) continue;
    try {
      if (together.front().kind >= kSite) {
        RunOnRealSite(together, measurements);
        continue;
      }
      Bench bench(std::ranges::any_of(together, NeedsRealNode), runs, measurements);
      for (const Trial& trial : together) bench.Run(trial);
    } catch (const std::exception& error) {
      log::Error("cannot start a stack: {}", error.what());
      for (const Trial& trial : together) measurements.failures[trial] = "its stack did not start";
    }
  }
  return measurements;
}

}  // namespace edgejobs::bench
