#include "broker-bridge/core/transfers/bandwidth.h"

#include <gtest/gtest.h>

namespace edgejobs::core {
namespace {

class SiteBandwidth : public testing::Test {
 protected:
  SiteBandwidth() {
    const PublicKey key = PrivateKey::Generate().Public();
    for (const char* name : {"a", "b"}) cache_.Enroll({name, key, {{"site", "shop"}}});
    cache_.Enroll({"far", key, {{"site", "depot"}}});
    cache_.Enroll({"alone", key});
  }

  void Want(const std::string& node, int64_t limit, const std::string& label = "site") {
    bandwidth_.Set(node, {{limit, label}}, /*wants=*/true, now_);
  }

  NodeCache cache_;
  Bandwidth bandwidth_{cache_};
  Instant now_{1h};
};

TEST_F(SiteBandwidth, TheLowestLimitIsSharedEvenWithAJobThatHasNone) {
  Want("a", 8000);
  Want("b", protocol::kNoLimit, "");
  Want("far", 20'000);
  Want("alone", 6000);
  for (const auto& [node, rate] :
       {std::pair("a", 4000), std::pair("b", 4000), std::pair("far", 20'000), std::pair("alone", 6000)})
    EXPECT_EQ(bandwidth_.Allowance(node), rate) << node;
}

TEST_F(SiteBandwidth, ARateIsFreeOnlyOnceItsHolderHasLetGoOrItHasLapsed) {
  Want("a", 8000);
  bandwidth_.OnGranted("a", 1, 8000, now_ + 20s);
  Want("b", 8000);
  bandwidth_.OnGranted("a", 2, 6000, now_ + 20s);
  EXPECT_EQ(bandwidth_.Allowance("b"), 0);
  bandwidth_.OnHeld("a", 2, 6000);
  EXPECT_EQ(bandwidth_.Allowance("b"), 2000);
  bandwidth_.Set("a", {}, /*wants=*/false, now_ + 19s);
  EXPECT_EQ(bandwidth_.Allowance("b"), 2000);
  bandwidth_.Set("a", {}, /*wants=*/false, now_ + 20s);
  EXPECT_EQ(bandwidth_.Allowance("b"), 8000);
}

}  // namespace
}  // namespace edgejobs::core
