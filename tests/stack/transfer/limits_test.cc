// The bandwidth limit, the download window and a pause. How closely the limit is kept is in the benchmark.
#include "common/base/clock.h"
#include "tests/stack/transfer/fixture.h"

namespace edgejobs::test {
namespace {

class Limits : public TransferTest {
 protected:
  // It would take over four minutes.
  PrePull BeginSlowJob() {
    PrePull job = Job(Push(1));
    stack_.Apply(job.WithTransfer("bandwidthLimit", "4Ki").Manifest());
    AwaitParts(2);
    return job;
  }

  void AwaitParts(int count) const {
    ASSERT_TRUE(Eventually([&] { return registry_.Requests("/blobs/" + LayerOf(1)) >= count; }));
    EXPECT_LT(RegistryBytes(), kFileBytes / 2);
  }

  void AwaitSuspension(std::string_view why) const {
    AwaitStatus(stack_, name_, why, [&](JsonView status) {
      return NodeOf(status, "edge-1")["reason"].String().find(why) != std::string::npos;
    });
    EXPECT_TRUE(Eventually([&] { return registry_.OpenConnections() == 0; }));
    EXPECT_THAT(Plugin({"status", name_}), HasSubstr(std::string(why)));
  }

  static Json ClosedWindow() {
    const auto time_of_day = [](Duration ahead) {
      return FormatTime(ReadClocks().wall + ahead).substr(11, 5);
    };
    return Json::Object({{"startTime", time_of_day(2h)}, {"endTime", time_of_day(3h)}});
  }

  void ExpectOneRunAndNoByteTwice(JsonView status) const {
    ExpectHas("edge-1", 1);
    EXPECT_EQ(status["run"].Integer(), 1);
    EXPECT_LT(RegistryBytes(), kFileBytes + kMetadataBytesMax);
    EXPECT_EQ(NoteOf(status), "");
  }
};

TEST_F(Limits, AnEditTakesEffectInTheSameRun) {
  const Json status = RunToSuccess(BeginSlowJob().WithTransfer("bandwidthLimit", "10Mi"));
  ExpectOneRunAndNoByteTwice(status);
  EXPECT_GT(status["summary"]["transfer"]["registryBytes"].Integer(), kFileBytes);
  EXPECT_THAT(Plugin({"status", name_}), HasSubstr("1.0 MiB from the registry"));
  EXPECT_THAT(stack_.MustCtr("edge-1", {"leases", "list"}), testing::Not(HasSubstr("edgejobs-pull")));
}

TEST_F(Limits, APausedJobSuspendsItsDownloadAndKeepsIt) {
  PrePull job = BeginSlowJob();
  stack_.Apply(job.WithRollout("paused", true).Manifest());
  AwaitSuspension("the job is paused");
  EXPECT_THAT(stack_.MustCtr("edge-1", {"content", "active"}), HasSubstr(LayerOf(1)));
  ExpectOneRunAndNoByteTwice(
      RunToSuccess(job.WithRollout("paused", false).WithTransfer("bandwidthLimit", "10Mi")));
}

TEST_F(Limits, OutsideTheWindowANodeWaitsWithoutASlot) {
  const PrePull job = Job(Push(1));
  stack_.Apply(PrePull(job).WithTransfer("window", ClosedWindow()).Manifest());
  AwaitNode(stack_, name_, "edge-1", "Pending/OutsideWindow");
  EXPECT_EQ(registry_.Requests(), 0);
  ExpectOneRunAndNoByteTwice(RunToSuccess(job));
}

TEST_F(Limits, AWindowThatClosesSuspendsTheDownloadAndItsTimeout) {
  stack_.Apply(BeginSlowJob().WithTransfer("window", ClosedWindow()).Manifest());
  AwaitSuspension("download window");
  stack_.MustKubectl({"patch", kPrePullJobs, name_, "--type=merge", "--patch",
                      R"({"spec": {"imagePrePullTemplate": {"timeoutSeconds": 1}}})"});
  rig_.Stop("edge-1");
  rig_.Stop("bridge");
  rig_.Start("bridge");
  AwaitOnline(stack_, "edge-1", false);
  // A second job's timeout shows that this one's would have passed.
  Proxy silent(stack_.Env("REGISTRY"));
  silent.Stall();
  stack_.Apply(PrePull("clock", {silent.Address() + "/demo/app:v1"})
                   .On({"edge-2"})
                   .With("timeoutSeconds", 2)
                   .Manifest());
  AwaitPhase(stack_, "clock", "Failure");
  stack_.Apply(Job(Image(1)).WithTransfer("window", ClosedWindow()).Manifest());
  rig_.Start("edge-1");
  ExpectOneRunAndNoByteTwice(RunToSuccess(Job(Image(1))));
}

TEST_F(Limits, ALimitThatIsAddedReachesAPullUnderWay) {
  registry_.Stall(kFileBytes / 8);
  PrePull job = Job(Push(1));
  stack_.Apply(job.Manifest());
  ASSERT_TRUE(Eventually([&] { return RegistryBytes() >= kFileBytes / 8; }));
  stack_.Apply(job.WithTransfer("bandwidthLimit", "4Ki").Manifest());
  ASSERT_TRUE(Eventually([&] { return registry_.Requests("/manifests/v1") >= 2; }));
  registry_.Pass();
  AwaitParts(3);
  RunToSuccess(job.WithTransfer("bandwidthLimit", "10Mi"));
  ExpectHas("edge-1", 1);
}

TEST_F(Limits, TheAgentsOwnHoldsForAJobThatHasNone) {
  rig_.Configure("edge-1", "bandwidthLimit", "4Ki");
  rig_.Start("edge-1");
  stack_.Apply(Job(Push(1)).Manifest());
  AwaitParts(2);
  rig_.Configure("edge-1", "bandwidthLimit", "10Mi");
  rig_.Start("edge-1");
  ExpectOneRunAndNoByteTwice(AwaitSuccess());
}

TEST_F(Limits, ADownloadResumesAfterItsLineIsCut) {
  registry_.Stall(kFileBytes / 2);
  stack_.Apply(Job(Push(1)).WithTransfer("siteLabel", "site").Manifest());
  ASSERT_TRUE(Eventually([&] { return RegistryBytes() >= kFileBytes / 2; }));
  registry_.Cut();
  registry_.Pass();
  ExpectOneRunAndNoByteTwice(AwaitSuccess());
}

TEST_F(Limits, TheDiskGuardStopsADownloadBeforeItBegins) {
  rig_.Configure("edge-1", "minFreeDiskPercent", "99");
  rig_.Start("edge-1");
  stack_.Apply(Job(Push(1)).WithTransfer("bandwidthLimit", "4Ki").Manifest());
  EXPECT_THAT(NodeOf(AwaitPhase(stack_, name_, "Failure"), "edge-1")["reason"].String(), HasSubstr("free"));
  EXPECT_LT(RegistryBytes(), kMetadataBytesMax);
}

TEST_F(Limits, AWrongOneIsRefusedByName) {
  const Outcome refused =
      stack_.Kubectl({"edgejobs", "pull", Image(1), "--all", "--bandwidth-limit", "10Mbit"});
  EXPECT_EQ(refused.exit_code, 2);
  EXPECT_THAT(refused.err, HasSubstr("such as 200Ki"));
  CheckGuarantees();
  stack_.Apply(Job(Image(1)).WithTransfer("bandwidthLimit", "fast").Manifest());
  EXPECT_THAT(AwaitPhase(stack_, name_, "Failure")["reason"].String(),
              HasSubstr(R"(transfer.bandwidthLimit is "fast")"));
}

}  // namespace
}  // namespace edgejobs::test
