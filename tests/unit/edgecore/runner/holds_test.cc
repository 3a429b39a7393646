#include <gmock/gmock.h>

#include "edgecore/runner/flow.h"
#include "tests/unit/edgecore/runner/runner_host.h"

namespace edgejobs::runner {
namespace {

using enum protocol::Action;
using enum protocol::Kind;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

class HoldsTest : public testing::Test, public test::RunnerHost {
 protected:
  HoldsTest() {
    settings.kinds = {kImagePrePull, kNodeUpgrade, kConfigUpdate};
    settings.insisting_targets = {"vehicle"};
    Restart();
  }

  static protocol::RunRef Upgrade(const std::string& job, int64_t number = 1) {
    return {{kNodeUpgrade, job, job}, number};
  }
  std::string ReachHold(const std::string& job, protocol::TaskSpec spec = {}) {
    Receive(protocol::Task{Upgrade(job), std::move(spec)});
    return End(job, kCheck);
  }
  std::string Nonce() const { return result.hold.value_or(protocol::Hold{}).nonce; }
  std::string Release(bool confirmed = false) {
    return Receive(protocol::GoAhead{result.run, Nonce(), confirmed});
  }
  std::string Confirm(const std::string& job) { return Step(Confirmed{{job, 1}}); }
};

TEST_F(HoldsTest, AnUpgradeHoldsAfterCheckAndSavesItsReleaseBeforeActing) {
  EXPECT_EQ(ReachHold("a"), "save a; send a InProgress Check | BackUp 0");
  EXPECT_EQ(Release(), "save a; send a InProgress Check WaitingConfirmation; start a BackUp");
  EXPECT_THAT(Restart(), EndsWith("start a BackUp"));
  EXPECT_THAT(End("a", kBackUp), EndsWith("start a Upgrade"));
  End("a", kUpgrade, {.succeeded = true, .current_version = "v2.0.0", .historic_version = "v1.0.0"});
  EXPECT_EQ(result.outcome, protocol::Outcome::kSuccessful);
  EXPECT_EQ(result.progress.current_version, "v2.0.0");
  EXPECT_EQ(result.progress.historic_version, "v1.0.0");
}

TEST_F(HoldsTest, OnlyAFreshNonceOfThisHoldReleases) {
  const std::string held = "send a InProgress Check | BackUp 0";
  ReachHold("a", {.lockstep = true});
  const std::string first = Nonce();
  EXPECT_EQ(Receive(protocol::GoAhead{Upgrade("a"), "guess"}), held);
  EXPECT_NE(Nonce(), first);
  now.instant += protocol::kNonceLifetime;
  EXPECT_EQ(Release(), held);

  const std::string before_restart = Nonce();
  EXPECT_EQ(Restart(), "presence; " + held);
  EXPECT_EQ(Receive(protocol::GoAhead{Upgrade("a"), before_restart}), held);

  const protocol::GoAhead good{Upgrade("a"), Nonce()};
  Receive(protocol::Task{Upgrade("a")});
  EXPECT_THAT(Receive(good), EndsWith("start a BackUp"));
  EXPECT_EQ(Receive(good), "send a InProgress Check WaitingConfirmation");
  EXPECT_THAT(End("a", kBackUp), EndsWith("| Upgrade 0"));
  EXPECT_THAT(Receive(good), EndsWith("| Upgrade 0"));
  EXPECT_THAT(Release(), EndsWith("start a Upgrade"));
}

TEST_F(HoldsTest, APrePullThatRemovesHoldsBeforePull) {
  Receive(protocol::Task{RunOf("a"), {.remove_images = {"old"}}});
  EXPECT_EQ(End("a", kCheck), "save a; send a InProgress Check | Pull 0");
  EXPECT_EQ(Release(), "save a; send a InProgress Check; start a Pull");
  EXPECT_EQ(Cancel("a"), "stop a; save a; send a Cancelled Check");
}

TEST_F(HoldsTest, WaitingUsesUpNoRestarts) {
  ReachHold("a");
  for (int restart = 0; restart <= kStartsMax; ++restart) Restart();
  EXPECT_THAT(Release(), EndsWith("start a BackUp"));
}

TEST_F(HoldsTest, AConfirmationComesFromTheClusterOrTheDevice) {
  EXPECT_THAT(ReachHold("a", {.require_confirmation = true}), EndsWith("BackUp 0 unconfirmed"));
  EXPECT_THAT(Release(), EndsWith("unconfirmed"));
  EXPECT_THAT(Release(true), EndsWith("start a BackUp"));
  End("a", kBackUp, {false});

  EXPECT_THAT(ReachHold("b", {.target = "vehicle"}), EndsWith("unconfirmed locally"));
  EXPECT_THAT(Release(true), EndsWith("unconfirmed locally"));
  EXPECT_EQ(Confirm("b"), "save b; send b InProgress Check | BackUp 0");
  EXPECT_EQ(Confirm("b"), "");
  EXPECT_THAT(Release(), EndsWith("start b BackUp"));
  EXPECT_EQ(Confirm("b"), "");
}

TEST_F(HoldsTest, OnlyAWaitingRunCanBeConfirmed) {
  Receive(protocol::Task{Upgrade("a"), {.require_confirmation = true}});
  EXPECT_EQ(Confirm("a"), "");
  End("a", kCheck, {false, "wrong digest"});
  EXPECT_EQ(Confirm("a"), "");
  ReachHold("b");
  EXPECT_TRUE(runner->Runs().Confirmable().empty());
}

TEST_F(HoldsTest, ALocalConfirmationLapsesIntoALaterHold) {
  ReachHold("a", {.require_confirmation = true});
  Confirm("a");
  now.instant += protocol::kNonceLifetime - 1s;
  Step(Tick{});
  const protocol::GoAhead late{Upgrade("a"), Nonce(), true};
  now.instant += 1s;
  EXPECT_EQ(Receive(late), "save a; send a InProgress Check | BackUp 1 unconfirmed");
  EXPECT_THAT(Receive(late), EndsWith("BackUp 1 unconfirmed"));

  Confirm("a");
  EXPECT_THAT(Restart(), EndsWith("BackUp 2 unconfirmed"));
  Confirm("a");
  now.instant += protocol::kNonceLifetime;
  EXPECT_THAT(Wake(), EndsWith("BackUp 3 unconfirmed"));
}

TEST_F(HoldsTest, CancelAndALaterRunStopOnlyWhatIsSafeToStop) {
  ReachHold("a");
  EXPECT_EQ(Receive(protocol::Cancel{Upgrade("a")}), "save a; send a Cancelled Check");
  ReachHold("b");
  EXPECT_THAT(Receive(protocol::Task{Upgrade("b", 2)}), HasSubstr("send b Cancelled Check"));
  Receive(protocol::Cancel{Upgrade("b", 2)});

  ReachHold("c");
  Release();
  EXPECT_EQ(Receive(protocol::Cancel{Upgrade("c")}), "");
  EXPECT_EQ(Receive(protocol::Task{Upgrade("c", 2)}), "save c");
  End("c", kBackUp);
  EXPECT_THAT(End("c", kUpgrade), EndsWith("BackUp Upgrade; start c Check"));
}

TEST_F(HoldsTest, OneDisruptiveRunAtATimePassesItsHold) {
  ReachHold("b");
  const protocol::GoAhead second{Upgrade("b"), Nonce()};
  Receive(protocol::Task{Upgrade("c")});
  ReachHold("a");
  EXPECT_THAT(Release(), HasSubstr("stop c"));
  EXPECT_EQ(Receive(second), "");
  End("a", kBackUp);
  EXPECT_THAT(End("a", kUpgrade), EndsWith("send b InProgress Check | BackUp 0; start c Check"));
  EXPECT_THAT(Release(), EndsWith("start b BackUp"));
}

TEST_F(HoldsTest, InLockstepALocalConfirmationMustLastUntilTheSwap) {
  ReachHold("a", {.require_confirmation = true, .lockstep = true});
  Confirm("a");
  Release();
  EXPECT_THAT(End("a", kBackUp), EndsWith("| Upgrade 0"));
  now.instant += protocol::kNonceLifetime;
  EXPECT_THAT(Release(), EndsWith("| Upgrade 1 unconfirmed"));
  EXPECT_THAT(Release(), EndsWith("| Upgrade 1 unconfirmed"));
  Confirm("a");
  EXPECT_THAT(Release(), EndsWith("start a Upgrade"));
  End("a", kUpgrade);

  ReachHold("b", {.target = "vehicle", .lockstep = true});
  Confirm("b");
  Release();
  EXPECT_THAT(Restart(), EndsWith("start b BackUp"));
  EXPECT_THAT(End("b", kBackUp), EndsWith("| Upgrade 1 unconfirmed locally"));
}

TEST_F(HoldsTest, InLockstepAConfirmationFromTheClusterIsAskedForOnce) {
  ReachHold("a", {.require_confirmation = true, .lockstep = true});
  Release(true);
  EXPECT_THAT(End("a", kBackUp), EndsWith("| Upgrade 0"));
}

TEST_F(HoldsTest, AReleaseThatCannotBeSavedIsUndone) {
  ReachHold("a", {.require_confirmation = true});
  Confirm("a");
  disk_fault = "full";
  EXPECT_EQ(Release(), "cannot save a; send a InProgress Check | BackUp 0");
  disk_fault.reset();
  now.instant += 10min;
  EXPECT_EQ(Wake(), "save a; send a InProgress Check | BackUp 1 unconfirmed");
  EXPECT_THAT(Release(true), EndsWith("start a BackUp"));
}

TEST_F(HoldsTest, DisablingAKindFailsItsRunsThatWereNotReleased) {
  ReachHold("held");
  ReachHold("released");
  Release();
  settings.kinds = {kImagePrePull};
  EXPECT_THAT(Restart(), testing::AllOf(HasSubstr("send held Failure"), HasSubstr("start released BackUp")));
  EXPECT_THAT(open.at({"held", 1}).result.reason, HasSubstr("NodeUpgradeJob is disabled"));
}

TEST_F(HoldsTest, AVerdictCanEndTheFlow) {
  Receive(protocol::Task{Upgrade("a")});
  EXPECT_EQ(End("a", kCheck, {.succeeded = true, .ends_flow = true}), "save a; send a Successful Check");
  ReachHold("b");
  Release();
  End("b", kBackUp);
  EXPECT_THAT(End("b", kUpgrade, {.reason = "no room", .ends_flow = true}), Not(HasSubstr("RollBack")));
  EXPECT_EQ(result.reason, "no room");
}

TEST_F(HoldsTest, AFailedRollBackIsPartOfTheReason) {
  ReachHold("a");
  Release();
  End("a", kBackUp);
  End("a", kUpgrade, {false, "unhealthy"});
  End("a", kRollBack, {false, "cannot start"});
  EXPECT_EQ(result.reason, "unhealthy; the rollback failed too: cannot start");
}

TEST_F(HoldsTest, ImageProgressIsSavedBeforeItIsSentAndNeverFalls) {
  Task("a");
  End("a", kCheck);
  const auto progress = [&](int64_t bytes) {
    EXPECT_EQ(Step(ImagesProgressed{{"a", 1}, {{.image = "app", .ended = false, .bytes = bytes}}}), "");
    now.instant += kBytesReportInterval;
    return Step(Tick{});
  };
  EXPECT_EQ(progress(100), "save a; send a InProgress Check");
  Restart();
  progress(40);
  EXPECT_EQ(BytesOf(result.progress), 100);
  End("a", kPull, {true, "", {{"app", true}}});
  EXPECT_EQ(BytesOf(result.progress), 100);
}

TEST_F(HoldsTest, HealthChecksRunOneAtATimeAndOnceForEachNonce) {
  EXPECT_EQ(Receive(protocol::HealthCheck{"n1", "demo"}), "check health of demo");
  EXPECT_EQ(Receive(protocol::HealthCheck{"n1", "demo"}), "");
  EXPECT_EQ(Receive(protocol::HealthCheck{"n2", "self"}), "");
  EXPECT_EQ(Step(HealthChecked{false, "down"}), "report n1 down; check health of self");
  EXPECT_EQ(Step(HealthChecked{true}), "report n2 healthy");
  EXPECT_EQ(Receive(protocol::HealthCheck{"n1", "demo"}), "report n1 down");
}

}  // namespace
}  // namespace edgejobs::runner
