#include "broker-bridge/cli/setup/enroll_input.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>

#include "broker-bridge/api/selector.h"
#include "broker-bridge/api/window.h"
#include "common/base/files.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/enroll/device_keys.h"
#include "common/protocol/topics.h"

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
constexpr auto kTimeZoneKeys =
    std::to_array<std::string_view>({"timezone", "time zone", "time-zone", "time_zone"});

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

// Adds KEY=VALUE, if it is a valid label and `labels` has no other value for the key.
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

Result<> CheckTimeZone(std::string_view name) { return WithoutValue(api::LoadTimeZone(name)); }

// Adds a label, or the time zone.
Result<> AddProperty(std::string_view property, ListedNode& node) {
  const size_t equals = property.find('=');
  if (equals == std::string_view::npos ||
      std::ranges::count(kTimeZoneKeys, ToLower(property.substr(0, equals))) == 0)
    return AddLabel(property, node.labels);
  const std::string_view zone = property.substr(equals + 1);
  if (!node.time_zone.empty() && node.time_zone != zone) return Invalid("it has two time zones");
  node.time_zone = zone;
  return CheckTimeZone(zone);
}

Result<ListedNode> NodeOf(const std::string& name, const Cells& labels) {
  if (auto checked = CheckNodeName(name); !checked) return checked.error().In(Quoted(name));
  ListedNode node{name};
  for (const std::string& label : labels) {
    if (auto added = AddProperty(label, node); !added) return Forward(added);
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
  for (size_t index = 0; index < std::min(lines.size(), kTitleLinesMax + 1); ++index) {
    auto heading = HeadingOf(lines[index].text);
    if (!heading || (index > 0 && WordsOf(lines[index].text).size() == 1)) continue;
    for (size_t title = 0; title < index; ++title) list.title_lines.push_back(lines[title].number);
    lines.erase(lines.begin(), lines.begin() + static_cast<ptrdiff_t>(index) + 1);
    return heading;
  }
  return std::nullopt;
}

// A file's name has at most 255 bytes, and must leave room for its endings.
constexpr size_t kFileStemBytesMax = 200;

Result<std::string> ReadInput(const std::string& path) { return ReadFile(path == "-" ? "/dev/stdin" : path); }

Result<JoinRequest> ReadRequest(const std::string& path) {
  const auto bytes = ReadInput(path);
  if (!bytes) return Forward(bytes);
  auto request = ParseJoinRequest(*bytes);
  if (request) return request;
  return Invalid("the request {}: {}. Copy it again as `edgejobs-edgecore request` printed it", path,
                 request.error().message);
}

}  // namespace

Result<NodeList> ParseNodeList(std::string_view bytes) {
  const auto text = DecodeText(bytes);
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
  if (list.nodes.empty()) return Invalid("it lists no nodes");
  return list;
}

Result<> CheckOutput(std::string_view path) {
  if (path == "-" || path.ends_with('/'))
    return Invalid("must be the path of a file; for a directory, use --output-dir");
  return {};
}

Result<> CheckLabel(std::string_view label) {
  StringMap labels;
  return AddLabel(label, labels);
}

Result<StringMap> ParseLabels(const std::vector<std::string>& labels) {
  StringMap parsed;
  for (const std::string& label : labels) {
    if (auto added = AddLabel(label, parsed); !added) return Forward(added);
  }
  return parsed;
}

void NodeListFlags::Declare(Settings& command) {
  command.Add("name", "The names of the nodes", names_).Positional().Check(CheckNodeName);
  command.Add("from", "A text or CSV file that lists nodes, with a name and any labels on each line", list_)
      .ValueName("FILE");
  command.Add("label", "A label for every EdgeNode; may be repeated", labels_)
      .ValueName("KEY=VALUE")
      .Check(CheckLabel);
  command
      .Add("time-zone", "Where the devices are, such as Europe/Berlin, for jobs with --time-zone node",
           time_zone_)
      .ValueName("ZONE")
      .Check(CheckTimeZone);
}

Result<ListedNode> NodeListFlags::Common() const {
  const auto labels = ParseLabels(labels_);
  return labels ? Result<ListedNode>({"", *labels, time_zone_}) : Forward(labels);
}

Result<std::vector<ListedNode>> NodeListFlags::Load() const {
  const auto common = Common();
  if (!common) return Forward(common);
  const auto bytes = HasList() ? ReadInput(list_) : "";
  if (!bytes) return Forward(bytes);
  auto list = HasList() ? ParseNodeList(*bytes) : NodeList();
  if (!list) return list.error().In(list_);
  for (const int line : list->title_lines) {
    fmt::print(stderr, "warning: {}: line {} is above the table's heading, so it is skipped as a title\n",
               list_, line);
  }
  std::vector<ListedNode> nodes;
  nodes.reserve(names_.size() + list->nodes.size());
  for (const std::string& name : names_) nodes.push_back({name});
  nodes.insert(nodes.end(), list->nodes.begin(), list->nodes.end());
  std::set<std::string> names;
  for (ListedNode& node : nodes) {
    if (!names.insert(node.name).second) return Invalid("{} is named twice", node.name);
    node.labels.insert(common->labels.begin(), common->labels.end());
    if (node.time_zone.empty()) node.time_zone = common->time_zone;
  }
  return nodes;
}

void EnrollFlags::Declare(Settings& command) {
  listed_.Declare(command);
  command
      .Add("request",
           "The output of `edgejobs-edgecore request`, for a device that made its own keys; may be repeated",
           requests_)
      .ValueName("FILE")
      .Verbatim();
  command.Add("output", "Where to write one node's join file", file_)
      .Short('o')
      .ValueName("FILE")
      .Check(CheckOutput);
  command
      .Add("output-dir", "Where to write NAME.join for each node (default: the current directory)",
           directory_)
      .ValueName("DIR");
}

// Names and requests together must agree, so that no key is made here for a device that has its own.
Result<> EnrollFlags::AddRequests(std::vector<NodeToEnroll>& nodes) const {
  for (const std::string& path : requests_) {
    const auto request = ReadRequest(path);
    if (!request) return Forward(request);
    auto node = std::ranges::find(nodes, request->node, &NodeToEnroll::name);
    if (node == nodes.end()) {
      if (NamesNodes())
        return Invalid("the request {} is for {}, which you did not name", path, request->node);
      const ListedNode common = listed_.Common().value();
      node = nodes.insert(node, {request->node, common.labels, common.time_zone});
    }
    if (node->request) return Invalid("two requests are for {}", request->node);
    node->request = *request;
  }
  const auto bare = std::ranges::find_if(nodes, [](const NodeToEnroll& one) { return !one.request; });
  if (!requests_.empty() && bare != nodes.end()) return Invalid("no --request was given for {}", bare->name);
  return {};
}

Result<std::vector<NodeToEnroll>> EnrollFlags::Load() const {
  if (!NamesNodes() && requests_.empty()) return Invalid("name a node, or give --from or --request");
  if (!file_.empty() && !directory_.empty()) return Invalid("give only one of --output and --output-dir");
  const auto listed = listed_.Load();
  if (!listed) return Forward(listed);
  std::vector<NodeToEnroll> nodes;
  for (const ListedNode& node : *listed) nodes.push_back({node.name, node.labels, node.time_zone});
  if (auto added = AddRequests(nodes); !added) return Forward(added);
  if (nodes.size() > 1 && !file_.empty())
    return Invalid("each node has its own join file, so give --output-dir");
  for (NodeToEnroll& node : nodes) {
    const std::string& name = node.name;
    node.path = !file_.empty()
                    ? file_
                    : fmt::format("{}/{}.join", directory_.empty() ? "." : directory_,
                                  name.size() <= kFileStemBytesMax ? name : protocol::WireName(name));
  }
  return nodes;
}

}  // namespace edgejobs::cli
