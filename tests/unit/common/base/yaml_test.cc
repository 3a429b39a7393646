#include "common/base/yaml.h"

#include <gmock/gmock.h>

namespace edgejobs {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using std::chrono_literals::operator""s;  // The next line would hide it from the rest of the suite.
using std::string_literals::operator""s;

std::string Read(std::string_view text) {
  const auto json = ParseYaml(text);
  return json ? json->Dump() : json.error().message;
}

std::string Utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    const auto high = static_cast<char>(unit >> 8);
    const auto low = static_cast<char>(unit & 0xFF);
    bytes += big_endian ? std::string{high, low} : std::string{low, high};
  }
  return bytes;
}

TEST(Yaml, TypesOnlyWhatIsUnquotedAndExact) {
  EXPECT_EQ(Read("[1, '1', -2, 007, 0.1, true, 'true', ~, text]"),
            R"([1,"1",-2,"007","0.1",true,"true",null,"text"])");
  EXPECT_EQ(Read(""), "null");
  EXPECT_EQ(Read("---\na: 1\n---\n"), R"({"a":1})");
}

TEST(Yaml, ReadsFilesAsPeopleSaveThem) {
  const std::u16string wide = u"\uFEFFa: |\r\n  é€\r\n  😀\r\n";
  for (const std::string& text : {"a: |\n  é€\n  😀"s,
                                  "\xEF\xBB\xBF"
                                  "a: |\r\n  é€\r\n  😀\r\n"s,
                                  "a: |\r  é€\r  😀\r"s, Utf16(wide, false), Utf16(wide, true)}) {
    EXPECT_EQ(Read(text), R"({"a":"é€\n😀\n"})");
  }
  EXPECT_THAT(Read(Utf16(wide, false).substr(0, 9)), HasSubstr("cut off"));
  EXPECT_THAT(Read(Utf16(wide.substr(1), false)), HasSubstr("UTF-16 without a byte order mark"));
  EXPECT_THAT(Read(Utf16(wide.substr(0, 16), true)), HasSubstr("damaged at byte 30"));
}

TEST(Yaml, KeepsEveryByteOfAValueAndIgnoresThoseOfAComment) {
  const std::string value = "caf\xE9 \x1B\x7F\u0085\u2028\uFDD0 é";
  const auto tree = ParseYamlTree("# Gr\xFC\xDF\x65\n\t# indented\na: '" + value + "'\n\t\nb: 2\n");
  ASSERT_TRUE(tree) << tree.error().message;
  EXPECT_EQ(tree->Find("a")->text, value);
  EXPECT_EQ(tree->Find("b")->line, 5);
}

TEST(Yaml, TakesTheTabsThatEditorsLeave) {
  EXPECT_EQ(Read("a:\n  \t\n  b: 1\n \t # note\n  c:\n  -\t'x'\n  -\ty\n  \t"),
            R"({"a":{"b":1,"c":["x","y"]}})");
  EXPECT_EQ(Read("a: |\n  one\n  \t# kept\n  \t\n  two\n"), R"({"a":"one\n\t# kept\n\t\ntwo\n"})");
}

TEST(Yaml, CountsLinesAcrossDocuments) {
  const auto documents = ParseYamlManifests("{\"é\": 1}{\"a\": 2}\n{\"a\": 3}\n---\n---\na: 4\n...\na: 5\n");
  ASSERT_TRUE(documents) << documents.error().message;
  std::vector<int> lines;
  for (const YamlNode& document : *documents) lines.push_back(document.line);
  EXPECT_THAT(lines, testing::ElementsAre(1, 1, 2, 5, 7));
  EXPECT_THAT(Read("---\n---\na: 1\nno colon\nb: 2\n"), HasSubstr("line 4: not valid YAML"));
}

TEST(Yaml, ExpandsAliasesAndMergeKeys) {
  EXPECT_EQ(Read("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\nc: *a"),
            R"({"a":{"x":1,"y":2},"b":{"x":1,"y":3},"c":{"x":1,"y":2}})");
}

TEST(Yaml, NamesTheLineAndTheCause) {
  EXPECT_EQ(Read("a: 1\nb: 2\na: 3\n"), "line 3: duplicate key \"a\", first set on line 1");
  EXPECT_THAT(Read("a:\n\tb: 1\n"), HasSubstr("line 2: indented with a tab"));
  EXPECT_THAT(Read("a: 1\n---\nb: 2\n"), HasSubstr("line 3: a second YAML document"));
  EXPECT_THAT(Read("a: \"open\n"), HasSubstr("ends inside quotes"));
  EXPECT_THAT(Read("a: 1\nb: \0\n"s), HasSubstr("line 2: a zero byte"));
  EXPECT_THAT(Read("[1]: 2"), HasSubstr("a key must be text"));
  EXPECT_THAT(Read("a: b\u00A0c\nd:\u00A0e\n"), HasSubstr("line 2: a no-break space"));
  EXPECT_THAT(Read("```yaml\na: 1\n```\n"), HasSubstr("line 1: a Markdown fence"));
  EXPECT_THAT(Read(","), HasSubstr("not valid YAML"));
}

TEST(Yaml, QuotesNoValue) {
  for (const char* text :
       {"a: \"\\Q\"", "a: *QQQ", "a: QQQ: x", "a: [QQQ", "%YAML QQQ\n---\n", "Q+Q: 1\nQ+Q: 2"}) {
    EXPECT_THAT(Read(text), AllOf(HasSubstr("line "), Not(HasSubstr("Q")))) << text;
  }
}

TEST(Yaml, RefusesWhatWouldExhaustMemoryOrTheStack) {
  std::string bomb = "a0: &a0 [x, x]\n";
  std::string tower = bomb;
  for (int i = 1; i < 100; ++i) {
    bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
    tower += fmt::format("a{0}: &a{0} [*a{1}]\n", i, i - 1);
  }
  EXPECT_THAT(Read(bomb), HasSubstr("aliases expanded"));
  EXPECT_THAT(Read(tower), HasSubstr("limit of 64 levels"));
  EXPECT_THAT(Read(std::string(100'000, '[')), HasSubstr("limit of 64 levels"));
  EXPECT_THAT(Read("a: &a [*a]"), HasSubstr("an alias refers to the value that holds it"));
}

TEST(Yaml, ReadsBackWhatItWrites) {
  const std::vector<std::string> texts = {"",    "no",    "null", "12",          " a ",
                                          "a:",  "a: b",  "#",    "~",           "a\r\nb",
                                          "é\t", "\"'\\", "\x01", "wss://h:1/p", "-----A\n\n b\n-----\n"};
  const Json value = Json::Object({{"texts", texts},
                                   {"pem", texts.back()},
                                   {"on", true},
                                   {"n", -3},
                                   {"none", Json()},
                                   {"empty", Json::Object()},
                                   {"<<", Json::Array()}});
  EXPECT_EQ(Read(WriteYaml(value)), value.Dump());
}

}  // namespace
}  // namespace edgejobs
