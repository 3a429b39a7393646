// The manual agrees with itself and with the code.

#include <gmock/gmock.h>

#include <cctype>
#include <set>

#include "broker-bridge/api/status.h"
#include "common/base/text.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace edgejobs::test {
namespace {

using ::testing::Contains;

// A page's lines, less its blocks of code.
std::vector<std::string> ProseOf(const std::string& path) {
  std::vector<std::string> prose;
  bool in_code = false;
  for (std::string& line : Words(Must(ReadFile(path)), '\n')) {
    const bool is_fence = Trim(line).starts_with("```");
    if (!in_code && !is_fence) prose.push_back(std::move(line));
    in_code = in_code != is_fence;
  }
  return prose;
}

// As GitHub derives them from the headings.
std::set<std::string> AnchorsOf(const std::string& path) {
  std::set<std::string> anchors;
  for (const std::string& line : ProseOf(path)) {
    if (!line.starts_with('#')) continue;
    std::string anchor;
    for (const char letter : ToLower(line.substr(line.find(' ') + 1))) {
      if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-' || letter == '_')
        anchor += letter;
      if (letter == ' ') anchor += '-';
    }
    anchors.insert(anchor);
  }
  return anchors;
}

std::vector<std::string> RelativeLinksOf(const std::string& path) {
  const std::string text = Join(ProseOf(path), "\n");
  std::vector<std::string> links;
  for (size_t at = text.find("]("); at != std::string::npos; at = text.find("](", at)) {
    at += 2;
    std::string link = text.substr(at, text.find(')', at) - at);
    if (link.find("://") == std::string::npos) links.push_back(std::move(link));
  }
  return links;
}

TEST(Docs, EveryRelativeLinkAndAnchorResolves) {
  size_t checked = 0;
  for (const std::string& page :
       Words(MustRun({"find", SourcePath("README.md"), SourcePath("docs"), "-name", "*.md"}), '\n')) {
    for (const std::string& link : RelativeLinksOf(page)) {
      SCOPED_TRACE(fmt::format("{} links to {}", page, link));
      const std::vector<std::string_view> parts = Split(link, '#');
      const std::string target =
          parts.front().empty() ? page : fmt::format("{}/{}", DirectoryOf(page), parts.front());
      EXPECT_TRUE(Exists(target));
      if (parts.size() > 1 && Exists(target)) {
        EXPECT_THAT(AnchorsOf(target), Contains(parts.back()));
      }
      ++checked;
    }
  }
  EXPECT_GT(checked, 0);
}

// What the first cell of each table row has in backticks.
std::vector<std::string> TroubleshootingEntries() {
  std::vector<std::string> entries;
  for (const std::string& line : ProseOf(SourcePath("docs/tasks/troubleshooting.md"))) {
    if (!line.starts_with("| `")) continue;
    const std::vector<std::string_view> pieces = Split(Split(line, '|').at(1), '`');
    for (size_t quoted = 1; quoted < pieces.size(); quoted += 2) entries.emplace_back(pieces[quoted]);
  }
  return entries;
}

TEST(Troubleshooting, HasEveryReasonCode) {
  const std::vector<std::string> entries = TroubleshootingEntries();
  for (size_t cause = 1; cause < api::kReasonCodeCount; ++cause) {
    EXPECT_THAT(entries, Contains(NameOf(static_cast<api::ReasonCode>(cause))));
  }
}

TEST(Troubleshooting, QuotesOnlyWhatTheProgramsSay) {
  const std::string source = MustRun({"find", SourcePath("broker-bridge"), SourcePath("common"),
                                      SourcePath("edgecore"), "-name", "*.cc", "-exec", "cat", "{}", "+"});
  for (const std::string& entry : TroubleshootingEntries()) {
    // Three dots stand for what varies.
    for (size_t start = 0; start < entry.size();) {
      const size_t end = std::min(entry.find("...", start), entry.size());
      const std::string_view piece = Trim(std::string_view(entry).substr(start, end - start));
      EXPECT_NE(source.find(piece), std::string::npos) << "no program says \"" << piece << '"';
      start = end + 3;
    }
  }
}

}  // namespace
}  // namespace edgejobs::test
