#include <gmock/gmock.h>

#include "bench/driver/cases.h"
#include "bench/driver/report.h"
#include "bench/fleet/device.h"
#include "bench/fleet/echo.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::bench {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

test::Outcome Bench(const test::Argv& arguments) {
  return test::Run(test::Concat({test::SourcePath("scripts/bench")}, arguments), "",
                   {{"EDGEJOBS_BIN", test::ProgramPath("")}});
}

TEST(Bench, MeasuresAJobItsBaselineItsFloorAndAPlan) {
  const test::TempDir folder;
  const std::string file = folder.Path("figures.json");
  const test::Outcome outcome =
      Bench({"--only=speedup_10,floor_ratio_10,writes_10,plan_ratio_10", "--runs=2", "--json", file});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("not KubeEdge"));
  EXPECT_EQ(test::MustRun({"jq", "-c", ".figures | map_values(. > 0)", file}),
            "{\"floor_ratio_10\":true,\"plan_ratio_10\":true,\"speedup_10\":true,\"writes_10\":true}\n");
}

TEST(Bench, NamesAnUnknownFigure) {
  const test::Outcome outcome = Bench({"--only", "speedup_1000"});
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.err, HasSubstr("no figure \"speedup_1000\""));
}

TEST(Bench, RunsOnlyWhatTheChosenFiguresNeed) {
  using enum Trial::Kind;
  const auto trials = [](const std::string& name) {
    return TrialsFor(test::Must(ChooseFigures({500}, {name})));
  };
  EXPECT_THAT(trials("growth_10000"), ElementsAre(Trial{1000, kJob}, Trial{10000, kJob}));
  EXPECT_THAT(trials("speedup_serial"), ElementsAre(Trial{100, kSerialJob}, Trial{100, kBaseline}));
  EXPECT_THAT(trials("agent_idle_bytes"), ElementsAre(Trial{0, kIdle}));
}

TEST(Bench, HasTheFiguresOfAHugeFleetOnlyAtThatSize) {
  const auto has_restart = [](int64_t nodes) {
    return TrialsFor(test::Must(ChooseFigures({nodes}, {}))).contains({nodes, Trial::Kind::kRestart});
  };
  EXPECT_FALSE(has_restart(20'000));
  EXPECT_TRUE(has_restart(100'000));
}

TEST(Bench, ReportsAFailedTrialAndSharedConnectionsBesideTheOtherFigures) {
  const auto figures = test::Must(ChooseFigures({}, {"seconds_10", "floor_ratio_10"}));
  const Trial job{10, Trial::Kind::kJob};
  const Measurements measurements{.readings = {{{job, "seconds"}, {2}}},
                                  .failures = {{{10, Trial::Kind::kFloor}, "no \"echo\""}},
                                  .caveats = {{job, "shared"}}};
  const std::string tables = FormatTables(figures, measurements);
  EXPECT_THAT(tables,
              testing::ContainsRegex("floor_ratio_10 [ -]+FAILED\nseconds_10 +2 [ -]+\\(shared\\)\n"));
  EXPECT_EQ(
      test::MustRun({"jq", "-c", "del(.readings)"}, FormatJson(figures, measurements)),
      R"({"figures":{"seconds_10":2},"caveats":{"seconds_10":"shared"},"failures":{"floor_10":"no \"echo\""}})"
      "\n");
}

TEST(Bench, CountsTheNodesOfAPackedStatusByItsStates) {
  const Json status = test::Must(Json::Parse(R"({
      "nodeStatus": [{"nodeName": "a", "phase": "Failure"}],
      "packedNodes": {"states": [{"phase": "Failure", "stage": 1, "count": 200}, {"phase": "Successful", "count": 7},
                                 {"phase": "Failure", "stage": 2, "count": 30}]}})"));
  EXPECT_EQ(CountNodes(status, "Failure"), 230);
}

TEST(Floor, AnswersATaskWithTwoResults) {
  const protocol::Task task{{{protocol::Kind::kImagePrePull, "floor", "uid"}, 1},
                            {.check_items = {"disk"}, .images = {"app:v1"}}};
  EXPECT_THAT(AnswersTo({"sim", task}), ElementsAre(HasSubstr("InProgress"), HasSubstr("Successful")));
}

// Releases every hold at once, and gives the final result.
protocol::TaskResult Upgrade(Device& device, const std::string& version) {
  const protocol::RunRef run{{protocol::Kind::kNodeUpgrade, "up", version}, 1};
  for (protocol::Body order = protocol::Task{run, {.version = version}};;) {
    const std::vector<protocol::Body> answers = device.Step(runner::Received{order}, {});
    auto result = std::get<protocol::TaskResult>(answers.at(answers.size() - 1));
    if (result.IsFinal()) return result;
    order = protocol::GoAhead{run, result.hold.value().nonce};
  }
}

TEST(SimulatedDevice, UpgradesRollsBackAndAnswersHealthChecks) {
  const Behaviour behaviour{.bad_version = "v2.0.0", .unhealthy_version = "v3.0.0"};
  Device device("sim", behaviour, 1);
  device.BeginConnection();
  std::ignore = device.Step(runner::Connected{}, {});
  const auto is_healthy = [&](const std::string& nonce) {
    return std::get<protocol::HealthReport>(
               device.Step(runner::Received{protocol::HealthCheck{nonce}}, {}).at(0))
        .healthy;
  };

  const protocol::TaskResult bad = Upgrade(device, "v2.0.0");
  EXPECT_EQ(bad.outcome, protocol::Outcome::kFailure);
  EXPECT_EQ(bad.progress.actions.back().action, protocol::Action::kRollBack);
  EXPECT_EQ(bad.progress.current_version, "v1.0.0");
  EXPECT_TRUE(is_healthy("first"));

  EXPECT_EQ(Upgrade(device, "v3.0.0").progress.current_version, "v3.0.0");
  EXPECT_FALSE(is_healthy("second"));
}

}  // namespace
}  // namespace edgejobs::bench
