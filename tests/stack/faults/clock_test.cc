#include "tests/support/faults/fixture.h"

#include "common/base/clock.h"

namespace edgejobs::test {
namespace {

constexpr Duration kYear = 365 * 24h;

// edge-1's calendar is off by what a file says. Its monotonic clocks are real, as on a device.
class DeviceClock : public FaultTest {
 protected:
  void StartOffBy(int years) {
    JumpTo(years);
    rig_.Wrap("edge-1",
              {"LD_PRELOAD=/usr/$LIB/faketime/libfaketimeMT.so.1", "FAKETIME_TIMESTAMP_FILE=" + file_,
               "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1", "FAKETIME_FORCE_MONOTONIC_FIX=0"});
    rig_.Start("edge-1");
  }

  void JumpTo(int years) const { Must(ReplaceFile(file_, fmt::format("{:+}y\n", years), kPublicFile)); }

  // Shows that the false clock was in force for that action.
  static int64_t YearsOff(JsonView status, size_t action) {
    const auto time = ParseTime(NodeOf(status, "edge-1")["actionFlow"].At(action)["time"].String());
    const Duration offset = time.value() - ReadClocks().wall;
    return (offset + (offset < 0s ? -kYear : kYear) / 2) / kYear;
  }

 private:
  const std::string file_ = stack_.Path("edge-1/clock");
};

TEST_F(DeviceClock, DecadesBehindAndThenJumpingAheadInMidPull) {
  StartOffBy(-50);
  CreateStalledJob({"edge-1"});
  JumpTo(30);
  registry_.Pass();
  const Json status = ExpectJobSucceeds();
  EXPECT_EQ(YearsOff(status, 0), -50);
  EXPECT_EQ(YearsOff(status, 1), 30);
}

TEST_F(DeviceClock, YearsAheadAndThenJumpingBackBeforeAReconnect) {
  StartOffBy(5);
  CreateStalledJob({"edge-1"});
  JumpTo(-20);
  rig_.Kill("broker");
  rig_.Start("broker");
  registry_.Pass();
  const Json status = ExpectJobSucceeds();
  EXPECT_EQ(YearsOff(status, 0), 5);
  EXPECT_EQ(YearsOff(status, 1), -20);
}

}  // namespace
}  // namespace edgejobs::test
