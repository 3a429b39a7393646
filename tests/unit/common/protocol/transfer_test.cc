#include "common/protocol/transfer.h"

#include <gmock/gmock.h>

namespace edgejobs::protocol {
namespace {

TEST(Rates, AreKubernetesQuantities) {
  for (const auto& [text, rate] :
       {std::pair("200Ki", 204'800), std::pair(" 1.5M ", 1'500'000), std::pair("50000", 50'000),
        std::pair("0.5Mi", 524'288), std::pair("5k", 5000), std::pair("1Gi", 1 << 30)})
    EXPECT_EQ(ParseRate(text).value_or(0), rate) << text;
}

TEST(Rates, ThatCouldMeanBitsOrNothingAreRefused) {
  for (const char* text : {"", "Ki", "10Mbit", "200KB", "1m", "-5M", "1,5M", "1.2.3M", "1e6"})
    EXPECT_THAT(ParseRate(text).error().message, testing::HasSubstr("such as 200Ki")) << text;
  EXPECT_THAT(ParseRate("200").error().message, testing::HasSubstr("at least 4Ki"));
  EXPECT_THAT(ParseRate("99999999999999999999Gi").error().message, testing::HasSubstr("under 1000Gi"));
}

}  // namespace
}  // namespace edgejobs::protocol
