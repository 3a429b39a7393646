#include "edgecore/config_edit/apply_updates.h"

#include <gmock/gmock.h>

#include <array>
#include <span>

#include "common/base/random.h"
#include "common/base/text.h"
#include "common/base/yaml.h"

namespace edgejobs::config_edit {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct Row {
  std::string before;
  StringMap fields;
  std::string after;  // Or a piece of the refusal.
};

std::string Outcome(const std::string& yaml, const StringMap& fields, Format format = Format::kYaml) {
  const auto edited = ApplyUpdates(yaml, EditsOf(fields), format);
  return edited ? edited->text : "refused: " + edited.error().message;
}

std::string WithCrlf(std::string_view text) {
  std::string converted;
  for (const char c : text) converted += c == '\n' ? "\r\n" : std::string(1, c);
  return converted;
}

void ExpectEdits(const std::vector<Row>& rows) {
  for (const Row& row : rows) {
    EXPECT_EQ(Outcome(row.before, row.fields), row.after);
    EXPECT_EQ(Outcome(row.after, row.fields), row.after);
    const std::string head = "\ufeff# größe €\r\n";
    EXPECT_EQ(Outcome(head + WithCrlf(row.before), row.fields), head + WithCrlf(row.after));
  }
}

TEST(ConfigEdit, TypesNewValuesAsKubeEdgeDoes) {
  const StringMap written = {{"TRUE", "true"},
                             {"fAlse", "false"},
                             {"Null", "null"},
                             {"0", "0"},
                             {"-12", "-12"},
                             {"+5", "5"},
                             {"007", "\"007\""},
                             {"0.5", "\"0.5\""},
                             {"1e3", "\"1e3\""},
                             {"0x1F", "\"0x1F\""},
                             {"yes", "\"yes\""},
                             {"N", "\"N\""},
                             {"~", "\"~\""},
                             {"", "\"\""},
                             {"12:30", "\"12:30\""},
                             {"2026-01-01", "\"2026-01-01\""},
                             {"99999999999999999999", "\"99999999999999999999\""},
                             {"/var/lib/x", "/var/lib/x"},
                             {"{a,2,no}", "[a, 2, \"no\"]"},
                             {"{}", "[]"},
                             {"{a\\,b}", "[\"a,b\"]"},
                             {R"({"a":1,"b":2})", R"("{\"a\":1,\"b\":2}")"},
                             {"a, \"b\" $(reboot) # c\nd: \\e", R"("a, \"b\" $(reboot) # c\nd: \\e")"},
                             {"é\u2028\t", R"("é\u2028\u0009")"}};
  for (const auto& [typed, yaml] : written)
    ExpectEdits({{"b: 1\n", {{"a", typed}}, "b: 1\na: " + yaml + "\n"}});
}

TEST(ConfigEdit, AValueKeepsItsTypeAndAnEqualOneChangesNothing) {
  // The value in the file, the job's, and the result.
  const std::vector<std::array<std::string, 3>> rows{
      {"0.9", "0.7", "0.7"},
      {"0.9", "0.9", "0.9"},
      {"0.90", ".9", "0.90"},
      {"19.0", "19", "19.0"},
      {"19.0", "20", "20.0"},
      {"19", "19.0", "19"},
      {"1", "0.5", "0.5"},
      {"1000", "1e3", "1000"},
      {"1", "2E-3", "2.0e-3"},
      {"1", "auto", "auto"},
      {"9007199254740993", "9007199254740992", "9007199254740992"},
      {"'8080'", "8080", "'8080'"},
      {"'8080'", "9090", "\"9090\""},
      {"x", "true", "\"true\""},
      {"x", "null", "null"},
      {"x", "{y1,z}", "[y1, z]"},
      {"'{x}'", "{x}", "'{x}'"},
      {"true", "no", "false"},
      {"yes", "yes", "yes"},
      {"yes", "no", "no"},
      {"0644", "0644", "0644"},
      {"0644", "0600", "0600"},
      {"2026-01-01", "2026-02-02", "2026-02-02"},
      {"[0.5, 1.5]", "{0.5,1.5}", "[0.5, 1.5]"},
      {"[0.5]", "{1,2.5}", "[1.0, 2.5]"},
      {"['1']", "{1,2}", "[\"1\", \"2\"]"}};
  for (const auto& [old, typed, result] : rows) {
    ExpectEdits({{"a: " + old + "\n", {{"a", typed}}, "a: " + result + "\n"}});
  }
}

TEST(ConfigEdit, JsonStaysJsonInItsOwnLayout) {
  const std::vector<Row> rows{{R"({"vat":19.0,"e":"\ud83d\ude00"})",
                               {{"vat", "7.5"}, {"e", "😀"}},
                               R"({"vat":7.5,"e":"\ud83d\ude00"})"},
                              {"{\n\t\"a\": [],\n\t\"b\": null\n}\n",
                               {{"a[0]", "x"}, {"b.c", "{1,y}"}, {"d", "true"}},
                               "{\n\t\"a\": [\"x\"],\n\t\"b\": {\"c\": [1, \"y\"]},\n\t\"d\": true\n}\n"},
                              {"\ufeff{}", {{"a", "0.5"}}, "\ufeff{\"a\": \"0.5\"}"}};
  for (const Row& row : rows) {
    EXPECT_EQ(Outcome(row.before, row.fields, Format::kJson), row.after);
    EXPECT_EQ(Outcome(row.after, row.fields, Format::kJson), row.after);
  }
  for (const char* broken : {"", "{\"a\": 1,}", "{} // why", "[]", "{\"a\": 1, \"a\": 2}"}) {
    EXPECT_THAT(Outcome(broken, {{"a", "3"}}, Format::kJson), HasSubstr("refused")) << broken;
  }
}

TEST(ConfigEdit, ReplacesOnlyTheValue) {
  ExpectEdits({
      {"é: ü\na:   1   # why\nb: 2", {{"a", "5"}, {"b", "6"}}, "é: ü\na:   5   # why\nb: 6"},
      {"a: 'x'\n", {{"a", "z"}}, "a: \"z\"\n"},
      {"a: # why\nb:\n", {{"a", "1"}, {"b", "2"}}, "a: 1 # why\nb: 2\n"},
      {"a:\n  x.io/b: 1\n", {{"a.x\\.io/b", "2"}}, "a:\n  x.io/b: 2\n"},
      {"a:\n- p # 0\n- q # 1\n-\n", {{"a[1]", "z"}, {"a[2]", "w"}}, "a:\n- p # 0\n- z # 1\n- w\n"},
      {"a:\n  - p\n  - q\n# b\nb: 1\n", {{"a", "{r,s,t}"}}, "a:\n  - r\n  - s\n  - t\n# b\nb: 1\n"},
      {"a: # why\n  b: 1 # gone\nc: 2\n", {{"a", "null"}}, "a: null # why\nc: 2\n"},
      {"a: | # why\n  one\n  two\n\nb: 1\n", {{"a", "x"}}, "a: x # why\n\nb: 1\n"},
      {"a: one\n  two\nb: !!str 1\n", {{"a", "x"}, {"b", "2"}}, "a: x\nb: \"2\"\n"},
      {"a: {b: 1, c: [1,2], d, e: }\n",
       {{"a.c[1]", "3"}, {"a.d", "4"}, {"a.e", "5"}},
       "a: {b: 1, c: [1,3], d: 4, e: 5}\n"},
      {"a: &x 1\nb: *x\nc: *x\n", {{"b", "2"}}, "a: &x 1\nb: 2\nc: *x\n"},
  });
}

TEST(ConfigEdit, AddsWhatIsMissing) {
  ExpectEdits({
      {"", {{"a.b", "1"}}, "a:\n  b: 1\n"},
      {"---\n# none", {{"a", "1"}}, "---\n# none\na: 1\n"},
      {"a:\n    b: 1 # b\n\n# c\nc: 2",
       {{"a.d.e", "3"}, {"f", "4"}},
       "a:\n    b: 1 # b\n    d:\n        e: 3\n\n# c\nc: 2\nf: 4"},
      {"a: ~ # why\n", {{"a.b", "1"}, {"a.c[0]", "2"}}, "a: # why\n  b: 1\n  c: [2]\n"},
      {"a: &x\n  - b: 1\n", {{"a[0].c", "2"}, {"a[1].b", "3"}}, "a: &x\n  - b: 1\n    c: 2\n  - b: 3\n"},
      {"a: {}\nb: [1, ]\n", {{"a.c.d", "1"}, {"b[1]", "2"}}, "a: {c: {d: 1}}\nb: [1, 2, ]\n"},
      {"a: [0,1,2,3,4,5,6,7,8]\n", {{"a[10]", "10"}, {"a[9]", "9"}}, "a: [0,1,2,3,4,5,6,7,8, 9, 10]\n"},
      {"a: |+\n  x\n\n", {{"b", "1"}}, "a: |+\n  x\n\nb: 1\n"},
      {"a: |\n  x", {{"b", "1"}}, "a: |-\n  x\nb: 1"},
      {"a: &x {b: 1}\nc:\n  <<: *x\n", {{"c.b", "2"}}, "a: &x {b: 1}\nc:\n  <<: *x\n  b: 2\n"},
      {"a: 1\n", {{"on", "1"}, {"b: c", "2"}}, "a: 1\n\"b: c\": 2\n\"on\": 1\n"},
  });
}

TEST(ConfigEdit, LeavesAValueThatIsThereAlready) {
  const std::string yaml = "a: True\nb: 'x'\nc: 10s\nd:\ne:\n- 1\nf: 127.0.0.1:80\ng: &g 1\nh: *g\n";
  ExpectEdits({{yaml,
                {{"a", "true"},
                 {"b", "x"},
                 {"c", "10s"},
                 {"d", "null"},
                 {"e", "{1}"},
                 {"f", "127.0.0.1:80"},
                 {"g", "1"}},
                yaml}});
}

TEST(ConfigEdit, RefusesByName) {
  const std::vector<Row> rows = {
      {"a: 1\n---\nb: 2\n", {{"a", "2"}}, "line 2: a file with several documents"},
      {"a: &x {b: 1}\nc: *x\n", {{"a.b", "2"}}, "aliases of that anchor"},
      {"a: {b: &x 1}\nc: *x\n", {{"a", "2"}}, "aliases of that anchor"},
      {"a: &x {b: 1}\nc: *x\n", {{"c.b", "2"}}, "the alias *x"},
      {"a: &x {b: {d: 1}}\nc: {<<: *x}\n", {{"c.b.e", "2"}}, "merge key"},
      {"<<: {a: 1}\n", {{"<<.a", "2"}}, "merge key"},
      {"a: 1\na: 2\n", {{"a", "3"}}, "twice"},
      {"a: 1\n", {{"a.b", "2"}}, "has no map"},
      {"a: {}\n", {{"a[0]", "2"}}, "has no list"},
      {"a: [1]\n", {{"a[2]", "2"}}, "[1] adds one"},
      {"", {{"a[4000000000]", "2"}}, "gap"},
      {"", {{"a[-1]", "2"}}, "whole number"},
      {"", {{"a..b", "2"}}, "empty name"},
      {"", {{"a", "1"}, {"a.b", "2"}}, "overlaps"},
      {"a: [b: 1]\n", {{"a[0].c", "2"}}, "layout"},
      {"a: 'open\n", {{"a", "2"}}, "not valid YAML"},
      {"a:\n\tb: 1\n", {{"a", "2"}}, "line 2: not valid YAML: it is indented with a tab"},
      {"\xff\xfe", {{"a", "2"}}, "UTF-16"},
      {std::string(100'000, '['), {{"a", "2"}}, "limit of 64 levels"},
      {std::string(kConfigBytesMax + 1, '#'), {{"a", "2"}}, "limit of 1048576 bytes"},
  };
  for (const Row& row : rows) EXPECT_THAT(Outcome(row.before, row.fields), HasSubstr(row.after));
}

TEST(ConfigEdit, NamesTheTopLevelKeys) {
  EXPECT_THAT(TopLevelKeys({{"b.c", {}}, {"b.d", {}}, {"\\targets[0].x", {}}, {"a\\.b", {}}}).value(),
              ElementsAre("a.b", "b", "targets"));
  EXPECT_FALSE(TopLevelKeys({{"[0]", {}}}));
}

constexpr std::string_view kLayouts = R"(# head
plain: p # one
map:
    quoted: 'x' # two
    empty:
    text: |
        line

    # three
    list:
    - a # four
    - inner: i
flow: {a: f, list: [1, 2]} # five
last: >-
  folded)";

Json With(JsonView tree, std::span<const std::string_view> path, const std::string& text) {
  if (path.empty()) return text;
  if (const auto index = ParseInteger(path.front())) {
    std::vector<JsonView> items = tree.Items();
    const Json item = With(tree.At(*index), path.subspan(1), text);
    items.resize(std::max<size_t>(items.size(), *index + 1));
    items[*index] = item;
    return Json::ArrayOf(items, [](JsonView each) { return Json(each); });
  }
  return Json(tree).Set(path.front(), With(tree[path.front()], path.subspan(1), text));
}

// The judge is ParseYaml, which knows nothing of the offsets that the editor works with.
TEST(ConfigEdit, AnyTextArrivesAsTypedAndNothingElseChanges) {
  const std::vector<std::string> keys = {
      "plain",       "flow.a",      "map.quoted",        "map.empty.a.b",
      "map.text",    "map.list[0]", "map.list[1].inner", "map.list[1].more",
      "map.list[2]", "map.more",    "flow.more.a",       "flow.list[2]",
      "more.a[0].b"};
  const std::vector<std::string> pieces = {"a",     " ",  ",",  "\"", "'",      "\n", "\r",  "\t",  "\\",
                                           "$(id)", " #", ": ", "- ", "[",      "]",  "}",   "&",   "*",
                                           "!",     "|",  "%",  "é",  "\u2028", "no", "1.5", "---", "~"};
  for (uint64_t seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const std::string lines = std::string(kLayouts) + (seed % 2 == 0 ? "\n" : "");
    const std::string yaml = seed % 3 == 0 ? WithCrlf(lines) : lines;
    Json expected = ParseYaml(yaml).value();
    StringMap fields;
    for (const std::string& key : keys) {
      if (random.Below(3) != 0) continue;
      for (uint64_t count = random.Below(6); count > 0; --count)
        fields[key] += pieces[random.Below(pieces.size())];
      std::string dotted = key;
      std::replace(dotted.begin(), dotted.end(), '[', '.');
      std::erase(dotted, ']');
      expected = With(expected, Split(dotted, '.'), fields[key]);
    }
    const std::string edited = Outcome(yaml, fields);
    const auto reread = ParseYaml(edited);
    ASSERT_TRUE(reread) << edited;
    ASSERT_EQ(reread->Dump(), expected.Dump()) << edited;
    for (const char* comment : {"# head", "# one", "# two", "# three", "# four", "# five"}) {
      ASSERT_THAT(edited, HasSubstr(comment));
    }
    ASSERT_EQ(Outcome(edited, fields), edited);

    const std::string json = Outcome(ParseYaml(yaml)->Dump(), fields, Format::kJson);
    ASSERT_EQ(Json::Parse(json).value_or(Json()).Dump(), expected.Dump()) << json;
  }
}

}  // namespace
}  // namespace edgejobs::config_edit
