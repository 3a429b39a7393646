#include "common/async/worker.h"

#include <gtest/gtest.h>

#include <latch>

namespace edgejobs {
namespace {

TEST(Worker, KeepsOrderAndSkipsStoppedWork) {
  EventLoop loop;
  Worker worker(loop);
  std::string done;
  const auto note = [&](char name) -> Worker::Work {
    return [&, name](const std::stop_token&) { return [&, name] { done += name; }; };
  };
  std::stop_source stop;
  worker.Add(note('a'), stop);
  worker.Add(note('b'));
  worker.Add(note('c'), stop);
  worker.Add(note('d'));
  worker.Add([&](const std::stop_token&) { return [&] { loop.Stop(); }; });
  EXPECT_EQ(worker.QueueLength(), 4);
  stop.request_stop();
  loop.Run();
  EXPECT_EQ(done, "bd");
}

TEST(Worker, UsesSeveralThreadsAndMayBeDestroyedByItsOwnCallback) {
  EventLoop loop;
  std::latch both_run(2);
  std::optional<Worker> worker(std::in_place, loop, WorkerLimits{.threads_max = 2});
  int calls = 0;
  const Worker::Work work = [&](const std::stop_token&) {
    both_run.arrive_and_wait();
    return [&] {
      ++calls;
      worker.reset();
      loop.Stop();
    };
  };
  worker->Add(work);
  worker->Add(work);
  loop.Run();
  EXPECT_EQ(calls, 1);
}

TEST(Worker, LeavesStuckWorkBehindIfItsWaitIsLimited) {
  const auto unstuck = std::make_shared<std::latch>(1);
  const auto was_stopped = std::make_shared<std::promise<bool>>();
  std::future<bool> answer = was_stopped->get_future();
  {
    EventLoop loop;
    Worker worker(loop, {.stop_wait_max = 1ms});
    worker.Add([unstuck, was_stopped](const std::stop_token& stop) {
      unstuck->wait();
      was_stopped->set_value(stop.stop_requested());
      return nullptr;
    });
  }
  unstuck->count_down();
  EXPECT_TRUE(answer.get());
}

}  // namespace
}  // namespace edgejobs
