#include "common/async/event_loop.h"

#include <gtest/gtest.h>

#include <csignal>
#include <thread>

#include "common/base/clock.h"

namespace edgejobs {
namespace {

TEST(EventLoop, RunsWorkFromAnotherThreadInOrder) {
  constexpr int kCount = 10'000;
  EventLoop loop;
  int done = 0;
  const std::jthread poster([&] {
    for (int i = 0; i < kCount; ++i) loop.Post([&done, i] { EXPECT_EQ(done++, i); });
    loop.Stop();
  });
  loop.Run();
  EXPECT_EQ(done, kCount);
}

TEST(EventLoop, TimersFireByTheirLastSettingAndNeverEarly) {
  EventLoop loop;
  std::string fired;
  const Instant start = ReadClocks().instant;
  Timer moved(loop, [&] { fired += "moved "; });
  Timer first(loop, [&] { fired += "first "; });
  Timer cancelled(loop, [&] { fired += "cancelled "; });
  Timer last(loop, [&] { loop.Stop(); });
  moved.SetAt(start);
  cancelled.SetAt(start);
  first.SetAt(start + 10ms);
  moved.SetAt(start + 20ms);
  last.SetAt(start + 30ms);
  cancelled.SetAt(kNever);
  loop.Run();
  EXPECT_EQ(fired, "first moved ");
  EXPECT_FALSE(first.IsSet());
  EXPECT_GE(ReadClocks().instant, start + 30ms);
}

TEST(EventLoop, ATimerMayDestroyItselfAndAnotherThatIsDue) {
  EventLoop loop;
  std::optional<Timer> first;
  std::optional<Timer> second;
  first.emplace(loop, [&] {
    first.reset();
    second.reset();
    loop.Stop();
  });
  second.emplace(loop, [] { ADD_FAILURE() << "a destroyed timer fired"; });
  first->SetAfter(-2s);
  second->SetAfter(0s);
  loop.Run();
  EXPECT_FALSE(second);
}

TEST(EventLoop, ATimerThatIsAlwaysDueDoesNotStarvePostedWork) {
  EventLoop loop;
  int fired = 0;
  Timer eager(loop, [&] {
    if (++fired == 1) loop.Stop();
    eager.SetAt(Instant());
  });
  eager.SetAt(Instant());
  loop.Run();
  EXPECT_LE(fired, 2);
}

[[noreturn]] void RunUntilOurOwnSigterm() {
  EventLoop loop;
  loop.StopOnSignals();
  loop.Post([] { std::raise(SIGTERM); });
  loop.Run();
  std::_Exit(0);
}

TEST(EventLoopDeathTest, StopsOnSigterm) {
  EXPECT_EXIT(RunUntilOurOwnSigterm(), ::testing::ExitedWithCode(0), "stopping on SIGTERM");
}

}  // namespace
}  // namespace edgejobs
