#include "broker-bridge/core/jobs/event_queue.h"

#include "tests/unit/broker-bridge/core/engine_fixture.h"

namespace edgejobs::core {
namespace {

class EventQueueTest : public testing::Test {
 protected:
  // The reasons of all the Events that may be created now.
  std::vector<std::string_view> Create() {
    std::vector<std::string_view> reasons;
    for (;; queue_.OnCreated({})) {
      effects_.clear();
      queue_.Advance();
      if (effects_.empty()) return reasons;
      reasons.push_back(std::get<CreateEvent>(effects_.front()).event.reason);
    }
  }

  const protocol::JobRef job_{protocol::Kind::kImagePrePull, "noisy", "noisy-uid"};
  Effects effects_;
  Now now_{Instant(1h)};
  EventQueue queue_{effects_, now_};
};

TEST_F(EventQueueTest, DropsTheOldestAndSendsNewsBeforeFactsAtItsRate) {
  queue_.AddOnce({job_, "Fact"});
  queue_.Add({job_, "Oldest"});
  for (size_t count = 0; count < EventQueue::kWaitingMax; ++count) queue_.Add({job_, "News"});
  ASSERT_EQ(effects_.size(), 1);
  EXPECT_EQ(std::get<EventResult>(effects_.front()), EventResult::kDropped);

  EXPECT_EQ(Create(), std::vector<std::string_view>(25, "News"));
  now_.instant += 1s;
  EXPECT_EQ(Create().size(), 5);
}

using Events = EngineFixture;

TEST_F(Events, WaitWhileAStatusWriteIsUnderWay) {
  engine_.OnJob(now_, PrePull());
  const auto write = TakeOne<WriteStatus>();
  engine_.OnJob(now_, PrePull("", "", "{phase: InProgress}", "begun"));
  EXPECT_TRUE(Take<CreateEvent>().empty());
  engine_.OnStatusWritten(now_, write, Written{"10"});
  EXPECT_EQ(TakeOne<CreateEvent>().event.reason, "Started");
}

}  // namespace
}  // namespace edgejobs::core
