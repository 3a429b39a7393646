#include "broker-bridge/cli/setup/node_list.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "broker-bridge/api/selector.h"
#include "common/base/saved_text.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/enroll/device_keys.h"

namespace edgejobs::cli {
namespace {

using api::IsLabelKey;
using api::IsLabelValue;
using Cells = std::vector<std::string>;

constexpr size_t kQuotedBytesMax = 80;
constexpr size_t kTitleLinesMax = 10;
constexpr std::string_view kSeparators = " \t,;|";
constexpr auto kNameHeadings = std::to_array<std::string_view>(
    {"name", "node", "nodename", "node name", "node_name", "hostname", "device"});

struct Line {
  int number;
  std::string_view text;
};

// A table's first row. A column is the names, or the values of the label that heads it.
struct Heading {
  std::string separators;
  Cells columns;
  size_t name_column = 0;
};

std::string Quoted(std::string_view text) {
  return fmt::format("\"{}\"", Printable(Shorten(text, kQuotedBytesMax)));
}

// No name or label holds a quote, so quotes only group.
Cells CellsOf(std::string_view line, std::string_view separators) {
  Cells cells(1);
  bool quoted = false;
  for (const char byte : line) {
    if (byte == '"') {
      quoted = !quoted;
    } else if (!quoted && separators.find(byte) != std::string_view::npos) {
      cells.emplace_back();
    } else {
      cells.back() += byte;
    }
  }
  for (std::string& cell : cells) cell = std::string(Trim(cell));
  return cells;
}

// What stands between separators of any kind.
Cells WordsOf(std::string_view text) {
  std::string bare(text);
  std::erase(bare, '"');
  Cells words = CellsOf(bare, kSeparators);
  std::erase(words, "");
  return words;
}

// Without comments, empty rows, and Excel's note of its separator.
std::vector<Line> LinesOf(std::string_view text) {
  std::vector<Line> lines;
  int number = 0;
  for (std::string_view line : Split(text, '\n')) {
    ++number;
    line = line.substr(0, std::min(line.find(" #"), line.find("\t#")));
    const Cells words = WordsOf(line);
    if (!words.empty() && !words[0].starts_with('#') && !words[0].starts_with("sep="))
      lines.push_back({number, line});
  }
  return lines;
}

std::optional<Heading> HeadingOf(std::string_view line) {
  if (line.find('=') != std::string_view::npos) return std::nullopt;
  const size_t first = line.find_first_of(kSeparators.substr(1));
  Heading heading{first != std::string_view::npos ? std::string(1, line[first]) : ""};
  heading.columns = CellsOf(line, heading.separators);
  for (const std::string_view wanted : kNameHeadings) {
    const auto found = std::ranges::find(heading.columns, wanted, ToLower);
    heading.name_column = found - heading.columns.begin();
    if (found != heading.columns.end()) return heading;
  }
  return std::nullopt;
}

Result<ListedNode> NodeOf(const std::string& name, const Cells& labels) {
  if (auto checked = CheckNodeName(name); !checked) return checked.error().In(Quoted(name));
  ListedNode node{name};
  for (const std::string& label : labels) {
    if (auto added = AddLabel(label, node.labels); !added) return Forward(added);
  }
  return node;
}

Result<ListedNode> ReadPlainLine(std::string_view line) {
  const Cells words = WordsOf(line);
  auto node = NodeOf(words.front(), {words.begin() + 1, words.end()});
  if (node || words.size() == 1 || line.find('=') != std::string_view::npos) return node;
  return Invalid("{}. A table needs a heading with commas, semicolons or tabs, and a column called \"name\"",
                 node.error().message);
}

Result<ListedNode> ReadRow(std::string_view line, const Heading& heading) {
  Cells cells = CellsOf(line, heading.separators);
  cells.resize(std::max(cells.size(), heading.columns.size()));
  Cells labels;
  for (size_t column = 0; column < cells.size(); ++column) {
    if (column == heading.name_column || cells[column].empty()) continue;
    const std::string key = column < heading.columns.size() ? heading.columns[column] : "";
    if (key.empty() || ToLower(key) == "labels") {
      std::ranges::move(WordsOf(cells[column]), std::back_inserter(labels));
    } else {
      labels.push_back(fmt::format("{}={}", key, cells[column]));
    }
  }
  // Under a heading of one column, a line is as it would be under none.
  if (heading.separators.empty()) return ReadPlainLine(line);
  return NodeOf(cells[heading.name_column], labels);
}

// Removes the heading and any title from `lines`. Only the first line can be a heading of one column: further
// down, that is a node called "node".
std::optional<Heading> TakeHeading(std::vector<Line>& lines, NodeList& list) {
  for (size_t place = 0; place < std::min(lines.size(), kTitleLinesMax + 1); ++place) {
    auto heading = HeadingOf(lines[place].text);
    if (!heading || (place > 0 && WordsOf(lines[place].text).size() == 1)) continue;
    for (size_t title = 0; title < place; ++title) list.title_lines.push_back(lines[title].number);
    lines.erase(lines.begin(), lines.begin() + static_cast<ptrdiff_t>(place) + 1);
    return heading;
  }
  return std::nullopt;
}

}  // namespace

Result<NodeList> ParseNodeList(std::string_view bytes) {
  const auto text = DecodeSavedText(bytes);
  if (!text) return Invalid("{}; save it as text or as CSV, in UTF-8", text.error().message);
  NodeList list;
  std::vector<Line> lines = LinesOf(*text);
  const std::optional<Heading> heading = TakeHeading(lines, list);
  std::map<std::string, int> line_of;
  for (const auto& [number, line] : lines) {
    if (heading && CellsOf(line, heading->separators) == heading->columns) continue;
    auto node = heading ? ReadRow(line, *heading) : ReadPlainLine(line);
    if (!node) return node.error().In(fmt::format("line {}", number));
    if (const auto [earlier, added] = line_of.emplace(node->name, number); !added) {
      return Invalid("line {}: {} is also on line {}", number, node->name, earlier->second);
    }
    list.nodes.push_back(*std::move(node));
  }
  if (list.nodes.empty()) return Invalid("it names no node");
  return list;
}

Result<> AddLabel(std::string_view label, StringMap& labels) {
  const size_t equals = label.find('=');
  if (equals == std::string_view::npos) return Invalid("{} is not KEY=VALUE", Quoted(label));
  const std::string_view key = label.substr(0, equals);
  const std::string_view value = label.substr(equals + 1);
  if (!IsLabelKey(key) || !IsLabelValue(value)) {
    return Invalid(
        "{} is not a label: its {} must be up to 63 letters, digits, '-', '_' and '.', with a letter or "
        "digit at each end",
        Quoted(label), IsLabelKey(key) ? "value" : "key");
  }
  if (labels.emplace(key, value).first->second != value) return Invalid("the label {} has two values", key);
  return {};
}

}  // namespace edgejobs::cli
