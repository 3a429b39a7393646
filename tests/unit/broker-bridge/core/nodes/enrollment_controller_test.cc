#include "common/base/text.h"
#include "common/protocol/enrollment.h"
#include "tests/unit/broker-bridge/core/engine_fixture.h"

namespace edgejobs::core {
namespace {

using testing::HasSubstr;

class Enrolling : public EngineFixture {
 protected:
  Enrolling() {
    engine_.OnToken("shops", token_);
    challenge_ = AnswerTo("first");
  }

  protocol::Enroll RequestOf(const std::string& node) {
    protocol::Enroll ask{.seat = protocol::Seat{token_.spec.key.Fingerprint()}.Identity(),
                         .nonce = "n1",
                         .challenge = challenge_,
                         .key = KeyOf("device " + node).Public(),
                         .tls_key = "DER",
                         .signing_key = keys_.signing_keys[0].Public().Fingerprint()};
    ask.proof = KeyOf("device " + node).Sign(ClaimOf(node, ask));
    return ask;
  }
  Receipt Ask(const std::string& node, const protocol::Enroll& ask, const std::string& signer = "token") {
    Pass(1s);
    const protocol::Message message{node, ask};
    return engine_.OnPublication(now_, protocol::Topics().Of(message), Encode(message, KeyOf(signer)), false);
  }
  std::string AnswerTo(const std::string& node) {
    EXPECT_FALSE(Ask(node, RequestOf(node)).rejection);
    return std::get<protocol::Enrollment>(TakeSent<protocol::Enrollment>().at(0).message.body).text;
  }

  api::Token token_{"shops", "1", {.key = KeyOf("token").Public(), .uses = api::kTokenUsesMax}};
  std::string challenge_;
};

TEST_F(Enrolling, ATokenCannotFillTheClusterWithRequests) {
  for (size_t number = 1; number < EnrollmentController::kRequestsMax; ++number) {
    const api::EnrollmentRequest request{fmt::format("shop-{}", number), token_.spec.key, "shops",
                                         token_.spec.key.Fingerprint()};
    engine_.OnEnrollmentRequest(request.Name(), request);
  }
  EXPECT_EQ(AnswerTo("last"), "");
  EXPECT_EQ(TakeOne<WriteEnrollment>().step, WriteEnrollment::Step::kCountUses);
  EXPECT_THAT(AnswerTo("one-too-many"), HasSubstr("has 2000 requests"));
  EXPECT_TRUE(Take<WriteEnrollment>().empty());
}

TEST_F(Enrolling, ADeviceCannotChooseALabel) {
  token_.spec.labels = {{"fleet", "prod"}};
  token_.spec.auto_approve = true;
  protocol::Enroll ask = RequestOf("shop");
  ask.device = {{"os", "x\n\x1b[2J"}, {"fleet", "vault"}};
  token_.counted = {api::EnrollmentRequest{"shop", ask.key}.Name()};
  engine_.OnToken("shops", token_);
  Ask("shop", ask);
  EXPECT_THAT(TakeOne<WriteEnrollment>().body.Dump(),
              testing::AllOf(HasSubstr(R"("fleet":"prod")"), testing::Not(HasSubstr("vault"))));
}

TEST_F(Enrolling, NeedsTheTokensKeyAndTheDevicesOwn) {
  EXPECT_TRUE(Ask("shop", RequestOf("shop"), "another token").rejection);
  protocol::Enroll posing = RequestOf(kEdge);
  posing.key = KeyOf(kEdge).Public();
  EXPECT_TRUE(Ask(kEdge, posing).rejection);
  EXPECT_TRUE(Take<IssueJoinFile>().empty());
  EXPECT_TRUE(Take<WriteEnrollment>().empty());
}

TEST_F(Enrolling, LongNamesThatBeginAlikeTakeAUseEach) {
  const auto name_of = [&](const std::string& node) {
    return api::EnrollmentRequest{node, token_.spec.key}.Name();
  };
  const std::string first = name_of(std::string(252, 'a') + "1");
  EXPECT_TRUE(IsObjectName(first));
  EXPECT_NE(first, name_of(std::string(252, 'a') + "2"));
  EXPECT_NE(first, name_of(first.substr(0, first.rfind('-'))));
}

TEST_F(Enrolling, NeverRevivesARevokedKey) {
  engine_.OnRevocation({"r1", "shop", RequestOf("shop").key.ToText()});
  EXPECT_THAT(AnswerTo("shop"), HasSubstr("its key is revoked"));
  EXPECT_TRUE(Take<WriteEnrollment>().empty());
}

}  // namespace
}  // namespace edgejobs::core
