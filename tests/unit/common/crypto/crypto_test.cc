#include "common/crypto/keys.h"

#include <gtest/gtest.h>

#include "common/base/random.h"

namespace edgejobs {
namespace {

TEST(Crypto, Base64TakesLineBreaksAndMissingPadding) {
  EXPECT_EQ(ToBase64(std::string("\0\xff\xfe!", 4)), "AP/+IQ==");
  for (const char* text : {"YWJjZA==", "YWJjZA", "YWJj\r\nZA==\n"}) EXPECT_EQ(FromBase64(text), "abcd");
  EXPECT_EQ(FromBase64(""), "");
  for (const char* text : {"Y", "YW!j", "YQ==YQ=="}) EXPECT_EQ(FromBase64(text), std::nullopt) << text;
}

// SplitMix64 can be run backwards, so one nonce gives its state, and with that the next nonce.
TEST(Crypto, OneNonceDoesNotGiveAwayTheNext) {
  const auto predicts = [](Random random) {
    uint64_t state = random.Next();
    state = (state ^ (state >> 31) ^ (state >> 62)) * 0x319642b2d24d8ec3;
    state = (state ^ (state >> 27) ^ (state >> 54)) * 0x96de1b173f119089;
    return Random(state ^ (state >> 30) ^ (state >> 60)).Next() == random.Next();
  };
  EXPECT_TRUE(predicts(Random(RandomSeed())));
  EXPECT_FALSE(predicts(Random::From(RandomSeed)));
}

TEST(Crypto, HashesWithSha256) {
  EXPECT_EQ(Sha256Hex("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Crypto, ASignatureHoldsForOneMessageAndOneKey) {
  const PrivateKey key = PrivateKey::Generate();
  const std::string signature = key.Sign("message");
  EXPECT_TRUE(key.Public().Verifies("message", signature));
  EXPECT_FALSE(key.Public().Verifies("massage", signature));
  EXPECT_FALSE(key.Public().Verifies("message", signature.substr(1)));
  EXPECT_FALSE(PrivateKey::Generate().Public().Verifies("message", signature));
}

TEST(Crypto, KeysSurviveTheirTextForm) {
  const PrivateKey key = PrivateKey::Generate();
  EXPECT_EQ(PrivateKey::FromText(key.ToText() + "\r\n").value().Sign("m"), key.Sign("m"));
  EXPECT_EQ(PublicKey::FromText(key.Public().ToText()).value(), key.Public());
  EXPECT_FALSE(PrivateKey::FromText("c2hvcnQ="));
  // The right length, but a point that nothing can be sealed to.
  EXPECT_FALSE(PublicKey::FromText(ToBase64(std::string(32, '\0'))));
}

TEST(Crypto, ASealOpensOnlyIntactAndWithItsKey) {
  const PrivateKey key = PrivateKey::Generate();
  std::string sealed = key.Public().Seal("plain");
  EXPECT_EQ(key.Unseal(sealed).value(), "plain");
  EXPECT_FALSE(PrivateKey::Generate().Unseal(sealed));
  EXPECT_FALSE(key.Unseal("short"));
  sealed.back() ^= 1;
  EXPECT_FALSE(key.Unseal(sealed));
}

}  // namespace
}  // namespace edgejobs
