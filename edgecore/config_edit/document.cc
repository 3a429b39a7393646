#include "edgecore/config_edit/document.h"

#include <map>
#include <set>

#include "common/base/yaml.h"

namespace edgejobs::config_edit {
namespace {

using Event = YamlEvent::Type;
using Style = Value::Style;
using Type = Value::Type;

constexpr std::string_view kStringTag = "tag:yaml.org,2002:str";

void MarkShared(Value& value, const std::set<size_t>& shared_offsets) {
  value.source.shared = shared_offsets.contains(value.source.begin);
  for (Value& child : value.children) MarkShared(child, shared_offsets);
}

class Reader {
 public:
  explicit Reader(std::string_view text) : text_(text), parser_(text) {}

  Result<Value> ReadStream() {
    if (auto read = Advance(); !read) return Forward(read);
    if (event_.type == Event::kTextEnd) return ReadPlainScalar("");
    if (auto read = Advance(); !read) return Forward(read);
    auto root = ReadValue(0);
    if (!root) return root;
    if (auto read = Advance(2); !read) return Forward(read);
    if (event_.type != Event::kTextEnd) return Refuse("a file with several documents cannot be edited");
    MarkShared(*root, shared_offsets_);
    return root;
  }

 private:
  Result<> Advance(int events = 1) {
    for (; events > 0; --events) {
      auto event = parser_.Next();
      if (!event) return Explain(event.error());
      event_ = *std::move(event);
    }
    return {};
  }

  tl::unexpected<Error> Explain(const YamlError& error) const {
    if (error.kind == YamlError::Kind::kEncoding) return Invalid("not UTF-8 text: {}", error.problem);
    const bool at_tab = text_.substr(error.at.offset).starts_with('\t');
    return Invalid("line {}: not valid YAML: {}", error.at.line,
                   at_tab ? "it is indented with a tab" : error.problem);
  }

  tl::unexpected<Error> Refuse(std::string_view why) const {
    return Invalid("line {}: {}", event_.begin.line, why);
  }

  Value::Source SourceOfEvent() {
    if (!event_.anchor.empty()) anchors_[event_.anchor] = event_.begin.offset;
    return {event_.style, event_.begin.offset, event_.end.offset};
  }

  // Reads the value that starts with the current event, and stops on its last one.
  Result<Value> ReadValue(size_t depth) {
    if (depth > kYamlDepthMax) return Refuse(fmt::format("over the limit of {} levels", kYamlDepthMax));
    if (++values_ > kYamlValuesMax) return Refuse(fmt::format("over the limit of {} values", kYamlValuesMax));
    if (event_.type == Event::kScalar) return ReadScalar();
    if (event_.type == Event::kAlias) return ReadAlias();
    const Type type = event_.type == Event::kMapStart ? Type::kMap : Type::kList;
    return ReadChildren({.type = type, .source = SourceOfEvent()}, depth);
  }

  Value ReadScalar() {
    const std::string& tag = event_.tag;
    const bool plain = event_.style == Style::kPlain && tag.empty();
    Value value = plain ? ReadPlainScalar(event_.text) : Value{Type::kString, event_.text};
    if (!tag.empty() && tag != kStringTag) value = {Type::kOther, tag + " " + value.text};
    value.source = SourceOfEvent();
    if (event_.style == Style::kBlockScalar) {
      if (text_[value.source.end - 1] == '\n') --value.source.end;
      if (text_[value.source.end - 1] == '\r') --value.source.end;
    }
    return value;
  }

  Result<Value> ReadAlias() {
    const auto anchor = anchors_.find(event_.text);
    if (anchor == anchors_.end()) return Refuse("not valid YAML: an alias has no anchor before it");
    shared_offsets_.insert(anchor->second);
    return Value{.type = Type::kAlias, .text = anchor->first, .source = SourceOfEvent()};
  }

  Result<Value> ReadMember(size_t depth) {
    if (event_.type != Event::kScalar) {
      return Refuse("a file with a list, a map or an alias for a key cannot be edited");
    }
    std::string key = event_.text;
    const Value::Source key_source = SourceOfEvent();
    if (auto read = Advance(); !read) return Forward(read);
    auto member = ReadValue(depth);
    if (!member) return member;
    member->key = std::move(key);
    member->source.key_begin = key_source.begin;
    member->source.key_end = key_source.end;
    return member;
  }

  Result<Value> ReadChildren(Value parent, size_t depth) {
    while (true) {
      if (auto read = Advance(); !read) return Forward(read);
      if (event_.type == Event::kEnd) break;
      auto child = parent.type == Type::kMap ? ReadMember(depth + 1) : ReadValue(depth + 1);
      if (!child) return child;
      parent.children.push_back(std::move(*child));
    }
    // A block's end mark lies past the comments that follow it, which belong to what comes next.
    const bool block = parent.source.style == Style::kBlock && !parent.children.empty();
    parent.source.end = block ? parent.children.back().source.end : event_.end.offset;
    return parent;
  }

  std::string_view text_;
  YamlParser parser_;
  YamlEvent event_;
  std::map<std::string, size_t> anchors_;
  std::set<size_t> shared_offsets_;
  size_t values_ = 0;
};

}  // namespace

Result<Value> ParseDocument(std::string_view text) { return Reader(text).ReadStream(); }

}  // namespace edgejobs::config_edit
