#include <gmock/gmock.h>

#include "common/base/clock.h"
#include "common/mqtt/queues.h"
#include "common/protocol/limits.h"
#include "tests/stack/mqtt/link_fixture.h"
#include "tests/support/proxy.h"

namespace edgejobs::mqtt {
namespace {

using test::Mosquitto;
using test::OddBroker;
using ::testing::ElementsAre;
using Traffic = LinkTest;

TEST_F(Traffic, ABurstArrivesWholeAndInOrder) {
  constexpr size_t kCount = 40'000;
  Mosquitto broker("max_queued_messages 1000000");
  Peer& reader = Connect(Plain(broker.Address(), "reader", {"burst"}));
  Peer& writer = Connect(Plain(broker.Address(), "writer", {}));
  const auto payload = [](size_t number) { return fmt::format("{:400}", number); };
  for (size_t i = 0; i < kCount; ++i) writer.link->Publish({"burst", payload(i)});

  ASSERT_TRUE(RunUntil([&] { return reader.messages.size() == kCount; }));
  for (size_t i = 0; i < kCount; ++i) ASSERT_EQ(reader.messages[i].payload, payload(i));
  EXPECT_EQ(reader.ups + writer.ups, 2);
}

TEST_F(Traffic, WhileTheLoopStandsStillSendingGoesOnAndNothingThatComesIsLost) {
  Mosquitto broker;
  Peer& peer = Connect(Plain(broker.Address()));
  const Publication large{"echo", std::string(100'000, 'x')};
  const size_t count = 2 * Inbox::kBytesMax / large.Weight();
  for (int i = 0; i <= 100; ++i) peer.link->Publish({fmt::format("kept/{}", i), "here", true});
  const auto on_broker = [&](const std::string& command) {
    return test::Words(fmt::format("{} -h 127.0.0.1 -p {} -q 1", command, broker.Port()));
  };
  EXPECT_EQ(test::MustRun(on_broker("mosquitto_sub -t kept/100 -C 1")), "here\n");

  test::MustRun(on_broker(fmt::format("mosquitto_pub -t echo -s --repeat {}", count)), large.payload);
  ASSERT_TRUE(Echoes(peer));
  EXPECT_EQ(std::ranges::count(peer.messages, large), count);
  EXPECT_EQ(peer.ups, 1);
}

TEST_F(Traffic, AllRetainedMessagesComeFromMosquittoOnItsDefaults) {
  constexpr size_t kCount = 3000;
  Mosquitto broker;
  Peer& writer = Connect(Plain(broker.Address(), "writer"));
  for (size_t i = 0; i < kCount; ++i) writer.link->Publish({fmt::format("kept/{}", i), "x", true});
  ASSERT_TRUE(Echoes(writer));

  Peer& reader = Connect(Plain(broker.Address(), "reader", {"kept/+", "echo"}));
  EXPECT_TRUE(RunUntil([&] { return reader.messages.size() == kCount; }));
}

TEST_F(Traffic, MessagesBeforeTheLastSubackComeAfterUpEvenPastTheInboxLimit) {
  const OddBroker broker({.messages_before_suback = 100, .payload_bytes = 100'000});
  Peer& peer = Connect(Plain(broker.Address()));
  EXPECT_TRUE(RunUntil([&] { return peer.messages.size() == 100; }));
  peer.link.reset();
}

TEST_F(Traffic, FetchingWhatIsRetainedLeavesNoSubscription) {
  Mosquitto broker;
  Peer& peer = Connect(Plain(broker.Address()));
  peer.link->Publish({"kept/old", "x", true});
  ASSERT_TRUE(Echoes(peer));
  peer.link->FetchRetained("kept/+");
  peer.link->Publish({"kept/new", "y", true});
  ASSERT_TRUE(Echoes(peer));
  EXPECT_THAT(peer.messages, ElementsAre(Publication{"echo", "0"}, Publication{"kept/old", "x", true},
                                         Publication{"echo", "1"}));
}

TEST_F(Traffic, AnOversizedMessageIsWithheldByAnMqtt5Broker) {
  Mosquitto broker;
  Peer& peer = Connect(Plain(broker.Address()));
  peer.link->Publish({"echo", std::string(2 * protocol::kMessageBytesMax, 'x')});
  peer.link->Publish({"echo", std::string(protocol::kMessageBytesMax, 'x')});
  ASSERT_TRUE(Echoes(peer));
  ASSERT_EQ(peer.messages.size(), 2);
  EXPECT_EQ(peer.messages[0].payload.size(), protocol::kMessageBytesMax);
}

TEST_F(Traffic, AnOversizedMessageIsCutOnMqtt311) {
  const OddBroker broker({.messages_before_suback = 1, .payload_bytes = 2 * protocol::kMessageBytesMax});
  Peer& peer = Connect(Plain(broker.Address()));
  EXPECT_TRUE(RunUntil([&] { return !peer.messages.empty(); }));
  peer.link.reset();
  EXPECT_EQ(peer.messages.at(0).payload.size(), protocol::kMessageBytesMax + 1);
}

TEST_F(Traffic, TheBrokersOwnLimitsAreKept) {
  Mosquitto broker("max_packet_size 1000\nmax_inflight_messages 2");
  Peer& peer = Connect(Plain(broker.Address()));
  peer.link->Publish({"echo", std::string(1000, 'x')});
  for (int i = 0; i < 200; ++i) peer.link->Publish({"other", "x"});
  ASSERT_TRUE(Echoes(peer));
  EXPECT_EQ(TimesLogged("over the broker's limit of 1000 bytes"), 1);
  EXPECT_EQ(peer.ups, 1);
}

TEST_F(Traffic, TheWindowWidensWithTheDistance) {
  Mosquitto broker("max_inflight_messages 65534");
  test::Proxy proxy(broker.Address());
  proxy.SetRoundTrip(110ms);
  EXPECT_EQ(Connect(Plain("mqtt://" + proxy.Address())).link->CurrentLoad().window, 1024);
}

TEST_F(Traffic, TheWindowFollowsTheBrokerAndTheLoadCountsWhatItHasNotAcknowledged) {
  for (const auto& [allowed, window] : {std::pair{20, 20}, std::pair{100, 100}}) {
    Mosquitto broker(fmt::format("max_inflight_messages {}", allowed));
    Peer& peer = Connect(Plain(broker.Address()));
    EXPECT_EQ(peer.link->CurrentLoad().window, window);
    for (int i = 0; i < 3000; ++i) peer.link->Publish({"other", "x"});
    peer.link->Publish({"echo", "last"});
    // The loop stands still, so the echo stays in the inbox.
    EXPECT_TRUE(test::Eventually([&] {
      const Load load = peer.link->CurrentLoad();
      return load.waiting == 0 && load.waiting_bytes == 0 && load.has_backlog;
    }));
    EXPECT_TRUE(RunUntil([&] { return peer.messages.size() == 1 && !peer.link->CurrentLoad().has_backlog; }));
    peer.link.reset();
  }
}

TEST_F(Traffic, RefusedPublishesAreLoggedOnce) {
  Mosquitto broker("acl_file " + folder_.Write("acl", "topic echo\ntopic will/#\n"));
  Peer& peer = Connect(Plain(broker.Address()));
  for (int i = 0; i < 100; ++i) peer.link->Publish({"forbidden", "x"});
  ASSERT_TRUE(Echoes(peer));
  EXPECT_EQ(TimesLogged("cannot publish to forbidden: the broker refused: not authorised"), 1);
}

TEST_F(Traffic, TheRateLimitSpreadsPublishes) {
  Mosquitto broker;
  ClientSettings settings = Plain(broker.Address());
  settings.publishes_per_second = 100;
  Peer& peer = Connect(settings);
  const Instant start = ReadClocks().instant;
  for (int i = 0; i < 50; ++i) peer.link->Publish({"other", "x"});
  ASSERT_TRUE(Echoes(peer));
  EXPECT_GE(ReadClocks().instant - start, 450ms);
}

TEST_F(Traffic, NothingIsRetainedWhenThatIsTurnedOff) {
  Mosquitto broker;
  ClientSettings settings = Plain(broker.Address(), "writer");
  settings.broker.retain = false;
  Peer& writer = Connect(settings);
  writer.link->Publish({"kept", "x", true});
  ASSERT_TRUE(Echoes(writer));
  writer.link.reset();

  Peer& reader = Connect(Plain(broker.Address(), "reader", {"#"}));
  ASSERT_TRUE(Echoes(reader));
  EXPECT_EQ(reader.messages.size(), 1);
}

TEST_F(Traffic, ABrokerWithoutRetainingIsAccommodated) {
  Mosquitto broker("retain_available false");
  Peer& peer = Connect(Plain(broker.Address()));
  peer.link->Publish({"kept", "x", true});
  ASSERT_TRUE(Echoes(peer));
  EXPECT_EQ(peer.ups, 1);
  EXPECT_EQ(TimesLogged("keeps no retained messages"), 1);
}

TEST_F(Traffic, LeavingSendsWhatIsQueuedAndThenTheWill) {
  Mosquitto broker;
  Peer& reader = Connect(Plain(broker.Address(), "reader", {"last", "will/+"}));
  Peer& writer = Connect(Plain(broker.Address(), "writer"));
  writer.link->Publish({"last", "words"});
  writer.link.reset();
  ASSERT_TRUE(RunUntil([&] { return reader.messages.size() >= 2; }));
  EXPECT_EQ(reader.messages[0], (Publication{"last", "words"}));
  EXPECT_EQ(reader.messages[1], (Publication{"will/writer", "gone"}));
}

}  // namespace
}  // namespace edgejobs::mqtt
