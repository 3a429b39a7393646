#include "broker-bridge/core/link/router.h"

#include <gtest/gtest.h>

namespace edgejobs::core {
namespace {

using protocol::RejectReason;

TEST(Router, VerifiesAPresenceOnceForOneKeyAndItsOwnTopic) {
  const PrivateKey key = PrivateKey::Generate();
  const protocol::Topics topics;
  const Now now;
  int decoded = 0;
  const Router::Decoder decode = [&](const auto&... arguments) {
    ++decoded;
    return protocol::Decode(arguments...);
  };
  NodeCache nodes;
  nodes.Enroll({"a", key.Public()});
  SenderBudget budget(now);
  Router router(topics, decode, nodes, budget, nullptr);
  const protocol::Message presence{"a", protocol::Presence{true, "c1", "v1.0.0", "arm64"}};
  const std::string topic = topics.Of(presence);
  const std::string payload = Encode(presence, key);
  const auto flaw = [&](const std::string& on, const std::string& bytes) {
    return std::get<protocol::Rejection>(router.Receive(on, bytes, false)).reason;
  };

  for (int sent = 0; sent < 3; ++sent) {
    const auto heard = std::get<protocol::Message>(router.Receive(topic, payload, false));
    EXPECT_EQ(std::get<protocol::Presence>(heard.body).connection, "c1");
  }
  EXPECT_EQ(decoded, 1);
  EXPECT_EQ(flaw(topics.Prefix() + "/nodes/a/results/imageprepulljob/presence", payload),
            RejectReason::kMisaddressed);
  const std::string forged = Encode(presence, PrivateKey::Generate());
  for (int sent = 0; sent < 2; ++sent) EXPECT_EQ(flaw(topic, forged), RejectReason::kBadSignature);
  nodes.Enroll({"a", PrivateKey::Generate().Public()});
  EXPECT_EQ(flaw(topic, payload), RejectReason::kBadSignature);
}

}  // namespace
}  // namespace edgejobs::core
