#include <unistd.h>

#include "tests/support/faults/fixture.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;

// edge-1 has its journal on a small file system of its own.
class Disk : public FaultTest {
 protected:
  void SetUp() override {
    rig_.Stop("edge-1");
    MustRun({"mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder_});
    rig_.Start("edge-1");
  }

  void TearDown() override {
    FaultTest::TearDown();
    rig_.Stop("edge-1");
    MustRun({"umount", folder_});
    rig_.Start("edge-1");
  }

  // Another job is refused, and the test's own still waits.
  void ExpectRefusal(const std::string& job, const std::string& cause) const {
    const std::string image = stack_.PushImage(job + ":v1");
    stack_.Apply(PrePull(job, {image}).On({"edge-1"}).Manifest());
    const Json status = AwaitPhase(stack_, job, "Failure");
    EXPECT_THAT(NodeOf(status, "edge-1")["reason"].String(), HasSubstr(cause));
    EXPECT_FALSE(stack_.HasImage("edge-1", image));
    EXPECT_EQ(StateOf(NodeOf(StatusOf(stack_, job_), "edge-1")), "InProgress");
  }

  const std::string folder_ = stack_.Path("edge-1/state");
  const std::string journal_ = folder_ + "/journal.db";
};

TEST_F(Disk, AFullOneRefusesNewJobsAndDelaysARunningOne) {
  CreateStalledJob({"edge-1"});
  const std::string filler = folder_ + "/filler";
  ASSERT_THAT(test::Run({"cp", "/dev/zero", filler}, "", {{"LC_ALL", "C"}}).err, HasSubstr("No space left"));
  registry_.Pass();
  ASSERT_TRUE(EventuallyLogs("edge-1", "waits until the journal can be written"));
  ExpectRefusal("on-full-disk", "the disk is full");
  ASSERT_EQ(unlink(filler.c_str()), 0);
  ExpectJobSucceeds();
}

TEST_F(Disk, AReadOnlyOneRefusesNewJobsAndDelaysARunningOne) {
  CreateStalledJob({"edge-1"});
  rig_.Kill("edge-1");
  MustRun({"mount", "-o", "remount,ro", folder_});
  rig_.Start("edge-1");
  registry_.Pass();
  ExpectRefusal("on-read-only-disk", "ead-only");
  MustRun({"mount", "-o", "remount,rw", folder_});
  ExpectJobSucceeds();
}

TEST_F(Disk, ACorruptJournalIsSetAsideAndReportedAndTheJobGoesOn) {
  CreateStalledJob({"edge-1"});
  rig_.Stop("edge-1");
  const std::string garbage(Must(ReadFile(journal_)).size(), 'x');
  Must(ReplaceFile(journal_, garbage, kPrivateFile));
  rig_.Start("edge-1");
  registry_.Pass();
  ExpectJobSucceeds();
  EXPECT_THAT(Log("edge-1"), HasSubstr("the journal is corrupt"));
  EXPECT_TRUE(Must(ReadFile(journal_ + ".corrupt")) == garbage);
}

}  // namespace
}  // namespace edgejobs::test
