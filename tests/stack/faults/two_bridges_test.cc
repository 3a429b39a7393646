#include "tests/support/faults/fixture.h"

namespace edgejobs::test {
namespace {

// "bridge" leads, "bridge-2" stands by, and a job is in mid-pull.
class TwoBridges : public FaultTest {
 protected:
  void SetUp() override {
    ASSERT_TRUE(Eventually([&] { return Lease()["holderIdentity"].String() == "stack"; }));
    rig_.Start("bridge-2");
    ASSERT_TRUE(EventuallyLogs("bridge-2", "standing by"));
    CreateStalledJob();
    EXPECT_THAT(Log("bridge-2"), testing::Not(testing::HasSubstr("connected to the broker")));
  }

  void TearDown() override {
    FaultTest::TearDown();
    stack_.Stop("bridge-2");
  }

  Json Lease() const {
    const std::string path = "/apis/coordination.k8s.io/v1/namespaces/edgejobs/leases/edgejobs-bridge";
    return Must(Json::Parse(stack_.MustKubectl({"get", "--raw", path})))["spec"];
  }

  void ExpectStandbyTakesOver() const {
    EXPECT_TRUE(EventuallyLogs("bridge-2", "leading as"));
    EXPECT_EQ(Lease()["holderIdentity"].String(), "bridge-2");
  }
};

// kube_test shows that a standby waits no longer than the Lease says.
TEST_F(TwoBridges, TheStandbyLeadsWhenAKilledLeadersLeaseExpires) {
  EXPECT_EQ(Lease()["leaseDurationSeconds"].Integer(), 15);
  rig_.Kill("bridge");
  ExpectStandbyTakesOver();
  registry_.Pass();
  ExpectJobSucceeds();
}

// kube_test shows that a standby takes a free Lease at once.
TEST_F(TwoBridges, SigtermHandsOverWithoutWaitingForTheLease) {
  rig_.Pause("bridge-2");  // Or it would take the Lease before we have seen it free.
  rig_.Stop("bridge");
  EXPECT_EQ(Lease()["holderIdentity"].String(), "");
  rig_.Start("bridge-2");
  ExpectStandbyTakesOver();
  registry_.Pass();
  ExpectJobSucceeds();
}

TEST_F(TwoBridges, ALeaderThatWakesAfterItsLeaseDoesNoHarm) {
  rig_.Pause("bridge");
  // The first result now waits in the sleeper's socket, and tempts it to dispatch the next node.
  registry_.Pass();
  ASSERT_TRUE(EventuallyLogs("bridge-2", "connected to the broker"));
  ExpectJobSucceeds();
  const std::string first_job = job_;
  const std::string first_status = StatusOf(stack_, first_job).Dump();

  // The sleeper has never heard of this job, and must not cancel it as an orphan.
  CreateStalledJob();
  rig_.Start("bridge");
  ASSERT_TRUE(EventuallyLogs("bridge", "standing by: bridge-2"));
  registry_.Pass();
  ExpectJobSucceeds();
  EXPECT_EQ(StatusOf(stack_, first_job).Dump(), first_status);
  EXPECT_EQ(Lease()["holderIdentity"].String(), "bridge-2");
  EXPECT_THAT(Log("bridge-2"), testing::Not(testing::HasSubstr("lost the broker")));
}

}  // namespace
}  // namespace edgejobs::test
