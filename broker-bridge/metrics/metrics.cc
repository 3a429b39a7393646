#include "broker-bridge/metrics/metrics.h"

#include <unistd.h>

#include <ctime>

#include "common/base/files.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/base/version.h"

namespace edgejobs::metrics {
namespace {

using api::ReasonCode;
using protocol::AllKinds;
using protocol::KindInfo;

constexpr EnumNames<protocol::RejectReason, 7> kFlaws{
    {"oversized", "malformed", "bad_signature", "misaddressed", "unknown_sender", "stale", "over_budget"}};

double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

std::string Label(std::string_view name, std::string_view value, std::string_view others = {}) {
  // Of a text without control characters, JSON escapes just what Prometheus does.
  return fmt::format("{}{}{}={}", others, others.empty() ? "" : ",", name, Json(Printable(value)).Dump());
}

// Each sample belongs to the metric that was begun last.
class Exposition {
 public:
  Exposition& Gauge(std::string_view name, std::string_view help) { return Begin(name, "gauge", help); }
  Exposition& Counter(std::string_view name, std::string_view help) { return Begin(name, "counter", help); }
  Exposition& Buckets(std::string_view name, std::string_view help) { return Begin(name, "histogram", help); }

  void Add(double value, std::string_view labels = {}, std::string_view suffix = {}) {
    text_ += labels.empty() ? fmt::format("{}{} {}\n", name_, suffix, value)
                            : fmt::format("{}{}{{{}}} {}\n", name_, suffix, labels, value);
  }

  void Add(const Histogram& histogram, std::string_view labels = {}) {
    uint64_t count = 0;
    for (size_t index = 0; index < histogram.counts.size(); ++index) {
      const std::string bound =
          index < histogram.bounds.size() ? fmt::format("{}", Seconds(histogram.bounds.at(index))) : "+Inf";
      count += histogram.counts.at(index);
      Add(count, Label("le", bound, labels), "_bucket");
    }
    Add(Seconds(histogram.sum), labels, "_sum");
    Add(count, labels, "_count");
  }

  template <typename Enum, size_t kCount>
  void AddEach(const Per<Enum, kCount>& counts, std::string_view label, const EnumNames<Enum, kCount>& names,
               std::string_view others = {}) {
    for (size_t index = 0; index < kCount; ++index)
      Add(counts.values.at(index), Label(label, names.names.at(index), others));
  }

  std::string Take() { return std::move(text_); }

 private:
  Exposition& Begin(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
    return *this;
  }

  std::string text_;
  std::string_view name_;
};

void AddInventory(const core::NodeCounts& nodes, Exposition& out) {
  out.Gauge("edgejobs_nodes_offline_for", "Enrolled nodes that have been offline for at least this long.");
  for (size_t level = 0; level < nodes.offline_for.size(); ++level)
    out.Add(nodes.offline_for.at(level),
            Label("hours", std::to_string(core::NodeCounts::kOfflineTimes.at(level) / 1h)));
  out.Gauge("edgejobs_nodes_without_inventory", "Enrolled nodes that have reported no inventory.")
      .Add(nodes.without_inventory);
  out.Gauge("edgejobs_nodes_disk_above", "Nodes with a disk that is fuller than this.");
  for (size_t level = 0; level < nodes.disk_above.size(); ++level)
    out.Add(nodes.disk_above.at(level),
            Label("percent", std::to_string(core::NodeCounts::kDiskPercents.at(level))));
  out.Gauge("edgejobs_target_nodes",
            "Nodes by the version of a target. Rare targets and versions count as (other).");
  for (const auto& [name, target] : nodes.targets) {
    for (const auto& [version, count] : target.by_version)
      out.Add(count, Label("version", version, Label("target", name)));
  }
  out.Gauge("edgejobs_target_unhealthy_nodes", "Online nodes on which a target fails its health check.");
  for (const auto& [name, target] : nodes.targets) out.Add(target.unhealthy, Label("target", name));
}

void AddPlans(const PlanCounts& plans, Exposition& out) {
  out.Gauge("edgejobs_plans", "NodePlans in the cluster.").AddEach(plans.by_phase, "phase", api::kPlanPhases);
  out.Gauge("edgejobs_plan_phase", "Always 1; the label gives the phase of each of the first 50 plans.");
  for (const PlanCounts::Plan& plan : plans.first)
    out.Add(1, Label("phase", api::kPlanPhases.Of(plan.phase), Label("plan", plan.name)));
  out.Gauge("edgejobs_plan_nodes", "The nodes of each of the first 50 plans.");
  for (const PlanCounts::Plan& plan : plans.first) {
    for (size_t state = 0; state < plan.nodes.by_state.size(); ++state)
      out.Add(plan.nodes.by_state.at(state),
              Label("state", api::kPlanNodeStates.names.at(state), Label("plan", plan.name)));
  }
}

void AddTerm(const Term& term, Exposition& out) {
  out.Gauge("edgejobs_broker_up", "Whether the leader is connected to the broker.").Add(term.broker_up);
  out.Gauge("edgejobs_certificate_expiry_timestamp_seconds",
            "When a certificate expires. For nodes, the earliest expiry.");
  const auto add_expiry = [&](std::string_view certificate, std::optional<WallTime> expiry) {
    if (expiry) out.Add(Seconds(expiry->time_since_epoch()), Label("certificate", certificate));
  };
  add_expiry("authority", term.authority_expiry);
  add_expiry("bridge", term.bridge_expiry);
  if (!term.objects) return;

  const ObjectCounts& objects = *term.objects;
  add_expiry("node", objects.nodes.soonest_certificate_expiry);
  out.Gauge("edgejobs_nodes_enrolled", "EdgeNodes with a valid key.").Add(objects.nodes.enrolled);
  out.Gauge("edgejobs_nodes_online", "Enrolled nodes whose status says online.").Add(objects.nodes.online);
  out.Gauge("edgejobs_jobs", "Jobs in the cluster.");
  for (const KindInfo& info : AllKinds())
    out.AddEach(objects.jobs[info.kind], "state", kJobStates, Label("kind", info.name));
  AddInventory(objects.nodes, out);
  AddPlans(objects.plans, out);
}

void AddJobs(const PerKind<JobCounters>& jobs, Exposition& out) {
  out.Counter("edgejobs_jobs_finished_total", "Runs of jobs that completed or failed.");
  for (const KindInfo& info : AllKinds()) {
    const std::string kind = Label("kind", info.name);
    out.Add(jobs[info.kind].completed, Label("state", kJobStates.Of(JobState::kCompleted), kind));
    out.Add(jobs[info.kind].failed, Label("state", kJobStates.Of(JobState::kFailure), kind));
  }
  out.Counter("edgejobs_node_outcomes_total", "Nodes that ended their part in a run, by reason code.");
  for (const KindInfo& info : AllKinds()) {
    const std::string kind = Label("kind", info.name);
    const Outcomes& outcomes = jobs[info.kind].outcomes;
    out.Add(outcomes[ReasonCode::kNone], Label("reason", "Succeeded", kind));
    // The causes before this one say why a node waits.
    for (auto index = static_cast<size_t>(ReasonCode::kNotFound); index < api::kReasonCodeCount; ++index)
      out.Add(outcomes.values.at(index), Label("reason", NameOf(static_cast<ReasonCode>(index)), kind));
  }
  out.Buckets("edgejobs_job_duration_seconds", "Time from a run's start to its end.");
  for (const KindInfo& info : AllKinds()) out.Add(jobs[info.kind].duration, Label("kind", info.name));
}

void AddTransfers(const PerKind<JobCounters>& jobs, Exposition& out) {
  protocol::Traffic sum;
  for (const KindInfo& info : AllKinds()) sum += jobs[info.kind].traffic;
  out.Counter("edgejobs_transfer_bytes_total",
              "Bytes that agents downloaded themselves, counted when a node ends.")
      .Add(sum.registry_bytes, Label("source", "registry"));
  out.Add(sum.peer_bytes, Label("source", "peers"));
  out.Counter("edgejobs_transfer_saved_bytes_total", "Bytes that peers and patches spared the registry.")
      .Add(sum.saved_bytes);
}

void AddTraffic(const Counters& counters, Exposition& out) {
  out.Counter("edgejobs_messages_received_total", "Messages on the nodes' topics, rejected ones included.")
      .Add(counters.messages_received);
  out.Counter("edgejobs_messages_sent_total", "Signed messages queued for the broker.")
      .Add(counters.messages_sent);
  out.Counter("edgejobs_messages_rejected_total", "Messages that were not acted on.")
      .AddEach(counters.messages_rejected, "flaw", kFlaws);
  out.Counter("edgejobs_status_writes_total", "Writes of a job's status.")
      .AddEach(counters.status_writes, "result", kWriteResults);
  out.Counter("edgejobs_status_write_bytes_total", "Bytes sent in writes of a job's status.")
      .Add(counters.status_write_bytes);
  out.Buckets("edgejobs_status_write_duration_seconds", "Time that a write of a job's status took.")
      .Add(counters.status_write_duration);
  out.Counter("edgejobs_events_total", "Kubernetes Events.")
      .AddEach(counters.events, "result", kEventResults);
}

std::optional<int64_t> ResidentPages() {
  const auto sizes = ReadFile("/proc/self/statm");
  if (!sizes) return std::nullopt;
  const std::vector<std::string_view> fields = Split(*sizes, ' ');
  return fields.size() > 1 ? ParseInteger(fields[1]) : std::nullopt;
}

void AddProcess(WallTime started, Exposition& out) {
  out.Gauge("process_start_time_seconds", "When the process started.")
      .Add(Seconds(started.time_since_epoch()));
  out.Counter("process_cpu_seconds_total", "Processor time used.")
      .Add(static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  if (const auto pages = ResidentPages())
    out.Gauge("process_resident_memory_bytes", "Memory in use.").Add(*pages * sysconf(_SC_PAGESIZE));
}

}  // namespace

std::string WriteMetrics(const MetricsSnapshot& snapshot, WallTime started) {
  const std::optional<Term>& term = snapshot.term;
  Exposition out;
  out.Gauge("edgejobs_build_info", "Always 1; the label gives the bridge's version.")
      .Add(1, Label("version", Version()));
  out.Gauge("edgejobs_leader", "Whether this bridge holds the Lease.").Add(term.has_value());
  out.Gauge("edgejobs_api_server_up", "Whether this bridge gets all that it needs from the API server.")
      .Add(snapshot.reaches_lease && (!term || term->watches_current));
  if (term) AddTerm(*term, out);
  AddJobs(snapshot.counters.jobs, out);
  AddTransfers(snapshot.counters.jobs, out);
  AddTraffic(snapshot.counters, out);
  AddProcess(started, out);
  return out.Take();
}

}  // namespace edgejobs::metrics
