// The bridge's probes, metrics, Events, JSON log and job selector, on one stack of one node.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/base/text.h"
#include "tests/support/free_port.h"
#include "tests/support/jobs.h"
#include "tests/support/mqtt_observer.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/proxy.h"

namespace edgejobs::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

TEST(StartUp, RefusesABadValueAndNamesItsFlag) {
  for (const char* flag :
       {"--job-selector=trial in (a", "--job-selector=a=b c", "--http-address=8080", "--log-format=xml"}) {
    const Outcome outcome = test::Run({ProgramPath("edgejobs-bridge"), flag});
    EXPECT_EQ(outcome.exit_code, 2) << flag;
    EXPECT_THAT(outcome.err,
                ::testing::StartsWith(fmt::format("edgejobs-bridge: {}: ", Words(flag, '=').front())));
  }
}

TEST(StartUp, AMistakeIsOneJsonObjectWhereverTheFormatIsAskedFor) {
  const TempDir files;
  const std::vector<std::pair<Argv, std::string>> cases = {
      {{"--colour", "--log-format", "json"}, "--colour"},
      {{"--job-selector=,", "--log-format=json"}, "--job-selector"},
      {{"--config", files.Write("late.yaml", "colour: blue\nlogFormat: json\n")}, "colour"},
      {{"--config", files.Path("absent.yaml"), "--log-format=json"}, "absent.yaml"},
      {{"--fleet-dir", files.Path("no-fleet"), "--log-format=json"}, "no-fleet"}};
  for (const auto& [arguments, culprit] : cases) {
    const Outcome outcome = test::Run(Concat({ProgramPath("edgejobs-bridge")}, arguments));
    const Result<Json> line = Json::Parse(outcome.err);
    ASSERT_TRUE(line) << outcome.err;
    EXPECT_NE(outcome.exit_code, 0);
    EXPECT_EQ((*line)["level"].String(), "error");
    EXPECT_THAT((*line)["msg"].String(), HasSubstr(culprit));
  }
}

const Stack& SharedStack() {
  static const Stack stack;
  return stack;
}

// A bridge as the kubelet and Prometheus see it.
class Probe {
 public:
  explicit Probe(std::string address) : address_(std::move(address)) {}

  // The body, then the status.
  std::string Get(std::string_view path) const { return Fetch(path, "%{http_code}"); }
  std::string Metrics() const { return Fetch("/metrics", ""); }

  std::optional<double> Value(const std::string& series) const {
    for (const std::string& line : Words(Metrics(), '\n')) {
      if (line.starts_with(series + " ")) return std::stod(line.substr(series.size()));
    }
    return std::nullopt;
  }

  void AwaitValue(const std::string& series, double value) const {
    ASSERT_TRUE(Eventually([&] { return Value(series) == value; })) << series << "\n" << Metrics();
  }

  void AwaitReadiness(std::string_view reply) const {
    ASSERT_TRUE(Eventually([&] { return Get("/readyz") == reply; })) << Get("/readyz");
  }

 private:
  std::string Fetch(std::string_view path, const char* suffix) const {
    return Run({"curl", "--silent", "--noproxy", "*", "--write-out", suffix,
                fmt::format("http://{}{}", address_, path)})
        .out;
  }

  std::string address_;
};

constexpr std::string_view kLeading = "ok: leading\n200";
constexpr std::string_view kStandingBy = "ok: standing by\n200";

std::string PrePulls(std::string_view metric, std::string_view label = "") {
  return fmt::format("{}{{kind=\"ImagePrePullJob\"{}{}}}", metric, label.empty() ? "" : ",", label);
}

class Monitoring : public ::testing::Test {
 protected:
  // This also puts the counters at zero.
  void Restart(std::string_view selector = "") {
    stack_.Stop("bridge");
    stack_.Configure("bridge", "jobSelector", selector);
    stack_.Start("bridge");
    probe_.AwaitReadiness(kLeading);
  }

  void TearDown() override {
    if (HasFailure()) fmt::print("{}", stack_.Log("bridge"));
    stack_.MustKubectl({"delete", kPrePullJobs, "--all", "--wait=false"});
  }

  PrePull Job(const std::string& name, std::string_view registry = "") const {
    const std::string image =
        fmt::format("{}/demo/app:v1", registry.empty() ? stack_.Env("REGISTRY") : registry);
    return PrePull(name, {image}).On({"edge-1"});
  }

  void RunTo(std::string_view phase, const PrePull& job) const {
    stack_.Apply(job.Manifest());
    AwaitPhase(stack_, job.Name(), phase);
  }

  // "TYPE REASON" of each, as `kubectl events` orders them.
  std::vector<std::string> EventsOf(const std::string& job) const {
    return Words(stack_.MustKubectl({"events", "--for", "imageprepulljob/" + job,
                                     R"(--output=jsonpath={range .items[*]}{.type} {.reason}{"\n"}{end})"}),
                 '\n');
  }

  void AwaitEvents(const std::string& job, const std::vector<std::string>& events) const {
    EXPECT_TRUE(Eventually([&] { return EventsOf(job) == events; })) << Join(EventsOf(job), ", ");
  }

  void Patch(const std::string& job, const std::string& patch, const Argv& flags = {}) const {
    stack_.MustKubectl(Concat({"patch", kPrePullJobs, job, "--type=merge", "--patch", patch}, flags));
  }

  void SetLeaseHolder(const std::string& holder) const {
    stack_.MustKubectl(
        {"patch", "lease", "edgejobs-bridge", "--namespace=edgejobs", "--type=merge", "--patch",
         fmt::format(R"({{"spec": {{"holderIdentity": "{}", "leaseDurationSeconds": 600}}}})", holder)});
  }

  Argv OtherBridge(const std::string& kubeconfig, const std::string& address) const {
    return {ProgramPath("edgejobs-bridge"),
            "--fleet-dir",
            stack_.Path("fleet"),
            "--kubeconfig",
            kubeconfig,
            "--http-address",
            address,
            "--log-format=json",
            "--log-level=debug"};
  }

  const Stack& stack_ = SharedStack();
  const Probe probe_{stack_.Env("BRIDGE_HTTP")};
};

TEST_F(Monitoring, JobsShowInTheMetricsAndAsEvents) {
  Restart();
  const std::string longest(253, 'n');
  RunTo("Completed", Job(longest));
  RunTo("Failure", Job("lost").On({"nobody"}));
  Publish(stack_, "edgejobs/v1/nodes/stranger/presence", "{}");

  AwaitEvents(longest, {"Normal Started", "Normal Completed"});
  AwaitEvents("lost", {"Normal Started", "Warning Failed"});
  EXPECT_THAT(stack_.MustKubectl({"describe", kPrePullJobs, longest}),
              HasSubstr("completed: 1/1 nodes succeeded"));
  for (const std::string& series :
       {PrePulls("edgejobs_jobs", R"(state="Completed")"), PrePulls("edgejobs_jobs", R"(state="Failure")"),
        PrePulls("edgejobs_jobs_finished_total", R"(state="Completed")"),
        PrePulls("edgejobs_jobs_finished_total", R"(state="Failure")"),
        PrePulls("edgejobs_node_outcomes_total", R"(reason="Succeeded")"),
        PrePulls("edgejobs_node_outcomes_total", R"(reason="NotFound")"),
        std::string(R"(edgejobs_messages_rejected_total{flaw="unknown_sender"})")}) {
    probe_.AwaitValue(series, 1);
  }
  probe_.AwaitValue(PrePulls("edgejobs_job_duration_seconds_count"), 2);
  probe_.AwaitValue(R"(edgejobs_events_total{result="stored"})", 4);
  for (const char* series :
       {"edgejobs_messages_sent_total", "edgejobs_messages_received_total",
        R"(edgejobs_status_writes_total{result="stored"})", "edgejobs_status_write_bytes_total",
        "edgejobs_status_write_duration_seconds_count", "process_resident_memory_bytes"}) {
    EXPECT_GT(probe_.Value(series), 0) << series;
  }
  const auto expiry = ParseTime(stack_.Get("edgenode", "edge-1")["status"]["certificateExpiry"].String());
  EXPECT_EQ(probe_.Value(R"(edgejobs_certificate_expiry_timestamp_seconds{certificate="node"})"),
            WholeSeconds(expiry.value().time_since_epoch()));

  const std::string metrics = probe_.Metrics();
  MustRun({"promtool", "check", "metrics"}, metrics);
  for (const char* name : {"nnn", "lost", "edge-1", "nobody", "stranger"})
    EXPECT_THAT(metrics, Not(HasSubstr(name)));
}

TEST_F(Monitoring, APauseAndADeletionShowToo) {
  Proxy registry(stack_.Env("REGISTRY"));
  registry.Stall();
  RunTo("InProgress", Job("slow", registry.Address()));
  Patch("slow", R"({"spec": {"rollout": {"paused": true}}})");
  probe_.AwaitValue(PrePulls("edgejobs_jobs", R"(state="Paused")"), 1);
  Patch("slow", R"({"spec": {"rollout": {"paused": false}}})");
  probe_.AwaitValue(PrePulls("edgejobs_jobs", R"(state="InProgress")"), 1);
  stack_.MustKubectl({"delete", kPrePullJobs, "slow"});
  AwaitEvents("slow", {"Normal Started", "Normal Paused", "Normal Resumed", "Normal Deleted"});
}

TEST_F(Monitoring, APlanAndTheInventoryShowInTheMetricsAndAsEvents) {
  Restart();
  stack_.Apply(
      "apiVersion: edgejobs.io/v1\nkind: NodePlan\nmetadata: {name: tills}\n"
      "spec: {nodeNames: [edge-1], target: demo, version: v1.0.0}\n");
  for (const char* series :
       {R"(edgejobs_plans{phase="Ready"})", R"(edgejobs_plan_phase{plan="tills",phase="Ready"})",
        R"(edgejobs_plan_nodes{plan="tills",state="Matching"})",
        R"(edgejobs_target_nodes{target="demo",version="v1.0.0"})"}) {
    probe_.AwaitValue(series, 1);
  }
  EXPECT_EQ(probe_.Value(R"(edgejobs_target_unhealthy_nodes{target="demo"})"), 0);
  const std::string metrics = probe_.Metrics();
  MustRun({"promtool", "check", "metrics"}, metrics);
  EXPECT_THAT(metrics, Not(HasSubstr("edge-1")));
  std::string events;
  EXPECT_TRUE(Eventually([&] {
    events = stack_.MustKubectl({"events", "--for", "nodeplan/tills"});
    return events.find("is Ready: 1 node matches") != std::string::npos;
  })) << events;
  EXPECT_THAT(events, HasSubstr("began revision 1"));

  stack_.MustKubectl({"delete", "nodeplan", "tills"});
  probe_.AwaitValue(R"(edgejobs_plans{phase="Ready"})", 0);
  EXPECT_THAT(probe_.Metrics(), Not(HasSubstr("tills")));
}

TEST_F(Monitoring, GaugesFollowTheLeaseAndARestartAndNothingIsCountedTwice) {
  Restart();
  const std::string completed = PrePulls("edgejobs_jobs", R"(state="Completed")");
  const std::string finished = PrePulls("edgejobs_jobs_finished_total", R"(state="Completed")");
  RunTo("Completed", Job("done"));
  probe_.AwaitValue(finished, 1);

  SetLeaseHolder("rival");
  probe_.AwaitReadiness(kStandingBy);
  EXPECT_EQ(probe_.Value("edgejobs_leader"), 0);
  EXPECT_EQ(probe_.Value("edgejobs_api_server_up"), 1);
  for (const std::string& series : Argv{completed, "edgejobs_broker_up", "edgejobs_nodes_online"})
    EXPECT_EQ(probe_.Value(series), std::nullopt) << series;
  MustRun({"promtool", "check", "metrics"}, probe_.Metrics());

  SetLeaseHolder("");
  probe_.AwaitReadiness(kLeading);
  EXPECT_EQ(probe_.Value(completed), 1);
  EXPECT_EQ(probe_.Value(finished), 1);

  Restart();
  for (const std::string& series :
       Argv{completed, "edgejobs_leader", "edgejobs_nodes_enrolled", "edgejobs_nodes_online"})
    EXPECT_EQ(probe_.Value(series), 1) << series;
  EXPECT_EQ(probe_.Value(finished), 0);
  stack_.MustKubectl({"delete", kPrePullJobs, "done"});
  probe_.AwaitValue(completed, 0);
  stack_.Stop("edge-1");
  probe_.AwaitValue("edgejobs_nodes_online", 0);
  stack_.Start("edge-1");
  probe_.AwaitValue("edgejobs_nodes_online", 1);
}

TEST_F(Monitoring, WithoutTheApiServerABridgeIsAliveButNotReady) {
  probe_.AwaitReadiness(kLeading);
  Proxy proxy(stack_.Env("APISERVER"));
  proxy.Refuse();
  std::string kubeconfig = Must(ReadFile(stack_.Path("bridge/kubeconfig")));
  const std::string& server = stack_.Env("APISERVER");
  kubeconfig.replace(kubeconfig.find(server), server.size(), "https://" + proxy.Address());
  const TempDir files;
  const std::string address = fmt::format("127.0.0.1:{}", FreePort());
  Process bridge(OtherBridge(files.Write("kubeconfig", kubeconfig), address));
  const Probe probe(address);

  probe.AwaitReadiness("not ready: waiting for the API server, to check the CRDs\n503");
  EXPECT_EQ(probe.Get("/healthz"), "ok\n200");
  proxy.Pass();
  probe.AwaitReadiness(kStandingBy);
  proxy.Refuse();
  proxy.Cut();
  probe.AwaitReadiness("not ready: cannot read or write the Lease at the API server\n503");
  EXPECT_EQ(probe.Get("/healthz"), "ok\n200");
  EXPECT_EQ(probe.Value("edgejobs_api_server_up"), 0);

  EXPECT_EQ(bridge.Stop(), 0);
  EXPECT_THAT(bridge.Output(), HasSubstr(R"("level":"warning")"));
  for (const std::string& line : Words(bridge.Output(), '\n')) EXPECT_TRUE(Json::Parse(line)) << line;
}

TEST_F(Monitoring, APortInUseEndsTheBridge) {
  probe_.AwaitReadiness(kLeading);
  const Outcome outcome = test::Run(OtherBridge(stack_.Path("bridge/kubeconfig"), stack_.Env("BRIDGE_HTTP")));
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.err, ::testing::ContainsRegex("--http-address: cannot listen on .*already in use"));
}

TEST_F(Monitoring, EventsThatAreRefusedHarmNothing) {
  Restart();
  const Argv question = {"auth", "can-i", "create", "events",
                         "--as=system:serviceaccount:edgejobs:edgejobs-bridge"};
  stack_.MustKubectl({"delete", "rolebinding", "edgejobs-bridge-events"});
  ASSERT_TRUE(Eventually([&] { return stack_.Kubectl(question).exit_code != 0; }));
  RunTo("Completed", Job("unsung"));
  probe_.AwaitValue(R"(edgejobs_events_total{result="failed"})", 2);
  EXPECT_EQ(probe_.Get("/readyz"), kLeading);
  EXPECT_THAT(stack_.Log("bridge"), HasSubstr("cannot write Events"));
  stack_.MustKubectl({"apply", "-f", SourcePath("schemas/rbac")});
  ASSERT_TRUE(Eventually([&] { return stack_.Kubectl(question).exit_code == 0; }));
}

class JobSelector : public Monitoring {
 protected:
  void Label(const std::string& job, const std::string& label) const {
    stack_.MustKubectl({"label", kPrePullJobs, job, label});
  }

  std::string VersionOf(const std::string& job) const {
    return stack_.Get(kPrePullJobs, job)["metadata"]["resourceVersion"].String();
  }

  // Once the bridge has ended a newer job and said so, it has had its chance to touch the older ones.
  void RunAJobThatGainsTheLabel(const std::string& name) const {
    stack_.Apply(Job(name).Manifest());
    Label(name, "trial=yes");
    AwaitPhase(stack_, name, "Completed");
    AwaitEvents(name, {"Normal Started", "Normal Completed"});
  }
};

TEST_F(JobSelector, OtherJobsAreNeverTouched) {
  Restart();
  RunTo("Completed", Job("expired"));
  AwaitEvents("expired", {"Normal Started", "Normal Completed"});
  stack_.Stop("bridge");
  Patch("expired", R"({"spec": {"ttlSecondsAfterFinished": 0}})");
  Patch("expired", R"({"status": {"observedGeneration": 2}})", {"--subresource=status"});
  for (const char* name : {"new", "begun", "leaving"}) stack_.Apply(Job(name).Manifest());
  Patch("begun", R"({"status": {"phase": "InProgress"}})", {"--subresource=status"});
  Patch("leaving", R"({"metadata": {"finalizers": ["kubeedge.io/imageprepulljob-controller"]}})");
  stack_.MustKubectl({"delete", kPrePullJobs, "leaving", "--wait=false"});
  StringMap versions;
  for (const char* name : {"expired", "new", "begun", "leaving"}) versions[name] = VersionOf(name);

  Restart("trial in (yes,true),!frozen");
  RunAJobThatGainsTheLabel("ours");
  for (const auto& [name, version] : versions) EXPECT_EQ(VersionOf(name), version) << name;
  EXPECT_THAT(EventsOf("begun"), IsEmpty());
  EXPECT_EQ(probe_.Value(PrePulls("edgejobs_jobs", R"(state="Pending")")), 0);

  // With the label, each of them gets what it was spared.
  for (const auto& [name, version] : versions) Label(name, "trial=true");
  AwaitPhase(stack_, "new", "Completed");
  AwaitEvents("begun", {"Normal BegunByKubeEdge"});
  EXPECT_TRUE(Eventually([&] { return VersionOf("expired").empty() && VersionOf("leaving").empty(); }));
}

TEST_F(JobSelector, AJobThatLosesTheLabelIsCancelledAndLeftAsItIsUntilItIsBack) {
  Restart("trial");
  Proxy registry(stack_.Env("REGISTRY"));
  registry.Stall();
  const MqttObserver observer(stack_);
  stack_.Apply(Job("fickle", registry.Address()).Manifest());
  Label("fickle", "trial=yes");
  ASSERT_TRUE(Eventually([&] { return registry.Requests() > 0; }));
  AwaitEvents("fickle", {"Normal Started"});

  Label("fickle", "trial-");
  const std::string version = VersionOf("fickle");
  // The node's answer to the cancellation is a stray result, so the close follows an uncached read.
  ASSERT_TRUE(Eventually([&] { return !observer.OfType("close", "fickle").empty(); }));
  EXPECT_THAT(observer.OfType("cancel", "fickle"), Not(IsEmpty()));
  RunAJobThatGainsTheLabel("later");
  EXPECT_EQ(VersionOf("fickle"), version);
  EXPECT_THAT(EventsOf("fickle"), ElementsAre("Normal Started"));
  EXPECT_THAT(stack_.Log("bridge"), HasSubstr("fickle no longer matches --job-selector"));

  registry.Pass();
  Label("fickle", "trial=yes");
  EXPECT_EQ(StateOf(NodeOf(AwaitPhase(stack_, "fickle", "Failure"), "edge-1")), "Failure/Cancelled");
  Patch("fickle", R"({"spec": {"rollout": {"retry": 1}}})");
  EXPECT_TRUE(Eventually([&] { return StatusOf(stack_, "fickle")["phase"].String() == "Completed"; }));
}

class BrokerOutage : public Monitoring {};

// Last, since the node takes its time to connect again.
TEST_F(BrokerOutage, LeavesTheBridgeAliveButNotReady) {
  probe_.AwaitReadiness(kLeading);
  stack_.Stop("broker");
  probe_.AwaitReadiness("not ready: not connected to the broker\n503");
  EXPECT_EQ(probe_.Get("/healthz"), "ok\n200");
  EXPECT_EQ(probe_.Value("edgejobs_broker_up"), 0);
  stack_.Start("broker");
  probe_.AwaitValue("edgejobs_broker_up", 1);
}

}  // namespace
}  // namespace edgejobs::test
