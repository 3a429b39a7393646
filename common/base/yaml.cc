#include "common/base/yaml.h"

#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <set>
#include <sstream>

#include "common/base/saved_text.h"
#include "common/base/text.h"

namespace edgejobs {
namespace {

using Type = YamlNode::Type;

constexpr size_t kQuotedKeyBytesMax = 40;

// Carries our own refusal out through the parser, which has no other way to stop.
struct Refusal {
  int line;
  std::string cause;
};

struct Weight {
  size_t values = 0;
  size_t text_bytes = 0;
};

// Whether the text is one document of ours, or other people's manifests.
enum class Source { kOneDocument, kManifests };

size_t ScaleOf(Source source) { return source == Source::kManifests ? kManifestsScale : 1; }

// Builds the trees from the parser's events, and counts each value before it is stored.
class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(Source source) : source_(source) {}

  std::vector<YamlNode> TakeRoots() { return std::move(roots_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma, yaml-cpp reports empty documents without end.
    if (mark.pos == document_start_) throw Refusal{mark.line + 1, "not valid YAML: stray punctuation"};
    document_start_ = mark.pos;
    anchored_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Finish(Counted({.line = mark.line + 1}), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Finish(Counted({.type = Type::kScalar, .line = mark.line + 1, .text = value, .plain = tag == "?"}),
           anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end()) throw Refusal{mark.line + 1, "an alias refers to the value that holds it"};
    Count(found->second, open_.size(), mark.line + 1);
    YamlNode copy = found->second;
    copy.line = mark.line + 1;
    Finish(std::move(copy), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({Counted({.type = Type::kList, .line = mark.line + 1}), anchor});
  }
  void OnSequenceEnd() override { Close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({Counted({.type = Type::kMap, .line = mark.line + 1}), anchor});
  }
  void OnMapEnd() override { Close(); }

 private:
  // A list or map whose end has not come. A map's children are keys and values by turns until then.
  struct Open {
    YamlNode node;
    YAML::anchor_t anchor;
  };

  void Count(const YamlNode& node, size_t depth, int line) {
    if (depth > kYamlDepthMax) {
      throw Refusal{line, fmt::format("nesting is deeper than the limit of {} levels", kYamlDepthMax)};
    }
    ++weight_.values;
    weight_.text_bytes += node.key.size() + node.text.size();
    const size_t scale = ScaleOf(source_);
    if (weight_.values > scale * kYamlValuesMax || weight_.text_bytes > scale * kYamlTextBytesMax) {
      throw Refusal{line,
                    fmt::format("with its aliases expanded, it is over the limit of {} values or {} MiB",
                                scale * kYamlValuesMax, (scale * kYamlTextBytesMax) >> 20)};
    }
    for (const YamlNode& child : node.children) Count(child, depth + 1, line);
  }

  YamlNode Counted(YamlNode node) {
    Count(node, open_.size(), node.line);
    return node;
  }

  void Close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    if (closed.node.type == Type::kMap) closed.node.children = PairUp(std::move(closed.node.children));
    Finish(std::move(closed.node), closed.anchor);
  }

  void Finish(YamlNode node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchored_[anchor] = Counted(node);
    if (!open_.empty()) {
      open_.back().node.children.push_back(std::move(node));
    } else if (node.type != Type::kNull) {
      if (source_ == Source::kOneDocument && !roots_.empty()) {
        throw Refusal{node.line, "a second YAML document starts here; check the indentation and any \"---\""};
      }
      roots_.push_back(std::move(node));
    }
  }

  std::vector<YamlNode> PairUp(std::vector<YamlNode> keys_and_values) const {
    std::vector<YamlNode> members;
    std::vector<YamlNode> merged;
    std::map<std::string, size_t> places;
    for (size_t i = 0; i + 1 < keys_and_values.size(); i += 2) {
      YamlNode& key = keys_and_values[i];
      YamlNode& value = keys_and_values[i + 1];
      if (key.type != Type::kScalar) throw Refusal{key.line, "a key must be text"};
      value.key = std::move(key.text);
      value.line = key.line;
      if (key.plain && value.key == "<<") {
        Merge(std::move(value), merged);
      } else if (const auto [first, is_new] = places.emplace(value.key, members.size()); is_new) {
        members.push_back(std::move(value));
      } else if (source_ == Source::kManifests) {
        members[first->second] = std::move(value);
      } else {
        throw Refusal{value.line, fmt::format("duplicate key {}, first set on line {}", value.QuotedKey(),
                                              members[first->second].line)};
      }
    }
    for (YamlNode& member : merged) {
      if (places.emplace(member.key, members.size()).second) members.push_back(std::move(member));
    }
    return members;
  }

  static void Merge(YamlNode source, std::vector<YamlNode>& merged) {
    if (source.type != Type::kList && source.type != Type::kMap) {
      throw Refusal{source.line, "\"<<\" takes a map or a list of maps"};
    }
    for (YamlNode& child : source.children) {
      if (source.type == Type::kList) {
        Merge(std::move(child), merged);
      } else {
        merged.push_back(std::move(child));
      }
    }
  }

  Source source_;
  std::vector<YamlNode> roots_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, YamlNode> anchored_;
  Weight weight_;
  int document_start_ = -1;
};

tl::unexpected<Error> Explain(const YAML::Exception& error, std::string_view text) {
  const std::vector<std::string_view> lines = Split(text, '\n');
  const size_t index = std::min<size_t>(std::max(error.mark.line, 0), lines.size() - 2);
  if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
    return Invalid("line {}: the text ends inside quotes; it is cut off or a closing quote is missing",
                   index + 1);
  }
  const std::string_view indentation = lines[index].substr(0, lines[index].find_first_not_of(" \t"));
  if (indentation.find('\t') != std::string_view::npos) {
    return Invalid("line {}: indented with a tab, where YAML takes only spaces", index + 1);
  }
  // Whatever follows a colon in the library's message is quoted from the input.
  return Invalid("line {}: not valid YAML: {}", index + 1, error.msg.substr(0, error.msg.find(':')));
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

bool HoldsOnly(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(text, [&](char byte) {
    return std::isalnum(static_cast<unsigned char>(byte)) != 0 ||
           punctuation.find(byte) != std::string_view::npos;
  });
}

// What copying from a web page or a chat leaves behind. YAML would take it for part of a key or a value.
Result<> CheckPastedText(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  int number = 0;
  for (const std::string_view line : Split(text, '\n')) {
    ++number;
    if (line.starts_with("```"))
      return Invalid("line {}: a Markdown fence, which is not YAML; remove it", number);
    const size_t at = line.find(kNoBreakSpace);
    if (at == std::string_view::npos) continue;
    const std::string_view before = Trim(line.substr(0, at));
    const bool after_key = before.ends_with(':') && HoldsOnly(before.substr(0, before.size() - 1), "._- ");
    if (after_key || before.empty() || before == "-") {
      return Invalid("line {}: a no-break space stands where YAML needs an ordinary one", number);
    }
  }
  return {};
}

// yaml-cpp queues every token of a value in brackets before it reports the first, at some hundred bytes each.
Result<> CheckTokenCount(std::string_view text, size_t marks_max) {
  constexpr std::string_view kMarks = "[]{},:?&*!|>#'\"-";
  const size_t marks =
      std::ranges::count_if(text, [&](char byte) { return kMarks.find(byte) != std::string_view::npos; });
  if (marks > marks_max) return Invalid("it is over the limit of {} punctuation marks", marks_max);
  return {};
}

// JSON may write an emoji as two escapes, \ud83d\ude00, where yaml-cpp takes only the one, \U0001f600.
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

Result<std::vector<YamlNode>> ParseDocuments(std::string_view bytes, Source source) {
  auto text = DecodeSavedText(bytes);
  if (!text) return Forward(text);
  if (source == Source::kManifests) *text = JoinSurrogates(*text);
  if (!text->ends_with('\n')) *text += '\n';
  if (auto checked = CheckTokenCount(*text, ScaleOf(source) * kYamlValuesMax); !checked)
    return Forward(checked);
  if (auto checked = CheckPastedText(*text); !checked) return Forward(checked);
  try {
    // yaml-cpp 0.7 overlooks an open quote when the text ends in a newline, so a comment ends it instead.
    std::istringstream stream(*text + "#");
    YAML::Parser parser(stream);
    TreeBuilder builder(source);
    while (parser.HandleNextDocument(builder)) {
    }
    return builder.TakeRoots();
  } catch (const Refusal& refusal) {
    return Invalid("line {}: {}", refusal.line, refusal.cause);
  } catch (const YAML::Exception& error) {
    return Explain(error, *text);
  }
}

void EmitText(const std::string& text, YAML::Emitter& out) {
  static const std::set<std::string> kNotText = {"true", "false", "yes", "no", "on", "off", "y", "n", "null"};
  const bool is_word = !text.empty() && std::isalpha(static_cast<unsigned char>(text[0])) != 0 &&
                       HoldsOnly(text, "._/:-") && !kNotText.contains(ToLower(text));
  const bool is_pem = text.starts_with("-----") && text.ends_with("-----\n") && HoldsOnly(text, "+/=- \n");
  if (is_pem) {
    out << YAML::Literal;
  } else if (!is_word) {
    out << YAML::DoubleQuoted;
  }
  out << text;
}

void Emit(JsonView value, YAML::Emitter& out) {
  if (value.IsObject()) {
    out << YAML::BeginMap;
    for (const auto& [key, member] : value.Members()) {
      EmitText(key, out);
      Emit(member, out);
    }
    out << YAML::EndMap;
  } else if (value.IsArray()) {
    out << YAML::BeginSeq;
    for (const JsonView item : value.Items()) Emit(item, out);
    out << YAML::EndSeq;
  } else if (value.IsString()) {
    EmitText(value.String(), out);
  } else if (value.Exists()) {
    out << value.Dump();
  } else {
    out << YAML::Null;
  }
}

}  // namespace

const YamlNode* YamlNode::Find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &YamlNode::key);
  return type != Type::kMap || found == children.end() ? nullptr : &*found;
}

std::string YamlNode::QuotedKey() const {
  const bool is_name = key.size() <= kQuotedKeyBytesMax && HoldsOnly(key, "._-");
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
  YAML::Emitter out;
  Emit(value, out);
  return std::string(Trim(out.c_str())) + "\n";
}

}  // namespace edgejobs
