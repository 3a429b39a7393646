#include "common/base/table.h"

#include <gtest/gtest.h>

namespace edgejobs {
namespace {

TEST(Printable, ReplacesWhatWouldSteerATerminal) {
  EXPECT_EQ(Printable("a\x1b[2Jb\r\n\x7f"), "a [2Jb   ");
  EXPECT_EQ(Printable("\u009b2J"), " 2J");
  EXPECT_EQ(Printable("Zürich — 東京 ©"), "Zürich — 東京 ©");
}

TEST(FormatTable, AlignsCharactersAndLeavesNoTrailingSpace) {
  EXPECT_EQ(FormatTable({{"NAME", "SITE", "NOTE"}, {"a", "Zürich", "x\ny"}, {"edge-10", "Bern", ""}}),
            "NAME      SITE     NOTE\n"
            "a         Zürich   x y\n"
            "edge-10   Bern\n");
}

}  // namespace
}  // namespace edgejobs
