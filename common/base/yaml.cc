#include "common/base/yaml.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <iterator>
#include <map>
#include <optional>
#include <set>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/base/yaml_parser.h"

namespace edgejobs {
namespace {

using Type = YamlNode::Type;

constexpr size_t kQuotedKeyBytesMax = 40;
// YAML's limit for a key that has no "? " before it.
constexpr size_t kShortKeyBytesMax = 1024;

// Whether the text is one document of ours, or other people's manifests.
enum class Source { kOneDocument, kManifests };

size_t ScaleOf(Source source) { return source == Source::kManifests ? kManifestsScale : 1; }

// A value reaches our programs byte for byte, and a comment may be in any encoding. libyaml takes only
// printable UTF-8, so each byte that is not printable ASCII passes through it as this noncharacter and two
// hex digits.
constexpr std::string_view kByteEscape = "\uFDD0";
// Makes a comment of the rest of a line. In a value it is taken out again.
constexpr std::string_view kAddedComment = "#\uFDD0--";

std::string EscapeBytes(std::string_view text) {
  std::string escaped;
  for (const unsigned char byte : text) {
    if ((byte >= ' ' && byte <= '~') || byte == '\t') {
      escaped += static_cast<char>(byte);
    } else {
      escaped += fmt::format("{}{:02x}", kByteEscape, byte);
    }
  }
  return escaped;
}

std::string UnescapeBytes(std::string_view escaped) {
  std::string text;
  for (size_t at = 0; (at = escaped.find(kByteEscape)) != std::string_view::npos;) {
    const std::string_view digits = escaped.substr(at + kByteEscape.size(), 2);
    text.append(escaped.substr(0, at));
    if (at > 0 && escaped.substr(at - 1).starts_with(kAddedComment)) {
      text.pop_back();
    } else {
      text.append(PercentDecode(fmt::format("%{}", digits)));
    }
    escaped.remove_prefix(at + kByteEscape.size() + digits.size());
  }
  return text.append(escaped);
}

// Copying from a web page or a chat leaves these, and YAML would take one for part of a key or a value.
bool HasMisplacedNoBreakSpace(std::string_view line) {
  const size_t at = line.find("\u00A0");
  if (at == std::string_view::npos) return false;
  const std::string_view before = Trim(line.substr(0, at));
  const bool after_key =
      before.ends_with(':') && IsAlphanumericOr("._- ", before.substr(0, before.size() - 1));
  return after_key || before.empty() || before == "-";
}

// JSON may write an emoji as two escapes, \ud83d\ude00, where libyaml takes only the one, \U0001f600.
std::string JoinSurrogates(std::string_view text) {
  constexpr size_t kEscapeBytes = 6;
  const auto unit_at = [&](size_t at) {
    const std::string_view escape = text.substr(std::min(at, text.size()), kEscapeBytes);
    unsigned unit = 0;
    if (escape.starts_with("\\u"))
      std::from_chars(escape.data() + 2, escape.data() + escape.size(), unit, 16);
    return unit;
  };
  std::string joined;
  for (size_t i = 0; i < text.size(); ++i) {
    const unsigned high = text[i] == '\\' ? unit_at(i) : 0;
    if ((high & 0xFC00) == 0xD800 && (unit_at(i + kEscapeBytes) & 0xFC00) == 0xDC00) {
      joined +=
          fmt::format("\\U{:08x}", 0x10000 + ((high & 0x3FF) << 10) + (unit_at(i + kEscapeBytes) & 0x3FF));
      i += 2 * kEscapeBytes - 1;
    } else {
      joined += text[i];
    }
  }
  return joined;
}

// YAML allows a tab on a blank line, before a comment and after a list's dash. libyaml refuses all three.
std::string PrepareLine(std::string_view line) {
  const std::string_view content = Trim(line);
  const size_t indent = std::min(line.find_first_not_of(' '), line.size());
  std::string prepared = EscapeBytes(line);
  if (line.substr(indent).starts_with("-\t")) prepared[indent + 1] = ' ';
  if (!line.substr(indent).starts_with('\t') || !(content.empty() || content.starts_with('#')))
    return prepared;
  // An indented line may be part of a block of text, which must keep its tab.
  return indent == 0 ? EscapeBytes(content) : prepared.insert(indent, kAddedComment);
}

// The text that libyaml is given. It has the same lines as the file, and each ends in a newline.
Result<std::string> PrepareText(std::string_view bytes, Source source) {
  auto text = DecodeText(bytes);
  if (!text) return text;
  if (source == Source::kManifests) *text = JoinSurrogates(*text);
  if (text->ends_with('\n')) text->pop_back();

  constexpr std::string_view kMarks = "[]{},:?&*!|>#'\"-";
  const size_t marks_max = ScaleOf(source) * kYamlValuesMax;
  const size_t marks =
      std::ranges::count_if(*text, [&](char byte) { return kMarks.find(byte) != std::string_view::npos; });
  if (marks > marks_max) return Invalid("it is over the limit of {} punctuation marks", marks_max);

  std::string prepared;
  int number = 0;
  for (const std::string_view line : Split(*text, '\n')) {
    ++number;
    if (HasMisplacedNoBreakSpace(line)) {
      return Invalid("line {}: a no-break space stands where YAML needs an ordinary one", number);
    }
    prepared.append(PrepareLine(line)).append("\n");
  }
  return prepared;
}

// `text` starts on line `first_line` of the file.
tl::unexpected<Error> Explain(const YamlError& error, std::string_view text, int first_line) {
  const std::vector<std::string_view> lines = Split(text, '\n');
  const auto refuse = [&](const YamlMark& at, std::string_view cause) {
    return Invalid("line {}: {}", first_line - 1 + std::min<int>(at.line, std::ssize(lines) - 1), cause);
  };
  const bool is_bad_token = error.kind == YamlError::Kind::kBadToken;
  const std::string_view token = is_bad_token ? text.substr(error.token.offset) : "";
  if (error.at.offset == text.size() && (token.starts_with('"') || token.starts_with('\''))) {
    return refuse(error.at, "the text ends inside quotes; it is cut off or a closing quote is missing");
  }
  const std::string_view line = lines.at(error.at.line - 1);
  const std::string_view indentation = line.substr(0, line.find_first_not_of(" \t"));
  if (token.starts_with('\t') || indentation.find('\t') != std::string_view::npos) {
    return refuse(error.at, "indented with a tab, where YAML takes only spaces");
  }
  if (token.starts_with("```")) return refuse(error.at, "a Markdown fence, which is not YAML; remove it");
  return refuse(is_bad_token ? error.token : error.at, fmt::format("not valid YAML: {}", error.problem));
}

// Builds the trees from the parser's events, and counts each value before it is stored.
class TreeReader {
 public:
  TreeReader(std::string_view text, Source source) : rest_(text), source_(source) {}

  Result<std::vector<YamlNode>> ReadDocuments() {
    std::vector<YamlNode> roots;
    while (!rest_.empty()) {
      auto root = ReadDocument();
      if (!root) return Forward(root);
      if (root->type == Type::kNull) continue;
      if (source_ == Source::kOneDocument && !roots.empty()) {
        return Invalid("line {}: a second YAML document starts here; check the indentation and any \"---\"",
                       root->line);
      }
      roots.push_back(*std::move(root));
    }
    return roots;
  }

 private:
  // Each document gets a new parser, since one parser would insist on a "---" between two JSON objects.
  Result<YamlNode> ReadDocument() {
    parser_.emplace(rest_);
    anchored_.clear();
    Result<YamlNode> root = YamlNode();
    do {
      if (auto read = Advance(); !read) return Forward(read);
      if (event_.type != YamlEvent::Type::kDocumentStart) continue;
      if (auto read = Advance(); !read) return Forward(read);
      if (root = ReadValue(0); !root) return root;
    } while (event_.type != YamlEvent::Type::kDocumentEnd && event_.type != YamlEvent::Type::kTextEnd);
    rest_.remove_prefix(event_.end.offset);
    first_line_ += event_.end.line - 1;
    return root;
  }

  Result<> Advance() {
    auto event = parser_->Next();
    if (!event) return Explain(event.error(), rest_, first_line_);
    event_ = *std::move(event);
    return {};
  }

  int Line() const { return first_line_ + event_.begin.line - 1; }

  // Reads the value that starts with the current event, and stops on its last one.
  Result<YamlNode> ReadValue(size_t depth) {
    if (event_.type == YamlEvent::Type::kAlias) return ExpandAlias(depth);
    const std::string anchor = event_.anchor;
    if (!anchor.empty()) anchored_[anchor].reset();
    YamlNode node = NodeOfEvent();
    if (auto counted = Count(node, depth, node.line); !counted) return Forward(counted);
    if (node.type == Type::kList || node.type == Type::kMap) {
      if (auto read = ReadChildren(node, depth + 1); !read) return Forward(read);
    }
    if (anchor.empty() || anchored_[anchor]) return node;
    if (auto counted = Count(node, depth, node.line); !counted) return Forward(counted);
    anchored_[anchor] = node;
    return node;
  }

  YamlNode NodeOfEvent() const {
    if (event_.type == YamlEvent::Type::kListStart) return {.type = Type::kList, .line = Line()};
    if (event_.type == YamlEvent::Type::kMapStart) return {.type = Type::kMap, .line = Line()};
    static const std::set<std::string> kNulls = {"", "~", "null", "Null", "NULL"};
    const bool plain = event_.style == YamlEvent::Style::kPlain && event_.tag.empty();
    if (plain && kNulls.contains(event_.text)) return {.line = Line()};
    return {.type = Type::kScalar, .line = Line(), .text = UnescapeBytes(event_.text), .plain = plain};
  }

  Result<YamlNode> ExpandAlias(size_t depth) {
    const auto found = anchored_.find(event_.text);
    if (found == anchored_.end()) {
      return Invalid("line {}: not valid YAML: the referenced anchor is not defined", Line());
    }
    if (!found->second) return Invalid("line {}: an alias refers to the value that holds it", Line());
    if (auto counted = Count(*found->second, depth, Line()); !counted) return Forward(counted);
    YamlNode copy = *found->second;
    copy.line = Line();
    return copy;
  }

  Result<> ReadChildren(YamlNode& parent, size_t depth) {
    while (true) {
      if (auto read = Advance(); !read) return read;
      if (event_.type == YamlEvent::Type::kEnd)
        return parent.type == Type::kMap ? PairUp(parent) : Result<>();
      auto child = ReadValue(depth);
      if (!child) return Forward(child);
      parent.children.push_back(*std::move(child));
    }
  }

  Result<> Count(const YamlNode& node, size_t depth, int line) {
    if (depth > kYamlDepthMax) {
      return Invalid("line {}: nesting is deeper than the limit of {} levels", line, kYamlDepthMax);
    }
    ++values_;
    text_bytes_ += node.key.size() + node.text.size();
    const size_t scale = ScaleOf(source_);
    if (values_ > scale * kYamlValuesMax || text_bytes_ > scale * kYamlTextBytesMax) {
      return Invalid("line {}: with its aliases expanded, it is over the limit of {} values or {} MiB", line,
                     scale * kYamlValuesMax, (scale * kYamlTextBytesMax) >> 20);
    }
    for (const YamlNode& child : node.children) {
      if (auto counted = Count(child, depth + 1, line); !counted) return counted;
    }
    return {};
  }

  // Turns a map's children, which were read as alternating keys and values, into its members.
  Result<> PairUp(YamlNode& map) const {
    std::vector<YamlNode> keys_and_values = std::exchange(map.children, {});
    std::vector<YamlNode>& members = map.children;
    std::vector<YamlNode> merged;
    std::map<std::string, size_t> index_of;
    for (size_t i = 0; i + 1 < keys_and_values.size(); i += 2) {
      YamlNode& key = keys_and_values[i];
      YamlNode& value = keys_and_values[i + 1];
      if (key.type != Type::kScalar) return Invalid("line {}: a key must be text", key.line);
      value.key = std::move(key.text);
      value.line = key.line;
      if (key.plain && value.key == "<<") {
        if (auto added = AddMerged(std::move(value), merged); !added) return added;
      } else if (const auto [first, is_new] = index_of.emplace(value.key, members.size()); is_new) {
        members.push_back(std::move(value));
      } else if (source_ == Source::kManifests) {
        members[first->second] = std::move(value);
      } else {
        return Invalid("line {}: duplicate key {}, first set on line {}", value.line, value.QuotedKey(),
                       members[first->second].line);
      }
    }
    for (YamlNode& member : merged) {
      if (index_of.emplace(member.key, members.size()).second) members.push_back(std::move(member));
    }
    return {};
  }

  static Result<> AddMerged(YamlNode source, std::vector<YamlNode>& merged) {
    if (source.type != Type::kList && source.type != Type::kMap) {
      return Invalid("line {}: \"<<\" takes a map or a list of maps", source.line);
    }
    for (YamlNode& child : source.children) {
      if (source.type == Type::kMap) {
        merged.push_back(std::move(child));
      } else if (auto added = AddMerged(std::move(child), merged); !added) {
        return added;
      }
    }
    return {};
  }

  std::string_view rest_;  // From the start of the current document.
  int first_line_ = 1;     // Of `rest_`.
  Source source_;
  std::optional<YamlParser> parser_;
  YamlEvent event_;
  std::map<std::string, std::optional<YamlNode>> anchored_;  // Empty while the value is still being read.
  size_t values_ = 0;
  size_t text_bytes_ = 0;
};

Result<std::vector<YamlNode>> ParseDocuments(std::string_view bytes, Source source) {
  const auto text = PrepareText(bytes, source);
  if (!text) return Forward(text);
  return TreeReader(*text, source).ReadDocuments();
}

Json ToJson(const YamlNode& node) {
  switch (node.type) {
    case Type::kNull: return {};
    case Type::kList: return Json::ArrayOf(node.children, ToJson);
    case Type::kMap: {
      Json object = Json::Object();
      for (const YamlNode& member : node.children) object.Set(member.key, ToJson(member));
      return object;
    }
    case Type::kScalar: break;
  }
  if (!node.plain) return node.text;
  if (const std::string word = ToLower(node.text); word == "true" || word == "false") return word == "true";
  // "007" stays text, so that nothing typed is lost.
  const auto number = ParseInteger(node.text);
  return number && std::to_string(*number) == node.text ? Json(*number) : Json(node.text);
}

// JSON's quoting, but with YAML's short escapes, and with escapes for the characters that do not show.
std::string WriteQuoted(const std::string& text) {
  const std::string json = Json(text).Dump();
  std::string quoted;
  for (std::string_view rest = json; !rest.empty();) {
    size_t length = rest.starts_with('\\') ? 2 : 1;
    if (rest.starts_with("\\u00")) {
      quoted.append("\\x");
      length = 4;
    } else if (rest.starts_with('\xC2') && static_cast<unsigned char>(rest[1]) <= 0xA0) {
      quoted.append(fmt::format("\\x{:02x}", static_cast<unsigned char>(rest[1])));
      length = 2;
    } else if (rest.starts_with("\uFEFF")) {
      quoted.append("\\ufeff");
      length = 3;
    } else {
      quoted.append(rest.substr(0, length));
    }
    rest.remove_prefix(length);
  }
  return quoted;
}

std::string WriteString(const std::string& text) {
  static const std::set<std::string> kNotText = {"true", "false", "yes", "no", "on", "off", "y", "n", "null"};
  const bool is_word = !text.empty() && std::isalpha(static_cast<unsigned char>(text[0])) != 0 &&
                       IsAlphanumericOr("._/:-", text) && !text.ends_with(':') &&
                       !kNotText.contains(ToLower(text));
  return is_word ? text : WriteQuoted(text);
}

bool IsPem(std::string_view text) {
  return text.starts_with("-----") && text.ends_with("-----\n") && IsAlphanumericOr("+/=- \n", text);
}

// Appends `value` at the end of `out`. Any further lines of it start with `indent`. libyaml's emitter would
// lay out lists differently from the files that users have.
void Write(JsonView value, const std::string& indent, std::string& out) {
  const std::string inner = indent + "  ";
  std::string separator;
  if (value.IsObject()) {
    for (const auto& [key, member] : value.Members()) {
      out += std::exchange(separator, "\n" + indent);
      out += key.size() > kShortKeyBytesMax ? fmt::format("? {}\n{}", WriteString(key), indent)
                                            : WriteString(key);
      out += member.IsObject() || member.IsArray() ? ":\n" + inner : ": ";
      Write(member, inner, out);
    }
    if (separator.empty()) out += "{}";
  } else if (value.IsArray()) {
    for (const JsonView item : value.Items()) {
      out += std::exchange(separator, "\n" + indent);
      out += item.IsArray() ? "-\n" + inner : "- ";
      Write(item, inner, out);
    }
    if (separator.empty()) out += "[]";
  } else if (const std::string text = value.String(); IsPem(text) && !indent.empty()) {
    out += "|";
    for (const std::string_view line : Split(text, '\n')) {
      out += line.empty() ? "\n" : fmt::format("\n{}{}", indent, line);
    }
  } else if (value.IsString()) {
    out += WriteString(text);
  } else {
    out += value.Exists() ? value.Dump() : "~";
  }
}

}  // namespace

const YamlNode* YamlNode::Find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &YamlNode::key);
  return type != Type::kMap || found == children.end() ? nullptr : &*found;
}

std::string YamlNode::QuotedKey() const {
  const bool is_name = key.size() <= kQuotedKeyBytesMax && IsAlphanumericOr("._-", key);
  return is_name ? fmt::format("\"{}\"", key) : "(not shown: it is long or has unusual characters)";
}

Result<YamlNode> ParseYamlTree(std::string_view bytes) {
  auto documents = ParseDocuments(bytes, Source::kOneDocument);
  if (!documents) return Forward(documents);
  return documents->empty() ? YamlNode() : std::move(documents->front());
}

Result<std::vector<YamlNode>> ParseYamlManifests(std::string_view bytes) {
  return ParseDocuments(bytes, Source::kManifests);
}

Result<Json> ParseYaml(std::string_view bytes) {
  const auto tree = ParseYamlTree(bytes);
  if (!tree) return Forward(tree);
  return ToJson(*tree);
}

std::string WriteYaml(JsonView value) {
  std::string text;
  Write(value, "", text);
  return std::string(Trim(text)) + "\n";
}

}  // namespace edgejobs
