#include <csignal>

#include "common/base/clock.h"
#include "tests/stack/mqtt/link_fixture.h"

namespace edgejobs::mqtt {
namespace {

using test::Mosquitto;
using test::OddBroker;
using Reconnect = LinkTest;

TEST_F(Reconnect, AFailedFirstConnectionIsRetriedAndLoggedOnce) {
  Mosquitto broker;
  broker.Server().Kill();
  Peer& peer = Open(Plain(broker.Address()));
  ASSERT_TRUE(RunUntil([&] { return peer.attempts >= 3; }));
  EXPECT_EQ(TimesLogged("Connection refused; check that the broker runs there"), 1);
  broker.Start();
  ASSERT_TRUE(RunUntil([&] { return peer.up; }));
  EXPECT_TRUE(Echoes(peer));
}

TEST_F(Reconnect, ItSubscribesAgainAfterTheBrokerIsKilledUnderLoad) {
  Mosquitto broker;
  Peer& peer = Connect(Plain(broker.Address()));
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 5000; ++i) peer.link->Publish({"echo", "load"});
    broker.Server().Kill();
    ASSERT_TRUE(RunUntil([&] { return !peer.up; }));
    peer.link->Publish({"echo", "dropped"});
    broker.Start();
    ASSERT_TRUE(RunUntil([&] { return peer.up; }));
    peer.messages.clear();
    ASSERT_TRUE(Echoes(peer));
    EXPECT_EQ(peer.messages.size(), 1);
  }
}

TEST_F(Reconnect, ItMovesOnToTheNextAddress) {
  Mosquitto first;
  Mosquitto second;
  ClientSettings settings = Plain(first.Address());
  settings.broker.addresses.push_back(second.Address());
  Peer& peer = Connect(settings);
  first.Server().Kill();
  ASSERT_TRUE(RunUntil([&] { return peer.ups == 2; }));
  EXPECT_EQ(TimesLogged("connected to the broker at " + second.Address()), 1);
}

TEST_F(Reconnect, AnUnacknowledgedPublishExposesASilentBroker) {
  Mosquitto broker;
  ClientSettings settings = Plain(broker.Address());
  settings.keep_alive = 1h;
  settings.silence_max = 2s;
  Peer& peer = Connect(settings);
  broker.Server().Signal(SIGSTOP);
  peer.link->Publish({"echo", "x"});
  ASSERT_TRUE(RunUntil([&] { return !peer.up; }));
  EXPECT_GE(TimesLogged("no answer for 2 s"), 1);
  broker.Server().Signal(SIGCONT);
  EXPECT_TRUE(RunUntil([&] { return peer.up; }));
}

TEST_F(Reconnect, KeepAliveExposesASilentBroker) {
  Mosquitto broker;
  ClientSettings settings = Plain(broker.Address());
  settings.keep_alive = 1s;
  Peer& peer = Connect(settings);
  broker.Server().Signal(SIGSTOP);
  EXPECT_TRUE(RunUntil([&] { return !peer.up; }));
}

TEST_F(Reconnect, DestructionDoesNotWaitForABrokerThatIsFrozen) {
  Mosquitto broker;
  ClientSettings settings = Plain(broker.Address());
  settings.keep_alive = 1h;
  settings.silence_max = 1h;
  Peer& connected = Connect(settings);
  broker.Server().Signal(SIGSTOP);
  connected.link->Publish({"echo", "x"});
  Peer& connecting = Open(settings);
  ASSERT_TRUE(RunUntil([&] { return connecting.attempts == 1; }));

  // Nothing times out within an hour, so the test hangs if either of these waits.
  connecting.link.reset();
  connected.link.reset();
}

TEST_F(Reconnect, ItFallsBackToMqtt311) {
  for (const bool hangs_up : {false, true}) {
    const OddBroker broker({.hangs_up_on_mqtt5 = hangs_up});
    Connect(Plain(broker.Address())).link.reset();
    EXPECT_EQ(TimesLogged(broker.Address() + " (MQTT 3.1.1)"), 1);
  }
}

TEST_F(Reconnect, ASubscriptionThatIsRefusedFourTimesCostsNoConnection) {
  const OddBroker broker({.subscriptions_refused = 4});
  Connect(Plain(broker.Address())).link.reset();
  EXPECT_EQ(TimesLogged("refused to subscribe"), 0);
}

TEST_F(Reconnect, ARefusedSubscriptionIsTriedAgainBeforeItIsUp) {
  const OddBroker broker({.subscriptions_refused = 5});
  Peer& peer = Connect(Plain(broker.Address()));
  peer.link.reset();
  EXPECT_EQ(TimesLogged("refused to subscribe us to echo"), 1);
  EXPECT_EQ(peer.ups, 1);
}

TEST_F(Reconnect, ConnectionsThatDropAtOnceBackOffAndHintAtASharedIdentity) {
  const OddBroker broker({.drops_after_suback = true});
  const Instant start = ReadClocks().instant;
  Peer& peer = Open(Plain(broker.Address()));
  EXPECT_TRUE(RunUntilLogged("no other device or program connects under our identity"));
  peer.link.reset();
  EXPECT_GE(ReadClocks().instant - start, 1s);
}

}  // namespace
}  // namespace edgejobs::mqtt
