// The build's check of the pure cores can fail.

#include <gmock/gmock.h>

#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::test {
namespace {

TEST(PureCheck, RefusesTheBridgesHostForItsClockSocketsThreadsAndFiles) {
  // The check removes a program that fails it.
  const TempDir directory;
  const std::string program = directory.Path("bridge");
  MustRun({"cp", ProgramPath("edgejobs-bridge"), program});

  const Outcome outcome = test::Run({"cmake", "-DFOLDER=" + SourcePath("broker-bridge/host"),
                                     "-DPROGRAM=" + program, "-P", SourcePath("cmake/pure_check.cmake")});
  EXPECT_NE(outcome.exit_code, 0);
  for (const char* fault : {"includes common/async/event_loop.h", "includes common/base/log.h",
                            "reaches clock_gettime", "reaches std::chrono::_V2::system_clock::now",
                            "reaches socket", "reaches std::thread::join", "reaches open"}) {
    EXPECT_THAT(outcome.err, testing::HasSubstr(fault));
  }
}

}  // namespace
}  // namespace edgejobs::test
