#include "tests/unit/broker-bridge/core/engine_fixture.h"

namespace edgejobs::core {
namespace {

TEST(JobSelector, BelievesAReadOnlyIfTheWatchAgreedThroughout) {
  const protocol::JobRef job{protocol::Kind::kImagePrePull, "nightly", "uid-1"};
  const Selector trial_jobs = api::ParseSelector("trial=yes").value();
  JobSelector selector(trial_jobs);
  const auto judge = [&](uint64_t epoch, const char* trial) -> std::optional<ErrorKind> {
    const Result<> ours = selector.Check({job, epoch}, {{"trial", trial}});
    return ours ? std::nullopt : std::optional(ours.error().kind);
  };
  const auto away = selector.EpochOf(job);
  EXPECT_EQ(judge(away, "no"), ErrorKind::kNotFound);
  EXPECT_EQ(judge(away, "yes"), ErrorKind::kUnavailable);

  selector.OnJob(job);
  const auto first = selector.EpochOf(job);
  selector.OnJob(job);
  EXPECT_EQ(judge(first, "yes"), std::nullopt);
  // Taken for the truth, this slow read would make the engine drop a job that the watch will not show again.
  EXPECT_EQ(judge(away, "no"), ErrorKind::kUnavailable);
  EXPECT_EQ(judge(first, "no"), ErrorKind::kUnavailable);

  selector.OnJobDeleted(job);
  selector.OnJob(job);
  EXPECT_EQ(judge(first, "yes"), ErrorKind::kUnavailable);
}

class JobSelection : public EngineFixture {
 protected:
  JobSelection() : EngineFixture({.job_selector = api::ParseSelector("team=a").value()}) {}

  JobSnapshot Ours() { return PrePull("labels: {team: a}"); }
};

TEST_F(JobSelection, AWriteFromBeforeAJobLeftSendsNoTaskOnceItIsBack) {
  HearPresence();
  engine_.OnJob(now_, Ours());
  const auto earlier = TakeOne<WriteStatus>();
  engine_.OnJobDeleted(now_, earlier.job);
  engine_.OnJob(now_, Ours());
  const auto later = TakeOne<WriteStatus>();

  engine_.OnStatusWritten(now_, earlier, Written{"10"});
  EXPECT_TRUE(TakeSent<protocol::Task>().empty());
  engine_.OnStatusWritten(now_, later, Written{"11"});
  EXPECT_EQ(TakeSent<protocol::Task>().size(), 1);
}

TEST_F(JobSelection, AResultForAnotherBridgesJobIsDismissedOnlyOnceTheWatchAndAReadAgree) {
  const protocol::TaskResult result{.run = {Ours().ref, 1}, .attempt = "0123456789abcdef"};
  Hear(result);
  engine_.OnJobRead(now_, TakeOne<ReadJob>(), Ours());
  EXPECT_TRUE(TakeSent<protocol::Cancel>().empty());

  Pass(1min);
  Hear(result);
  engine_.OnJobRead(now_, TakeOne<ReadJob>(), PrePull("labels: {team: b}"));
  EXPECT_EQ(TakeSent<protocol::Cancel>().size(), 1);
}

}  // namespace
}  // namespace edgejobs::core
