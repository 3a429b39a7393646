#include <gmock/gmock.h>

#include "common/protocol/messages.h"
#include "edgecore/runner/flow.h"
#include "tests/unit/edgecore/runner/runner_host.h"

namespace edgejobs::runner {
namespace {

using enum protocol::Action;
using testing::HasSubstr;

class RunnerTest : public testing::Test, public test::RunnerHost {
 protected:
  void ReachPull(const std::string& job) {
    Task(job);
    End(job, kCheck);
  }

  void Finish(const std::string& job) {
    ReachPull(job);
    End(job, kPull);
  }
};

TEST_F(RunnerTest, AQuickJobSavesBeforeEachStepAndCostsOneResult) {
  EXPECT_EQ(Task("a"), "save a; start a Check");
  EXPECT_EQ(End("a", kCheck), "save a; start a Pull");
  EXPECT_EQ(End("a", kPull, {true, "", {{"app", true}}}), "save a; send a Successful Check Pull");
  EXPECT_EQ(result.progress.images.size(), 1);
  EXPECT_EQ(Close("a"), "archive a");
  EXPECT_EQ(Wake(), "presence");
}

TEST_F(RunnerTest, AnOnlyResultWaitsLongForItsCloseUnlessTheAgentHasRestarted) {
  ReachPull("a");
  End("a", kPull);
  EXPECT_GE(runner->NextWake(), now.instant + 45s);
  Restart();
  EXPECT_LE(runner->NextWake(), now.instant + 10s);
}

TEST_F(RunnerTest, APullThatTakesLongerShowsAfterHalfASecond) {
  Task("a");
  End("a", kCheck);
  EXPECT_EQ(runner->NextWake(), now.instant + 500ms);
  EXPECT_EQ(Wake(), "send a InProgress Check");
}

TEST_F(RunnerTest, ALargeResultIsNotRepeatedWhileAThinLineCarriesIt) {
  ReachPull("a");
  Wake();
  End("a", kPull, {true, "", std::vector<protocol::ImageRecord>(250, {std::string(240, 'x'), true})});
  EXPECT_GT(runner->NextWake(), now.instant + 22s);
}

TEST_F(RunnerTest, AFailureEndsTheFlowAndAlwaysHasAReason) {
  Task("a");
  EXPECT_EQ(End("a", kCheck, {false, "too full"}), "save a; send a Failure !Check");
  EXPECT_EQ(result.reason, "too full");
  ReachPull("b");
  EXPECT_EQ(End("b", kPull, {false}), "save b; send b Failure Check !Pull");
  EXPECT_EQ(result.reason, "Pull failed");
}

TEST_F(RunnerTest, EveryRepeatedTaskGetsTheLatestResult) {
  Task("a");
  EXPECT_EQ(Task("a"), "send a InProgress");
  End("a", kCheck);
  EXPECT_EQ(Task("a"), "send a InProgress Check");
  End("a", kPull);
  EXPECT_EQ(Task("a"), "send a Successful Check Pull");
}

TEST_F(RunnerTest, ARunIsKnownByItsUidAndNumber) {
  Finish("a");
  EXPECT_EQ(Receive(protocol::Task{{{.name = "a", .uid = "twin"}, 1}, {.images = {"app"}}}),
            "save twin; start twin Check");
  EXPECT_EQ(Receive(protocol::Task{{{.name = "a", .uid = "a"}, 2}, {.images = {"app"}}}),
            "save a; start a Check");
}

TEST_F(RunnerTest, ALaterRunReplacesAnEarlierOneWhateverItsId) {
  Task("a");
  EXPECT_THAT(
      Receive(protocol::Task{protocol::RunWithId({.name = "a", .uid = "a"}, 2, "id"), {.images = {"app"}}}),
      HasSubstr("stop a"));
}

TEST_F(RunnerTest, APrePullOfNoImagesFails) {
  EXPECT_EQ(Receive(protocol::Task{{{.name = "a", .uid = "a"}, 1}}), "save a; send a Failure");
  EXPECT_THAT(result.reason, HasSubstr("names no image"));
}

TEST_F(RunnerTest, ResendsOnABackoffAndOnEachConnect) {
  Task("a");
  for (const Duration full : {2s, 4s, 8s, 16s, 32s, 60s, 60s}) {
    const Instant before = now.instant;
    EXPECT_EQ(Wake(), "send a InProgress");
    EXPECT_LE(now.instant - before, full);
    EXPECT_GE(now.instant - before, full * 3 / 4);
  }
  EXPECT_EQ(Step(Disconnected{}), "");
  EXPECT_EQ(runner->NextWake(), kNever);
  EXPECT_EQ(End("a", kCheck), "save a; start a Pull");
  EXPECT_EQ(End("a", kPull), "save a");
  EXPECT_EQ(Step(Connected{}), "presence; send a Successful Check Pull");
  EXPECT_GT(runner->NextWake() - now.instant, 7s);
  EXPECT_EQ(Wake(), "send a Successful Check Pull");
}

TEST_F(RunnerTest, ARestartResumesTheCurrentActionAsTheSameAttempt) {
  Task("a", "sealed");
  End("a", kCheck);
  Wake();
  const std::string attempt = result.attempt;
  EXPECT_EQ(Restart(), "save a; presence; send a InProgress Check; start a Pull sealed");
  End("a", kPull);
  EXPECT_EQ(open.begin()->second.sealed_credentials, "");
  EXPECT_EQ(Restart(), "presence; send a Successful Check Pull");
  EXPECT_EQ(result.attempt, attempt);
}

TEST_F(RunnerTest, ResumingNeedsNoBroker) {
  ReachPull("a");
  runner.emplace(Settings{}, Memory{.open = {open.begin()->second}}, Random(1));
  EXPECT_LE(runner->NextWake(), now.instant);
  EXPECT_EQ(Wake(), "save a; start a Pull");
}

TEST_F(RunnerTest, RestartsAreCapped) {
  ReachPull("a");
  for (int starts = 1; starts < kStartsMax; ++starts) ASSERT_THAT(Restart(), HasSubstr("start a Pull"));
  EXPECT_THAT(Restart(), testing::EndsWith("send a Failure Check !Pull"));
  EXPECT_THAT(result.reason, HasSubstr("restart 50 times"));
}

TEST_F(RunnerTest, CloseCountsOnlyForAFinalResult) {
  EXPECT_EQ(Close("unknown"), "");
  ReachPull("a");
  EXPECT_EQ(Close("a"), "");
  EXPECT_EQ(End("a", kPull), "save a; send a Successful Check Pull");
}

TEST_F(RunnerTest, AClosedRunIsAnsweredOnceAndNeverRunAgain) {
  Finish("a");
  Close("a");
  EXPECT_EQ(Task("a"), "recall a; send a Successful Check Pull");
  Restart();
  EXPECT_EQ(Cancel("a"), "recall a; send a Successful Check Pull");
  EXPECT_EQ(Wake(), "presence");
}

TEST_F(RunnerTest, OnlyTheLastThousandClosedRunsAreRemembered) {
  for (size_t job = 0; job <= kClosedRunsMax; ++job) {
    Cancel(std::to_string(job));
    Close(std::to_string(job));
  }
  EXPECT_EQ(Task("1"), "recall 1; send 1 Cancelled");
  EXPECT_EQ(Task("0"), "save 0; start 0 Check");
}

TEST_F(RunnerTest, CancelStopsTheWorkButChangesNoFinalResult) {
  ReachPull("a");
  EXPECT_EQ(Cancel("a"), "stop a; save a; send a Cancelled Check");
  EXPECT_EQ(result.reason, "cancelled during Pull");
  EXPECT_EQ(End("a", kPull), "");
  Finish("b");
  EXPECT_EQ(Cancel("b"), "send b Successful Check Pull");
}

TEST_F(RunnerTest, ACancelThatOvertakesItsTaskKeepsItFromStarting) {
  EXPECT_EQ(Cancel("a"), "save a; send a Cancelled");
  Restart();
  EXPECT_EQ(Task("a"), "send a Cancelled");
}

TEST_F(RunnerTest, ATaskThatCannotBeJournalledIsRefusedUntilClosed) {
  disk_fault = "the disk is full";
  EXPECT_EQ(Task("a"), "cannot save a; send a Failure");
  EXPECT_THAT(result.reason, HasSubstr("the disk is full"));
  disk_fault.reset();
  EXPECT_EQ(Task("a"), "send a Failure");
  EXPECT_EQ(Wake(), "send a Failure");
  EXPECT_EQ(Close("a"), "archive a");
}

TEST_F(RunnerTest, AnOutcomeIsNeitherReportedNorActedOnUntilItIsSaved) {
  Task("a");
  disk_fault = "read-only";
  EXPECT_EQ(End("a", kCheck), "cannot save a; send a InProgress");
  EXPECT_EQ(result.reason, "waiting until the node can write its journal: read-only");
  EXPECT_EQ(Wake(), "cannot save a");
  EXPECT_EQ(Task("a"), "send a InProgress");
  disk_fault.reset();
  now.instant += 1min;
  EXPECT_THAT(Wake(), testing::EndsWith("send a InProgress Check; start a Pull"));
  EXPECT_EQ(result.reason, "");

  disk_fault = "read-only";
  EXPECT_EQ(End("a", kPull), "cannot save a; send a InProgress Check");
  EXPECT_EQ(Close("a"), "");
  EXPECT_EQ(Cancel("a"), "");
  disk_fault.reset();
  EXPECT_EQ(Wake(), "save a; send a Successful Check Pull");
}

TEST_F(RunnerTest, AnActionsWaitIsReportedOnceAndEndsWithIt) {
  Task("a");
  const ActionWaits waits{{"a", 1}, "waiting for containerd"};
  EXPECT_EQ(Step(waits), "send a InProgress");
  EXPECT_EQ(result.reason, waits.reason);
  EXPECT_EQ(Step(waits), "");
  End("a", kCheck);
  EXPECT_EQ(result.reason, "");
}

TEST_F(RunnerTest, OpenRunsAndRefusalsAreBounded) {
  for (size_t job = 0; job < kOpenRunsMax; ++job) ASSERT_THAT(Task(std::to_string(job)), HasSubstr("start"));
  for (size_t job = 0; job < 2 * kOpenRunsMax; ++job) {
    ASSERT_EQ(Task(fmt::format("x{}", job)), fmt::format("send x{} Failure", job));
  }
  EXPECT_THAT(result.reason, HasSubstr("limit of 512 open jobs"));
  EXPECT_EQ(runner->Runs().OpenCount(), 2 * kOpenRunsMax);
}

TEST_F(RunnerTest, NewCredentialsReachTheRunningActionAndTheJournal) {
  Task("a", "old");
  End("a", kCheck);
  EXPECT_EQ(Task("a", "old"), "send a InProgress Check");
  EXPECT_EQ(Task("a", "new"), "send a InProgress Check; save a; renew a new");
  EXPECT_EQ(Task("a", ""), "send a InProgress Check");
  EXPECT_THAT(Restart(), HasSubstr("start a Pull new"));
}

TEST_F(RunnerTest, BytesAreSavedAndThenReportedOnceInFiveSecondsForAllJobs) {
  ReachPull("a");
  ReachPull("b");
  for (int resend = 0; resend < 12; ++resend) Wake();
  Task("a");
  Task("b");

  const Instant start = now.instant;
  EXPECT_EQ(Step(BytesArrived{100}), "");
  EXPECT_EQ(Step(BytesArrived{20}), "");
  EXPECT_THAT(Task("a"), testing::EndsWith("Check"));
  EXPECT_THAT(Wake(), testing::MatchesRegex("save .; send . InProgress Check 120B"));
  EXPECT_EQ(now.instant - start, kBytesReportInterval);
  EXPECT_GT(runner->NextWake() - now.instant, kBytesReportInterval);

  Step(BytesArrived{7});
  Restart();
  EXPECT_EQ(result.bytes_pulled, 120);
}

TEST_F(RunnerTest, EachConnectionHasItsOwnIdAndAMatchingWill) {
  const std::string first = presence.connection;
  Step(Disconnected{});
  const protocol::Presence will = runner->BeginConnection();
  EXPECT_EQ(Step(Connected{}), "presence");
  EXPECT_FALSE(will.online);
  EXPECT_TRUE(presence.online);
  EXPECT_NE(presence.connection, first);
  EXPECT_EQ(runner->NextWake() - now.instant, presence.interval);
  EXPECT_EQ(Receive(protocol::Ping{"n1"}), "pong n1");
  EXPECT_EQ(presence.connection, will.connection);
}

TEST_F(RunnerTest, ADisabledKindIsRefused) {
  EXPECT_EQ(Receive(protocol::Task{{{protocol::Kind::kNodeUpgrade, "a", "a"}, 1}}), "save a; send a Failure");
  EXPECT_THAT(result.reason, HasSubstr("NodeUpgradeJob is disabled on this node"));
}

TEST_F(RunnerTest, TheEngineWalksAnyKindsTable) {
  runner.emplace(Settings{.kinds = {protocol::Kind::kConfigUpdate}}, Memory{}, Random(1));
  Step(Connected{});
  Receive(protocol::Task{{{protocol::Kind::kConfigUpdate, "a", "a"}, 1}});
  End("a", kCheck);
  Receive(protocol::GoAhead{result.run, result.hold->nonce});
  End("a", kBackUp);
  EXPECT_THAT(End("a", kUpdate, {false, "bad key"}), HasSubstr("start a RollBack"));
  EXPECT_EQ(End("a", kRollBack), "save a; send a Failure Check BackUp !Update RollBack");
  EXPECT_EQ(result.reason, "rolled back: bad key");
}

}  // namespace
}  // namespace edgejobs::runner
