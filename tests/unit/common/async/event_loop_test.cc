#include "common/async/event_loop.h"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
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

std::array<Descriptor, 2> SocketPair() {
  std::array<int, 2> ends{};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void RunOneIteration(EventLoop& loop) {
  loop.Stop();
  loop.Run();
}

TEST(DescriptorWatch, CallsBackForAsLongAsTheDescriptorIsReady) {
  EventLoop loop;
  const auto ends = SocketPair();
  int calls = 0;
  DescriptorWatch watch(loop, [&] { ++calls; });
  watch.Set(ends[0].Get(), DescriptorWatch::For::kReading);
  RunOneIteration(loop);
  EXPECT_EQ(calls, 0);

  watch.Set(ends[0].Get(), DescriptorWatch::For::kWriting);
  RunOneIteration(loop);
  RunOneIteration(loop);
  EXPECT_EQ(calls, 2);

  watch.Cancel();
  RunOneIteration(loop);
  EXPECT_EQ(calls, 2);
}

TEST(DescriptorWatch, ReportsEachChangeOnce) {
  EventLoop loop;
  const auto ends = SocketPair();
  int calls = 0;
  DescriptorWatch watch(loop, [&] { ++calls; });
  watch.Set(ends[0].Get(), DescriptorWatch::For::kChanges);
  RunOneIteration(loop);
  RunOneIteration(loop);
  EXPECT_EQ(calls, 1);

  ASSERT_EQ(write(ends[1].Get(), "x", 1), 1);
  RunOneIteration(loop);
  EXPECT_EQ(calls, 2);
}

TEST(DescriptorWatch, MayDestroyItselfAndAnotherThatIsReady) {
  EventLoop loop;
  const auto ends = SocketPair();
  int calls = 0;
  std::array<std::optional<DescriptorWatch>, 2> watches;
  for (const size_t end : {0, 1}) {
    watches.at(end).emplace(loop, [&] {
      for (auto& watch : watches) watch.reset();
      ++calls;
    });
    watches.at(end)->Set(ends.at(end).Get(), DescriptorWatch::For::kWriting);
  }
  RunOneIteration(loop);
  EXPECT_EQ(calls, 1);
}

TEST(CallbackGuard, DropsWorkOnceItIsDestroyed) {
  EventLoop loop;
  std::optional<CallbackGuard> guard(loop);
  const CallbackGuard::Handle handle = guard->NewHandle();
  handle.Post([&] { guard.reset(); });
  handle.Post([] { ADD_FAILURE() << "work that was queued ran"; });
  RunOneIteration(loop);
  EXPECT_FALSE(handle.IsAlive());

  handle.Post([] { ADD_FAILURE() << "work that came late ran"; });
  RunOneIteration(loop);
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
