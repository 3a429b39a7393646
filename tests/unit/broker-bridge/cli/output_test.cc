#include "broker-bridge/cli/output.h"

#include <gmock/gmock.h>

namespace edgejobs::cli {
namespace {

TEST(Csv, ADevicesTextStaysText) {
  EXPECT_EQ(CsvLine({"v1.0.0-rc.1", "", "a,b", R"(say "hi")"}), "v1.0.0-rc.1,,\"a,b\",\"say \"\"hi\"\"\"\n");
  EXPECT_EQ(CsvLine({"=1+1", "+1", "-1", "@A1"}), "'=1+1,'+1,'-1,'@A1\n");
  EXPECT_EQ(CsvLine({"\tx", "\rx", " =1"}), "\"' x\",\"' x\",\"' =1\"\n");
  EXPECT_EQ(CsvLine({"a\nb\x1b[2J"}), "\"a b [2J\"\n");
  EXPECT_EQ(CsvLine({"a;=1"}), "\"a;'=1\"\n");
}

}  // namespace
}  // namespace edgejobs::cli
