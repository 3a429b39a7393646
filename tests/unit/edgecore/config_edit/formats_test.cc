// TOML, INI and env files, and the edits that are not plain text.
#include <gmock/gmock.h>

#include "edgecore/config_edit/apply_updates.h"

namespace edgejobs::config_edit {
namespace {

Edit AsJson(std::string text) { return {std::move(text), Edit::Kind::kJson}; }
Edit AsSecret(std::string text) { return {std::move(text), Edit::Kind::kSecret}; }
const Edit kRemoved{.kind = Edit::Kind::kRemoval};

struct Case {
  std::string before;
  Edits edits;
  std::string after;  // Or a piece of the refusal.
};

std::string ResultOf(const std::string& text, const Edits& edits, Format format) {
  const auto edited = ApplyUpdates(text, edits, format);
  return edited ? edited->text : "refused: " + edited.error().message;
}

// Also a second time, and as Notepad saves the file.
void ExpectCases(Format format, const std::vector<Case>& cases) {
  const auto from_notepad = [](std::string_view text) {
    std::string saved = "\ufeff";
    for (const char c : text) saved += c == '\n' ? "\r\n" : std::string(1, c);
    return saved;
  };
  for (const auto& [before, edits, after] : cases) {
    EXPECT_EQ(ResultOf(before, edits, format), after);
    EXPECT_EQ(ResultOf(after, edits, format), after);
    if (before.find('\n') == std::string::npos) continue;
    EXPECT_EQ(ResultOf(from_notepad(before), edits, format), from_notepad(after));
  }
}

void ExpectRefusals(Format format, const std::vector<Case>& cases) {
  for (const auto& [before, edits, cause] : cases)
    EXPECT_THAT(ResultOf(before, edits, format),
                testing::AllOf(testing::StartsWith("refused"), testing::HasSubstr(cause)));
}

TEST(ConfigFormats, ComeFromTheNameUnlessTheTargetSaysSo) {
  const std::vector<std::pair<std::string, Format>> names{{"a/Till.TOML", Format::kToml},
                                                          {"php.ini", Format::kIni},
                                                          {"a.b/.env", Format::kEnv},
                                                          {".env.shop", Format::kEnv}};
  for (const auto& [name, format] : names) EXPECT_EQ(FormatOf("", name, "a = 1\n").value(), format) << name;
  EXPECT_EQ(FormatOf("ini", "till.toml", "").value(), Format::kIni);
  EXPECT_THAT(FormatOf("", "till.conf", "a = 1\n").error().message, testing::HasSubstr("configFormat"));
}

TEST(ConfigFormats, YamlTakesMapsAndLosesKeys) {
  ExpectCases(
      Format::kYaml,
      {{"a: 1 # why\nz: 2\n",
        {{"a", AsJson(R"({"b": {"c": "1", "d": []}, "e": {}})")}},
        "a: # why\n  b:\n    c: \"1\"\n    d: []\n  e: {}\nz: 2\n"},
       {"a:\n  x: 1\n  y: 2\n", {{"a", AsJson(R"({"y": 2, "x": 1})")}}, "a:\n  x: 1\n  y: 2\n"},
       {"port: 80\n", {{"port", AsJson(R"("80")")}}, "port: \"80\"\n"},
       {"a: 1\n# of b\nb:\n  c: |\n    x\n\nd: 2\n",
        {{"b", kRemoved}, {"e.f", kRemoved}},
        "a: 1\n# of b\n\nd: 2\n"},
       {"a:\n  b: 1\nc: {d: 1, e: 2}\n", {{"a.b", kRemoved}, {"c.e", kRemoved}}, "a:\n  {}\nc: {d: 1}\n"},
       {"l:\n- a: 1\n  b: 2\n", {{"l[0].a", kRemoved}}, "l:\n- b: 2\n"}});
  ExpectRefusals(Format::kYaml, {{"l: [1, 2]\n", {{"l[0]", kRemoved}}, "set the whole list"},
                                 {"a: &x {b: 1}\nc:\n  <<: *x\n", {{"c.b", kRemoved}}, "merge key"}});
}

TEST(ConfigFormats, JsonTakesMapsAndLosesKeys) {
  const std::string file = "{\n  \"a\": 1,\n  \"b\": {\"c\": 2}\n}\n";
  ExpectCases(Format::kJson, {{file, {{"a", kRemoved}}, "{\n  \"b\": {\"c\": 2}\n}\n"},
                              {file, {{"b", kRemoved}}, "{\n  \"a\": 1\n}\n"},
                              {file,
                               {{"a", AsJson(R"({"x":null})")}, {"b.c", kRemoved}},
                               "{\n  \"a\": {\"x\": null},\n  \"b\": {}\n}\n"}});
}

TEST(ConfigFormats, ASecretIsAStringUnlessItReplacesAnotherType) {
  ExpectCases(Format::kYaml, {{"pin: 1\nword: x\n",
                               {{"pin", AsSecret("1234")},
                                {"word", AsSecret("null")},
                                {"x", AsSecret("1234")},
                                {"z", AsSecret("{a,b}")}},
                               "pin: 1234\nword: \"null\"\nx: \"1234\"\nz: \"{a,b}\"\n"}});
}

TEST(ConfigFormats, TomlKeepsItsTypesAndItsLayout) {
  ExpectCases(
      Format::kToml,
      {{"n = \"é\" # why\nport = 0x50\nrate = 1_0.5\nday = 2026-01-02\nraw = 'x'\n",
        {{"n", {"80"}}, {"port", {"81"}}, {"rate", {"2"}}, {"day", {"2027-03-04"}}, {"raw", {"a\\b"}}},
        "n = \"80\" # why\nport = 81\nrate = 2.0\nday = 2027-03-04\nraw = 'a\\b'\n"},
       {"s = \"\"\"\na\n\"\"\" # why\n", {{"s", {"x\n\"$(y)\""}}}, "s = \"x\\n\\\"$(y)\\\"\" # why\n"},
       {"[a]\n  x=1\n\n# of b\n[b]\n",
        {{"a.y", {"{1,2}"}}, {"b.z", {"true"}}, {"top", {"t"}}},
        "top = \"t\"\n[a]\n  x=1\n  y=[1, 2]\n\n# of b\n[b]\nz = true\n"},
       {"a.b.c = 1\n[t]\n", {{"a.x", {"2"}}}, "a.b.c = 1\na.x = 2\n[t]\n"},
       {"[p.\"io.x\".y]\nk = 1\n",
        {{"p.io\\.x.z", {"2"}}, {"q.r.s", {"3"}}},
        "[p.\"io.x\".y]\nk = 1\n\n[p.\"io.x\"]\nz = 2\n\n[q.r]\ns = 3\n"},
       {"t = { a = 1, b = 2 }\nl = [\n  1,\n]\n",
        {{"t.a", kRemoved}, {"t.c", {"3"}}, {"l[1]", {"2"}}},
        "t = { b = 2, c = 3 }\nl = [\n  1,\n  2,\n]\n"},
       {"[[s]]\nn = 1\n[[s]]\nn = 2\n[z]\n",
        {{"s[0].m", {"0"}}, {"s[2].n", {"3"}}},
        "[[s]]\nn = 1\nm = 0\n[[s]]\nn = 2\n\n[[s]]\nn = 3\n[z]\n"},
       {"k = 1\n[a]\nx = 1\n[a.b]\ny = [\n2]\n[c]\n", {{"a", kRemoved}}, "k = 1\n[c]\n"},
       {"[a]\nx = 1\n[c]\n",
        {{"a", AsJson(R"({"y": {"z": 1}, "w": "v"})")}},
        "[c]\n\n[a]\ny = { z = 1 }\nw = \"v\"\n"},
       {"a = 1", {{"a", {"2"}}, {"b", {"3"}}}, "a = 2\nb = 3\n"}});
  ExpectRefusals(Format::kToml, {{"a = 1\n", {{"a", {"null"}}}, "TOML has no null"},
                                 {"a = 1\n[\nb = hunter2\n", {}, "line 2: not valid TOML"}});
}

TEST(ConfigFormats, ACommentStaysWithItsItemWhenAListGrows) {
  ExpectCases(Format::kToml,
              {{"a = [\n  1,\n  2, # two\n]\n", {{"a[2]", {"3"}}}, "a = [\n  1,\n  2, # two\n  3,\n]\n"}});
  ExpectCases(Format::kYaml, {{"a: [1, 2 # two\n  ]\n", {{"a[2]", {"3"}}}, "a: [1, 2, # two\n  3\n  ]\n"}});
}

TEST(ConfigFormats, TomlRefusesALetterWhereItExpectsASpace) {
  EXPECT_THAT(ResultOf("a = 1 é\n", {{"a", {"2"}}}, Format::kToml), testing::HasSubstr("not valid TOML"));
}

TEST(ConfigFormats, IniKeepsItsDialect) {
  ExpectCases(
      Format::kIni,
      {{"[web]\nport = 80 ; why\nname = \"a b\"\n\n[db]\n",
        {{"web.port", {"81"}}, {"web.name", {"c; d"}}, {"web.new", {"$(x) 'y'"}}, {"db.pool", AsJson("5")}},
        "[web]\nport = 81 ; why\nname = \"c; d\"\nnew = $(x) 'y'\n\n[db]\npool = 5\n"},
       {"[Date]\n;date.timezone =\nkey:  x\n",
        {{"Date.date.timezone", {"UTC"}}, {"log.level", {"1"}}},
        "[Date]\n;date.timezone =\nkey:  x\ndate.timezone:  UTC\n\n[log]\nlevel:  1\n"},
       {"[mysqld]\n\tskip-dns\n\tuser=a\n!include x\n",
        {{"mysqld.skip-dns", {"1"}}, {"mysqld.user", kRemoved}},
        "[mysqld]\n\tskip-dns=1\n!include x\n"},
       {"net.ipv4.forward = 0\n",
        {{"net.ipv4.forward", {"1"}}, {"vm.swap", {"{a,b}"}}},
        "net.ipv4.forward = 1\nvm.swap = {a,b}\n"},
       {"[s]\na : 1\nb:2\nc : 3\n", {{"s.a", {"x"}}, {"s.b", {"y"}}, {"s.c", kRemoved}}, "[s]\na : x\nb:y\n"},
       {"[s]\nlist =\n  a\n  b\nk =\n", {{"s.list", kRemoved}, {"s.k", {"v"}}}, "[s]\nk =v\n"}});
  ExpectRefusals(Format::kIni, {{"[s]\n", {{"s.k", {"a\nb"}}}, "line break"},
                                {"[s]\n", {{"s.k", {"a ;b"}}}, "for a comment"},
                                {"[s]\n", {{"s.k", {"\"a\""}}}, "a quote"},
                                {"[s]\n", {{"s.a=b", {"c"}}}, "cannot be edited"},
                                {"[s]\n", {{"s.k", AsJson("[1]")}}, "only text"},
                                {"[s]\nk=1\nk=2\n", {{"s.k", {"3"}}}, "more than once"},
                                {"[s]\nKey=1\n", {{"s.key", {"3"}}}, "spells it \"s.Key\""},
                                {"[s]\nk=a \\\nb\n", {{"s.k", {"3"}}}, "several lines"},
                                {"[s]\n\ta = 1\n   b = 2\n", {{"s.a", kRemoved}}, "an indented line"},
                                {"[s]\n\ta = 1\n   b = 2\n", {{"s.b", kRemoved}}, "an indented line"},
                                {"[s]\nurl:a?b=c\n", {{"s.url", {"d"}}}, "or a colon"},
                                {"[s]\n[t\n", {}, "line 2: not valid INI"}});
}

TEST(ConfigFormats, EnvQuotesWhatAShellWouldExpand) {
  ExpectCases(Format::kEnv, {{"export A=1 # why\nB=\"x\"\n",
                              {{"A", {"a b"}}, {"B", {"y"}}, {"C", {"$(rm x) \"q\""}}},
                              "export A='a b' # why\nB=\"y\"\nC='$(rm x) \"q\"'\n"},
                             {"A=\"$HOME\"\nB='x\nC=y'\nD=\n",
                              {{"A", {"$HOME"}}, {"B", kRemoved}, {"D", {"it's"}}},
                              "A='$HOME'\nD=\"it's\"\n"},
                             {"A=1", {{"A", {"x\ny"}}}, "A='x\ny'"}});
  ExpectRefusals(Format::kEnv, {{"", {{"A", {"it's $x"}}}, "readers of env files disagree"},
                                {"", {{"a.b", {"1"}}}, "letters, digits and _"},
                                {"A=1\nif true; then\n", {}, "line 2: not a line of an env file"},
                                {"A='x\n", {}, "never closed"}});
}

TEST(ConfigFormats, NameTheKeysThatWereNew) {
  const Edits edits{{"s.old", {"2"}}, {"s.new", {"3"}}, {"s.gone", kRemoved}};
  for (const auto& [text, format] :
       {std::pair("s: {old: 1}", Format::kYaml), std::pair(R"({"s": {"old": 1}})", Format::kJson),
        std::pair("[s]\nold = 1", Format::kToml), std::pair("[s]\nold = 1", Format::kIni)})
    EXPECT_THAT(ApplyUpdates(text, edits, format).value().new_keys, testing::ElementsAre("s.new")) << text;
}

}  // namespace
}  // namespace edgejobs::config_edit
