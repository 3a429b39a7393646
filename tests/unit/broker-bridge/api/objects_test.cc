#include "broker-bridge/api/job.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "broker-bridge/api/spec.h"
#include "broker-bridge/api/status_json.h"
#include "common/base/yaml.h"

namespace edgejobs::api {
namespace {

using api::NodePhase;
using api::ReasonCode;
using protocol::Kind;
using ::testing::HasSubstr;

api::JobSpec Upgrade(const std::string& fields) {
  return ReadSpec(Kind::kNodeUpgrade, ParseYaml("{nodeNames: [a], " + fields + "}").value());
}

TEST(ReadSpec, NamesABadRolloutValue) {
  const std::pair<const char*, const char*> rows[] = {
      {"stages: [{nodes: 1}, {nodes: 0}]", R"(stages[1]: nodes is "0")"},
      {"stages: [{nodes: 150%}]", R"("150%")"},
      {"stages: [{soakSeconds: 5}]", "give nodes, labelSelector or both"},
      {"stages: [{nodes: 1, soakSeconds: -5}]", "soakSeconds is -5"},
      {"stages: [{labelSelector: {matchExpressions: [{key: a, operator: Is}]}}]", R"(operator "Is")"},
      {"onFailure: Halt", R"(onFailure is "Halt")"},
      {"retry: -1", "retry is -1"},
      {"resume: -2", "resume is -2"},
      {"offlineWaitSeconds: -3", "offlineWaitSeconds is -3"},
      {"window: {days: [Funday]}", R"("Funday")"},
      {"window: {startTime: '25:00'}", R"(startTime is "25:00")"},
      {"window: {endTime: 2pm}", R"(endTime is "2pm")"},
      {"window: {timeZone: Mars/Olympus}", R"("Mars/Olympus")"},
      {"window: {timeZone: ../../../etc/localtime}", "not in the time zone database"},
      {"window: {timeZone: Europe}", "not in the time zone database"},
      {"perGroup: {concurrency: 1}", "perGroup.labelKey is missing"},
      {"perGroup: {labelKey: site, concurrency: 0}", "perGroup.concurrency is 0"},
  };
  for (const auto& [rollout, problem] : rows) {
    EXPECT_THAT(Upgrade(fmt::format("rollout: {{{}}}", rollout)).policy.problem, HasSubstr(problem));
  }
  EXPECT_THAT(Upgrade("ttlSecondsAfterFinished: -1").policy.problem,
              HasSubstr("ttlSecondsAfterFinished is -1"));
}

TEST(ReadSpec, NamesWhatAnUpgradeLacks) {
  const std::pair<const char*, const char*> rows[] = {
      {"image: r.example/a", "version is missing"},
      {"version: latest", R"("latest")"},
      {"version: v1", R"("v1")"},
      {"version: v1.21.0+x", R"("v1.21.0+x")"},
      {"version: v1.0.0, image: 'r.example/a;b'", R"(image is "r.example/a;b")"},
      {"version: v1.0.0, target: /bin/sh", R"(target is "/bin/sh")"},
      {"version: v1.0.0, imageDigestGatter: {arm: 'sha256:12'}", "imageDigestGatter.arm"},
      {"version: v1.0.0, imageDigestGatter: {}", "gives no digest"},
      {"version: v1.0.0, imageSecrets: default/pull", "image is missing"},
  };
  for (const auto& [fields, problem] : rows) {
    const auto run_spec = Upgrade(fields).run_spec;
    ASSERT_FALSE(run_spec) << fields;
    EXPECT_THAT(run_spec.error().message, HasSubstr(problem));
  }
}

TEST(ReadSpec, TheVersionReplacesAnImagesTagOrDigest) {
  for (const std::string& suffix : {std::string(), std::string(":v1"), "@sha256:" + std::string(64, 'a')}) {
    const auto run_spec = Upgrade("version: v2.0.0-rc.1, image: 'r.example:5000/a/b" + suffix + "'").run_spec;
    EXPECT_THAT(ImagesNamedBy(run_spec.value().work.task),
                testing::ElementsAre("r.example:5000/a/b:v2.0.0-rc.1"));
  }
}

TEST(ReadJob, AConfirmationForAnotherJobCountsForNothing) {
  const auto confirmed = [](const std::string& uid) {
    const Json job =
        ParseYaml("{metadata: {uid: u1}, spec: {confirmation: {all: true, uid: " + uid + "}}}").value();
    return ReadJob(Kind::kNodeUpgrade, job).spec.policy.confirmation.all;
  };
  EXPECT_TRUE(confirmed("u1"));
  EXPECT_FALSE(confirmed("u0"));
}

TEST(ReadJob, ARetryAdoptsKubeEdgesJobWithOnlyItsTrueSuccesses) {
  Json job = ParseYaml(R"(
status:
  phase: Completed
  nodeStatus:
  - {nodeName: good, phase: Successful}
  - {nodeName: rolled-back, phase: Successful, actionFlow: [{action: Upgrade, status: "False"}]}
  - {nodeName: stranded, phase: InProgress}
  - {nodeName: old, state: Successful}
  status:
  - nodeStatus: {nodeName: older, state: Successful}
  - nodeStatus: {nodeName: bad, state: Failed}
)")
                 .value();
  EXPECT_TRUE(ReadJob(Kind::kNodeUpgrade, job).begun_by_kubeedge);

  job.Set("spec", ParseYaml("rollout: {retry: 1}").value());
  const api::JobSnapshot adopted = ReadJob(Kind::kNodeUpgrade, job);
  EXPECT_FALSE(adopted.begun_by_kubeedge);
  const auto named = [](const char* name) { return testing::Field(&api::NodeStatus::name, name); };
  EXPECT_THAT(adopted.status.value().nodes,
              testing::ElementsAre(named("good"), named("old"), named("older")));
}

TEST(Status, HasNoFieldOfAnotherKindWhateverANodeReports) {
  const api::JobStatus status{.nodes = {{.name = "a", .progress = {{}, {{"image"}}, "v2", "v1"}}}};
  EXPECT_THAT(WriteStatus(status, {1, 100'000, Kind::kImagePrePull}), Not(HasSubstr("Version")));
  EXPECT_THAT(WriteStatus(status, {1, 100'000, Kind::kNodeUpgrade}), Not(HasSubstr("imageStatus")));
}

TEST(Status, ComesBackWholeWhetherListedOrGrouped) {
  const protocol::HoldPoint hold{protocol::Action::kBackUp, 2};
  const api::JobStatus status{
      .reason = "waiting",
      .run = 2,
      .observed_generation = 5,
      .write_id = "w-1",
      .start_time = WallTime(100s),
      .work = {{.version = "v2.0.0", .lockstep = true}, "default/pull", true, "c", "s"},
      .nodes = {{"held", NodePhase::kPending, ReasonCode::kConfirmation, 1, hold},
                {"released", NodePhase::kInProgress, ReasonCode::kNone, 1, hold, "attempt"},
                {"well", NodePhase::kSuccessful, ReasonCode::kNone, 1},
                {.name = "keyed", .phase = NodePhase::kSuccessful, .stage = 1, .key = "Ab+/"},
                {"sick", NodePhase::kSuccessful, ReasonCode::kUnhealthy, 1, std::nullopt, "", "exit 1"},
                {"silent", NodePhase::kUnknown, ReasonCode::kTimedOut, 0, std::nullopt, "other"},
                {"late", NodePhase::kSkipped, ReasonCode::kSuperseded}},
      .retry = 1,
      .stage = {1, WallTime(200s), true},
      .pause = api::Pause{"stage 1 has passed", 3, true},
      .forgiven_failures = 4,
      .waiting_until = WallTime(300s),
      .unapplied_edit = "not yet",
      .ended_nodes_bytes = 6,
      .lock_ticket = 7,
      .identity = "job/uid",
      .run_id = "id",
      .restored = true,
      .order = 8,
      .superseded = {{{"a", "b"}, {"0123456789", "abcdef0123"}}}};
  for (const size_t listed_nodes_max : {0, 1000}) {
    const Json written =
        Json::Parse(WriteStatus(status, {listed_nodes_max, 100'000, Kind::kNodeUpgrade})).value();
    EXPECT_EQ(written["nodeGroups"].Exists(), listed_nodes_max == 0);
    EXPECT_EQ(written["summary"]["progress"].String(), "2/7");
    EXPECT_EQ(written["summary"]["failed"].Integer(), 2);
    EXPECT_TRUE(ReadStatus(written) == status) << written.Dump();
  }
}

TEST(Status, ShedsItsKeysOnlyWhenNothingElseMakesItFit) {
  api::JobStatus status{.run = 1};
  for (int node = 0; node < 150; ++node)
    status.nodes.push_back({.name = std::to_string(node), .phase = NodePhase::kSuccessful, .key = "Ab+/"});
  const std::string whole = WriteStatus(status, {0, 100'000});
  EXPECT_THAT(WriteStatus(status, {0, whole.size()}), HasSubstr("Ab+/"));
  EXPECT_LT(WriteStatus(status, {0, whole.size() - 1}).size(), whole.size());
}

TEST(Status, ShowsNodesInProgressHoweverManyHaveFailed) {
  api::JobStatus status{.run = 1};
  for (int node = 0; node < 150; ++node)
    status.nodes.push_back({fmt::format("failed-{}", node), NodePhase::kFailure, ReasonCode::kActionFailed});
  for (int node = 0; node < 50; ++node)
    status.nodes.push_back({fmt::format("busy-{}", node), NodePhase::kInProgress});
  const Json written = Json::Parse(WriteStatus(status, {0, 100'000})).value();
  std::map<std::string, int> in_full;
  for (const JsonView entry : written["nodeStatus"].Items()) ++in_full[entry["phase"].String()];
  EXPECT_EQ(in_full, (std::map<std::string, int>{{"Failure", 80}, {"InProgress", 20}}));
}

}  // namespace
}  // namespace edgejobs::api
