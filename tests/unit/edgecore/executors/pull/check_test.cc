#include <gmock/gmock.h>

#include "tests/support/action_rig.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::pull {
namespace {

using testing::HasSubstr;

class CheckTest : public testing::Test {
 protected:
  void SetMemoryAvailable(int of_thousand) const {
    proc_.Write("meminfo",
                fmt::format("MemTotal:    1000 kB\nMemFree:  1 kB\nMemAvailable:   {} kB\n", of_thousand));
  }

  test::TempDir proc_;
  test::ActionRig rig_{{proc_.Path("no.sock")}, {.check = {.proc = proc_.Path()}}};
};

TEST_F(CheckTest, NoItemsPass) { EXPECT_TRUE(rig_.Check({}).succeeded); }

TEST_F(CheckTest, MemoryFailsOnlyAboveItsThreshold) {
  SetMemoryAvailable(200);
  EXPECT_TRUE(rig_.Check({"mem"}).succeeded);
  SetMemoryAvailable(199);
  EXPECT_EQ(rig_.Check({"mem"}).reason,
            "mem check: 80.1% of memory is in use, above the node's --mem-threshold of 80%");
}

TEST_F(CheckTest, CpuIsTheLoadBetweenTwoReadings) {
  proc_.Write("stat", "cpu  0 0 0 9000 0 0 0 0 0 0\ncpu0 1 1 1 1 1 1 1 1 0 0\n");
  EXPECT_TRUE(rig_.Check({"cpu"}).succeeded);

  rig_.StartCheck("busy", {"cpu"});
  // Timers fire in order, so this one comes between the two readings.
  Timer between(rig_.loop, [&] { proc_.Write("stat", "cpu  60 10 20 9005 5 0 0 0 50 0\n"); });
  between.SetAfter(0ms);
  EXPECT_THAT(rig_.Await("busy").reason, HasSubstr("cpu check: 90.0%"));
}

TEST_F(CheckTest, ItemsRunInOrderAndStopAtTheFirstFailure) {
  EXPECT_THAT(rig_.Check({"mem", "gpu"}).reason, HasSubstr("mem check: cannot read"));
  SetMemoryAvailable(900);
  EXPECT_THAT(rig_.Check({"mem", "gpu", "disk"}).reason, HasSubstr("\"gpu\" is unknown"));
}

}  // namespace
}  // namespace edgejobs::pull
