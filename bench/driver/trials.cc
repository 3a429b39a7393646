#include "bench/driver/trials.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "bench/driver/baselines.h"
#include "bench/driver/cases.h"
#include "bench/driver/real_node.h"
#include "common/base/enum_names.h"
#include "common/base/log.h"

namespace edgejobs::bench {
namespace {

using enum Trial::Kind;

constexpr EnumNames<Trial::Kind, 12> kKinds{{"agent", "pull", "job", "serial_job", "baseline", "floor",
                                             "idle", "many_jobs", "start_up", "side_by_side", "failures",
                                             "kills"}};

constexpr int64_t kRepeatedBaselineNodesMax = 100;
constexpr int kAgentJobs = 100;
constexpr Duration kAgentRest = 3s;
constexpr size_t kLargeImageBytes = 200'000'000;
constexpr int64_t kJobsAtOnce = 200;
constexpr int64_t kFinishedJobs = 2000;

bool NeedsRealNode(const Trial& trial) {
  return trial.kind == kAgentMemory || trial.kind == kPull || trial.kind == kIdle;
}

void ResetPeakMemory(pid_t pid) {
  const Descriptor file(open(fmt::format("/proc/{}/clear_refs", pid).c_str(), O_WRONLY | O_CLOEXEC));
  if (write(file.Get(), "5", 1) != 1) log::Warning("the bridge's peak memory counts from its start");
}

class Bench {
 public:
  Bench(bool real_node, int64_t runs)
      : rig_({.only = real_node ? "bridge,nodes,registry" : "bridge"}), runs_(runs) {
    if (real_node) node_.emplace(rig_);
  }

  void Run(const Trial& trial) {
    trial_ = trial;
    if (trial.nodes > rig_.Nodes()) log::Info("enrolling and connecting {} nodes", trial.nodes);
    rig_.GrowFleetTo(trial.nodes);
    log::Info("measuring {} with {} simulated nodes", kKinds.Of(trial.kind), trial.nodes);
    if (trial.kind == kBaseline || trial.kind == kFloor) {
      rig_.StopBridge();
    } else {
      rig_.StartBridge();
      // It ends only once the bridge has heard of the whole fleet.
      if (trial.nodes > 0) rig_.Time(rig_.NewJobOn({Rig::FirstNodes(trial.nodes).back()}));
    }
    Measure();
    rig_.Api().DeleteJobs();
  }

  Readings TakeReadings() { return std::move(readings_); }

 private:
  void Measure() {
    switch (trial_.kind) {
      case kAgentMemory: return MeasureAgentMemory();
      case kPull: return MeasurePull();
      case kJob: return Repeat(runs_, [this] { MeasureJob(trial_.nodes); });
      case kSerialJob: return Repeat(runs_, [this] { MeasureJob(1); });
      case kBaseline:
        return Repeat(trial_.nodes > kRepeatedBaselineNodesMax ? 1 : runs_,
                      [this] { Record("seconds", TimeBaseline(rig_)); });
      case kFloor: return Repeat(runs_, [this] { Record("seconds", TimeFloor(rig_, final_status_)); });
      case kIdle: return MeasureIdle();
      case kManyJobs: return MeasureManyJobs();
      case kStartUp: return MeasureStartUp();
      case kSideBySide: return Repeat(runs_, [this] { MeasureSideBySide(); });
      case kFailures: return Repeat(1, [this] { RecordEnd(FailEverywhere(rig_), "Failure"); });
      case kKills: return Repeat(1, [this] { RecordEnd(SurviveKills(rig_), "Successful"); });
    }
  }

  void Record(std::string quantity, double value) {
    readings_[{trial_, std::move(quantity)}].push_back(value);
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
    const int64_t writes_before = rig_.ApiWrites(Jobs().plural);
    ResetPeakMemory(bridge);
    const auto used_before = rig_.ProcessorSeconds();

    Record("seconds", rig_.Time(job));

    for (const auto& [part, used] : rig_.ProcessorSeconds())
      Record(part + "_cpu_seconds", used - used_before.at(part));
    rig_.Settle();
    Record("bridge_peak_mib", MemoryMib(bridge, "VmHWM"));
    // One of them is our own creation of the job.
    Record("writes", static_cast<double>(rig_.ApiWrites(Jobs().plural) - writes_before - 1));
    final_status_ = rig_.Api().Seen(job.name).object["status"];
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
    Repeat(runs_, [&] {
      Record("direct_seconds", node_->TimeDirectPull(image));
      Record("job_seconds", node_->TimePullByJob(image));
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
    Repeat(runs_, [this] { Record("tenth_seconds", TimeManyJobs(rig_, kJobsAtOnce / 10, trial_.nodes)); });
    Repeat(1, [this] { Record("seconds", TimeManyJobs(rig_, kJobsAtOnce, trial_.nodes)); });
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
  std::optional<RealNode> node_;
  Trial trial_;
  Json final_status_;  // Of the latest timed job.
  Readings readings_;
};

}  // namespace

std::string Reading::Name() const {
  const std::string name = fmt::format("{}_{}", kKinds.Of(trial.kind), quantity);
  return trial.nodes == 0 ? name : fmt::format("{}_{}", name, trial.nodes);
}

Readings RunTrials(const std::set<Trial>& trials, int64_t runs) {
  Bench bench(std::ranges::any_of(trials, NeedsRealNode), runs);
  for (const Trial& trial : trials) bench.Run(trial);
  return bench.TakeReadings();
}

}  // namespace edgejobs::bench
