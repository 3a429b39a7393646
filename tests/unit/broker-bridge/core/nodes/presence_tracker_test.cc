#include "broker-bridge/core/nodes/presence_tracker.h"

#include <gtest/gtest.h>

namespace edgejobs::core {
namespace {

using Change = PresenceTracker::Change;
using protocol::Presence;

constexpr const char* kNode = "edge-1";

Presence Online(const std::string& instance, int64_t sequence = 1) {
  return {.connection = fmt::format("{}{}", instance, sequence),
          .version = instance,
          .instance = instance,
          .sequence = sequence};
}

Presence WillOf(Presence presence) {
  presence.online = false;
  return presence;
}

class PresenceTrackerTest : public testing::Test {
 protected:
  PresenceTrackerTest() {
    context_.broker_up = true;
    context_.outbox.OnBroker(true);
    context_.node_cache.Enroll({kNode, PrivateKey::Generate().Public()});
    statuses_.OnEdgeNode({.name = kNode, .node = Invalid("no key is needed here")});
    presence_.Track(kNode);
  }

  Change Hear(const Presence& presence) { return presence_.OnPresence(kNode, presence); }
  Change Echo(const Presence& presence) { return presence_.OnPong(kNode, {nonce_, presence}); }

  // Lets time pass, and answers every write.
  void Pass(Duration time = 1s) {
    context_.now.instant += time;
    context_.heard_until = context_.now.instant;
    context_.outbox.BeginTurn({SIZE_MAX, SIZE_MAX});
    presence_.Advance();
    presence_.SendPings();
    context_.outbox.EndTurn(nullptr);
    statuses_.WritePresence();
    for (const Effect& effect : std::exchange(context_.effects, {})) {
      if (const auto* write = std::get_if<PatchEdgeNode>(&effect)) {
        ++writes_;
        status_ = api::ReadEdgeNodeStatus(write->patch);
        statuses_.OnPatched(kNode, {});
      } else if (const auto* send = std::get_if<Send>(&effect)) {
        ++pings_;
        nonce_ = std::get<protocol::Ping>(send->message.body).nonce;
      }
    }
  }

  void Join(const Presence& presence) {
    Hear(presence);
    Pass();
    Echo(presence);
    Pass();
  }

  Context context_{{}, Random(1)};
  EdgeNodeStatusWriter statuses_{context_};
  PresenceTracker presence_{context_, statuses_};
  std::string nonce_;
  EdgeNodeStatus status_;
  int pings_ = 0;
  int writes_ = 0;
};

TEST_F(PresenceTrackerTest, RepeatsAndReconnectsCostNoPingAndNoWrite) {
  for (int connection = 1; connection <= 5; ++connection) {
    presence_.OnBrokerChanged();
    EXPECT_EQ(Hear(Online("a", connection)), Change::kConnected);
    Pass(60s);
    EXPECT_EQ(Hear(Online("a", connection)), Change::kNone);
  }
  EXPECT_EQ(pings_, 0);
  EXPECT_EQ(writes_, 1);
}

TEST_F(PresenceTrackerTest, ReplaysOfSupersededConnectionsChangeNothing) {
  Join(Online("a"));
  Join(Online("b"));
  Join(Online("b", 2));
  const int writes = writes_;
  for (int round = 0; round < 3; ++round) {
    for (const Presence& old : {Online("a"), Online("b"), WillOf(Online("a")), WillOf(Online("b"))}) {
      EXPECT_EQ(Hear(old), Change::kStale);
    }
    Pass();
    EXPECT_EQ(Echo(Online("b", 2)), Change::kNone);
    EXPECT_EQ(Echo(Online("b", 2)), Change::kStale);
  }
  Pass();
  EXPECT_EQ(writes_, writes);
  EXPECT_EQ(status_.version, "b");
}

TEST_F(PresenceTrackerTest, AReplayDoesNotUndoAWill) {
  Hear(Online("a"));
  EXPECT_EQ(Hear(WillOf(Online("a"))), Change::kLeft);
  EXPECT_EQ(Hear(Online("a")), Change::kStale);
  EXPECT_FALSE(presence_.IsOnline(kNode));
}

TEST_F(PresenceTrackerTest, AWillSentEarlyCountsOnce) {
  Hear(Online("a"));
  Hear(WillOf(Online("a")));
  Join(Online("a"));
  EXPECT_EQ(Hear(WillOf(Online("a"))), Change::kStale);
  EXPECT_TRUE(presence_.IsOnline(kNode));
}

TEST_F(PresenceTrackerTest, ANodeThatRestartedAndLeftWhileWeWereAwayIsOffline) {
  Join(Online("a"));
  presence_.OnBrokerChanged();
  Hear(WillOf(Online("b")));
  Pass();
  EXPECT_FALSE(status_.online);
}

TEST_F(PresenceTrackerTest, RestartsAreNotTwoDevices) {
  for (int start = 0; start < 20; ++start) {
    Join(Online(fmt::format("start-{}-", start)));
    EXPECT_TRUE(status_.online);
    EXPECT_FALSE(status_.shared_join_file);
  }
}

TEST_F(PresenceTrackerTest, AnEchoHeldBackOverARestartIsNotASecondDevice) {
  Hear(Online("a"));
  presence_.Ping(kNode);
  Pass();
  EXPECT_EQ(Echo(Online("b")), Change::kConnected);
  EXPECT_EQ(Echo(Online("a")), Change::kNone);
  Pass();
  EXPECT_FALSE(status_.shared_join_file);
  EXPECT_EQ(status_.version, "b");
}

TEST_F(PresenceTrackerTest, TwoThatTakeTurnsAreReportedUntilOneStops) {
  Join(Online("a"));
  Join(Online("b"));
  Join(Online("a", 2));
  EXPECT_TRUE(status_.shared_join_file);
  const int writes = writes_;
  Hear(WillOf(Online("a", 2)));
  Join(Online("b", 2));
  EXPECT_EQ(writes_, writes);
  for (int minute = 0; minute < 4; ++minute) {
    Hear(Online("b", 2));
    Pass(60s);
  }
  EXPECT_FALSE(status_.shared_join_file);
  EXPECT_TRUE(status_.online);
}

}  // namespace
}  // namespace edgejobs::core
