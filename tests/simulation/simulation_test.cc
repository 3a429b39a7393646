#include "tests/simulation/simulation.h"

#include <gtest/gtest.h>

namespace edgejobs::simulation {
namespace {

constexpr uint64_t kSeeds = 1000;

// The seeds must reach each of these, or the checks on it would prove nothing.
constexpr auto kNotableStates = std::to_array<const char*>({
    "job Completed",
    "job Failure",
    "node Successful",
    "node ActionFailed",
    "node Refused",
    "node TimedOut",
    "node StayedOffline",
    "node Stopped",
    "node Revoked",
    "node NotFound",
    "late result",
    "write conflict",
    "status grouped",
    "status bare",
    "status packed",
    "NodeSets read",
    "NodeSet collected",
    "link is full",
    "wide task sent",
    "flood shown",
    "retain off",
    "closed run recalled",
    "credentials renewed",
    "bridge rejects a message",
    "node rejects a message",
    "node JournalLost",
    "node Unhealthy",
    "node LaterStage",
    "node Lockstep",
    "node Paused",
    "node OutsideWindow",
    "node OtherJob",
    "node WaitingConfirmation",
    "node WaitingLocalConfirmation",
    "go-ahead to Pull",
    "go-ahead to BackUp",
    "go-ahead to Upgrade",
    "stale go-ahead heard",
    "confirmed in the cloud",
    "confirmed in time",
    "confirmation lapsed",
    "change ends: Upgrade succeeded",
    "change ends: Update succeeded",
    "change ends: BackUp failed",
    "change ends: RollBack succeeded",
    "change ends: RollBack failed",
    "stage by count",
    "stage by percentage",
    "stage by selector",
    "stage soaked",
    "stage resumed",
    "health check passed",
    "job pauses itself",
    "slot within a window",
    "site is full",
    "run for new images",
    "run for a retry",
    "run for late nodes",
    "success kept",
    "digest resolved",
    "job expired",
    "success borne out",
    "status restored",
    "restored job waits",
    "restored job runs",
    "run number reused",
    "success voided",
    "node Superseded",
    "node trusts a new key",
    "diagnosis answered",
    "job Cancelled",
    "node GroupBusy",
    "node WaitingHealthy",
    "node TooFewHealthy",
    "node NoTimeZone",
    "node Deferred",
    "go-ahead under minHealthy",
    "change under acrossJobs",
    "slot within a node's own window",
    "plans converged",
    "plan changes a node",
    "plan Ready",
    "plan Paused",
    "plan Stopped",
    "plan Degraded",
    "plan Restored",
    "plan Invalid",
    "plan's node Conflict",
    "plan's node Drifted",
    "plan's node Failed",
    "plan retries",
    "plan runs late nodes",
    "drift repaired",
    "stage skipped",
    "undo skips stages",
    "restored plan goes on",
    "node WaitingSite",
    "fetcher chosen",
    "fetcher replaced",
    "blob from a peer",
    "peer fails",
    "download suspended",
    "download under a limit",
    "nodes share a site's limit",
    "jobs share a limit",
});

TEST(Simulation, KeepsTheGuaranteesThroughEveryFault) {
  Tallies tallies;
  for (uint64_t seed = 1; seed <= kSeeds; ++seed) {
    const Report report = Simulate({.seed = seed});
    if (report.violation) {
      FAIL() << report.violation->text << "\nreplay it with: edgejobs-simulate --trace --seed " << seed;
    }
    for (const auto& [what, count] : report.tallies) tallies[what] += count;
  }
  for (const std::string_view fault : FaultNames()) EXPECT_GT(tallies[std::string(fault)], 0) << fault;
  for (const char* state : kNotableStates) {
    EXPECT_GT(tallies[state], 0) << state;
  }
}

TEST(Simulation, EachEnrollmentLeavesOneNodeAndOneUse) {
  Tallies tallies;
  for (uint64_t seed = 1; seed <= kSeeds / 4; ++seed) {
    const Report report = SimulateEnrollment({.seed = seed});
    ASSERT_FALSE(report.violation) << report.violation->text
                                   << "\nreplay it with: edgejobs-simulate --trace --seed " << seed;
    for (const auto& [what, count] : report.tallies) tallies[what] += count;
  }
  for (const char* state :
       {"device enrolled", "applicant killed", "applicant evicted", "enrolling bridge killed",
        "enrolling broker killed", "two bridges enroll", "request approved", "token used up",
        "name contested", "count conflict", "enrollment reply lost", "enroll replayed"})
    EXPECT_GT(tallies[state], 0) << state;
}

TEST(Simulation, ASeedAlwaysTellsTheSameStory) {
  std::string previous;
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    const Report traced = Simulate({.seed = seed, .trace = true});
    EXPECT_EQ(Simulate({.seed = seed, .trace = true}).trace, traced.trace);
    EXPECT_EQ(Simulate({.seed = seed}).tallies, traced.tallies);
    EXPECT_NE(traced.trace, previous);
    previous = traced.trace;
  }
}

// Whether some seed, which passes when left alone, breaks `rule` under the sabotage.
bool Catches(Sabotage sabotage, Rule rule) {
  const auto simulate = rule == Rule::kEnrollment ? SimulateEnrollment : Simulate;
  for (uint64_t seed = 1; seed <= kSeeds; ++seed) {
    const auto violation = simulate({.seed = seed, .sabotage = sabotage}).violation;
    if (violation && violation->rule == rule) return !simulate({.seed = seed}).violation;
  }
  return false;
}

TEST(Sabotage, PublishingBeforeTheWriteTakesASlotThatNobodyGave) {
  EXPECT_TRUE(Catches(Sabotage::kPublishBeforeWrite, Rule::kSlots));
}

TEST(Sabotage, WritingWithoutTheFenceUndoesAnOutcome) {
  EXPECT_TRUE(Catches(Sabotage::kWriteWithoutFence, Rule::kFinality));
}

TEST(Sabotage, ReportingBeforeTheJournalIsSeen) {
  EXPECT_TRUE(Catches(Sabotage::kReportBeforeJournal, Rule::kJournal));
}

TEST(Sabotage, IdentifyingByNameCreditsAnotherJobsResult) {
  EXPECT_TRUE(Catches(Sabotage::kIdentifyByName, Rule::kTruth));
}

TEST(Sabotage, SkippingSignaturesLetsTheBrokerLie) {
  EXPECT_TRUE(Catches(Sabotage::kSkipSignatures, Rule::kTruth));
  EXPECT_TRUE(Catches(Sabotage::kSkipSignatures, Rule::kSuccess));
}

TEST(Sabotage, NeverResendingLeavesARunOpen) { EXPECT_TRUE(Catches(Sabotage::kNeverResend, Rule::kHealing)); }

TEST(Sabotage, HastyTimersGiveUpTooEarly) { EXPECT_TRUE(Catches(Sabotage::kHastyTimers, Rule::kTimeouts)); }

TEST(Sabotage, AGoAheadBeforeTheWriteIsSeen) {
  EXPECT_TRUE(Catches(Sabotage::kGoAheadBeforeWrite, Rule::kHolds));
}

TEST(Sabotage, TakingAnyNonceLetsAnOldGoAheadThrough) {
  EXPECT_TRUE(Catches(Sabotage::kTakeAnyNonce, Rule::kHolds));
}

TEST(Sabotage, IdentifyingByNumberCreditsARunThatARestoreUndid) {
  EXPECT_TRUE(Catches(Sabotage::kIdentifyByNumber, Rule::kTruth));
}

TEST(Sabotage, SkippingTheAnnotationLetsARestoredJobRun) {
  EXPECT_TRUE(Catches(Sabotage::kSkipAnnotation, Rule::kRestores));
}

TEST(Sabotage, ForgettingKeysKeepsAReplacedDevicesSuccess) {
  EXPECT_TRUE(Catches(Sabotage::kForgetKeys, Rule::kReplacements));
}

TEST(Sabotage, IgnoringRevocationsListensToAStolenKey) {
  EXPECT_TRUE(Catches(Sabotage::kIgnoreRevocations, Rule::kRevocation));
}

TEST(Sabotage, SkippingTheKeyChainLeavesANodeBehind) {
  EXPECT_TRUE(Catches(Sabotage::kSkipKeyChain, Rule::kRotation));
}

TEST(Sabotage, KeepingTheOldKeyLetsAReplayUndoARotation) {
  EXPECT_TRUE(Catches(Sabotage::kKeepOldKey, Rule::kRotation));
}

TEST(Sabotage, IgnoringTheWindowOverfillsTheLink) {
  EXPECT_TRUE(Catches(Sabotage::kIgnoreWindow, Rule::kFlow));
}

TEST(Sabotage, TakingATaskForDeliveredTimesItsNodeOutTooEarly) {
  EXPECT_TRUE(Catches(Sabotage::kAssumeDelivery, Rule::kTimeouts));
}

TEST(Sabotage, HidingABacklogTimesOutANodeThatHasAnswered) {
  EXPECT_TRUE(Catches(Sabotage::kHideBacklog, Rule::kTimeouts));
}

TEST(Sabotage, AStatusBeforeItsNodeSetsIsSeen) {
  EXPECT_TRUE(Catches(Sabotage::kStatusBeforeSets, Rule::kNodeSets));
}

TEST(Sabotage, CollectingSetsBeforeTheirStatusLosesNames) {
  EXPECT_TRUE(Catches(Sabotage::kCollectNewSets, Rule::kNodeSets));
}

TEST(Sabotage, ParsingBeforeTheBudgetLetsAFloodIn) {
  EXPECT_TRUE(Catches(Sabotage::kParseFirst, Rule::kFlow));
}

TEST(Sabotage, NodesThatRecordNoRevisionGoBackAfterARestore) {
  EXPECT_TRUE(Catches(Sabotage::kIgnoreRevisions, Rule::kWithdrawal));
}

TEST(Sabotage, SkippingTheAnnotationLetsARestoredPlanGoOn) {
  EXPECT_TRUE(Catches(Sabotage::kSkipPlanAnnotation, Rule::kRestores));
}

TEST(Sabotage, LookingOnlyAfterJobsHidesDrift) {
  EXPECT_TRUE(Catches(Sabotage::kLookOnlyAfterJobs, Rule::kConvergence));
}

TEST(Sabotage, IgnoringAnOlderPlanSetsTwoAgainstEachOther) {
  EXPECT_TRUE(Catches(Sabotage::kIgnoreOlderPlans, Rule::kConvergence));
}

TEST(Sabotage, KeepingARateThatWasLoweredOverfillsTheUplink) {
  EXPECT_TRUE(Catches(Sabotage::kKeepHighestRate, Rule::kBandwidth));
}

TEST(Sabotage, IgnoringSitesGivesOneTwoFetchers) {
  EXPECT_TRUE(Catches(Sabotage::kIgnoreSites, Rule::kFetchers));
}

TEST(Sabotage, IgnoringNewerJobsAppliesAWithdrawnChange) {
  EXPECT_TRUE(Catches(Sabotage::kIgnoreNewerJobs, Rule::kSuperseding));
}

TEST(Sabotage, CountingWithoutTheFenceLosesAUse) {
  EXPECT_TRUE(Catches(Sabotage::kCountWithoutFence, Rule::kEnrollment));
}

TEST(Sabotage, ForgettingWhoWasCountedTakesASecondUse) {
  EXPECT_TRUE(Catches(Sabotage::kForgetCounted, Rule::kEnrollment));
}

}  // namespace
}  // namespace edgejobs::simulation
