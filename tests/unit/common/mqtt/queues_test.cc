#include <gtest/gtest.h>

#include <future>

#include "common/mqtt/queues.h"

namespace edgejobs::mqtt {
namespace {

TEST(Outbox, HasALimitThatCountsWhatIsSentUntilItIsAcknowledged) {
  Outbox outbox;
  const Publication small{std::string(80, 't'), std::string(500, 'p')};
  size_t count = 0;
  while (outbox.Add(small)) ++count;
  EXPECT_GE(count, 100'000);
  EXPECT_LE(count * small.Weight(), Outbox::kBytesMax);
  EXPECT_EQ(outbox.TakeUnsent(), small);
  EXPECT_EQ(outbox.Count(), count);
  EXPECT_FALSE(outbox.Add(small));
  outbox.OnAcknowledged();
  EXPECT_TRUE(outbox.Add(small));
}

TEST(Inbox, WhenFullItWaitsForTheReaderAndLosesNothing) {
  Inbox inbox;
  inbox.Open();
  inbox.Add({"large", std::string(Inbox::kBytesMax, 'x')});
  ASSERT_TRUE(inbox.IsFull());
  auto adding = std::async(std::launch::async, [&] { inbox.Add({"next"}); });
  EXPECT_EQ(inbox.Take(2).size(), 1);
  adding.get();
  EXPECT_EQ(inbox.Take(2).at(0).topic, "next");
}

TEST(Inbox, ClosingEndsTheWait) {
  Inbox inbox;
  inbox.Open();
  inbox.Add({"large", std::string(Inbox::kBytesMax, 'x')});
  auto adding = std::async(std::launch::async, [&] { inbox.Add({"late"}); });
  inbox.Close();
  adding.get();
  EXPECT_EQ(inbox.Take(2).size(), 1);
}

TEST(Inbox, BeforeItIsOpenItOverflowsRatherThanWait) {
  Inbox inbox;
  EXPECT_EQ(inbox.Add({"large", std::string(Inbox::kBytesBeforeOpenMax, 'x')}), Inbox::Added::kQueued);
  EXPECT_EQ(inbox.Add({"next"}), Inbox::Added::kOverflow);
}

}  // namespace
}  // namespace edgejobs::mqtt
