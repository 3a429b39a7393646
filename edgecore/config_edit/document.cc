#include "edgecore/config_edit/document.h"

#include <yaml.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/invariant.h"
#include "common/base/yaml.h"

namespace edgejobs::config_edit {
namespace {

using Style = Value::Style;
using Type = Value::Type;

std::string TextOf(const yaml_char_t* text) { return text ? reinterpret_cast<const char*>(text) : ""; }

void MarkShared(Value& value, const std::set<size_t>& shared_offsets) {
  value.source.shared = shared_offsets.contains(value.source.begin);
  for (Value& child : value.children) MarkShared(child, shared_offsets);
}

class Reader {
 public:
  explicit Reader(std::string_view text) : text_(text) {
    Invariant(yaml_parser_initialize(&parser_) != 0, "libyaml has memory");
    yaml_parser_set_encoding(&parser_, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(
        &parser_, reinterpret_cast<const unsigned char*>(text.empty() ? "" : text.data()), text.size());
    for (size_t at = 0; at < text.size(); ++at) {
      if ((static_cast<unsigned char>(text[at]) & 0xc0) != 0x80)
        offsets_.push_back(static_cast<uint32_t>(at));
    }
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  Result<Value> ReadStream() {
    if (auto read = Advance(2); !read) return Forward(read);
    if (event_.type == YAML_STREAM_END_EVENT) return ReadPlainScalar("");
    if (auto read = Advance(); !read) return Forward(read);
    auto root = ReadValue(0);
    if (!root) return root;
    if (auto read = Advance(2); !read) return Forward(read);
    if (event_.type != YAML_STREAM_END_EVENT) return Refuse("a file with several documents cannot be edited");
    MarkShared(*root, shared_offsets_);
    return root;
  }

 private:
  Result<> Advance(int events = 1) {
    for (; events > 0; --events) {
      yaml_event_delete(&event_);
      if (yaml_parser_parse(&parser_, &event_) != 0) continue;
      const char* problem = parser_.problem ? parser_.problem : "out of memory";
      if (parser_.error == YAML_READER_ERROR) return Invalid("not UTF-8 text: {}", problem);
      if (text_.substr(Offset(parser_.problem_mark)).starts_with('\t')) problem = "it is indented with a tab";
      return Invalid("line {}: not valid YAML: {}", parser_.problem_mark.line + 1, problem);
    }
    return {};
  }

  tl::unexpected<Error> Refuse(std::string_view why) const {
    return Invalid("line {}: {}", event_.start_mark.line + 1, why);
  }

  // libyaml counts characters.
  size_t Offset(const yaml_mark_t& mark) const {
    return mark.index < offsets_.size() ? offsets_[mark.index] : text_.size();
  }

  Value::Source SourceOfEvent(Style style, const yaml_char_t* anchor) {
    if (anchor) anchors_[TextOf(anchor)] = Offset(event_.start_mark);
    return {style, Offset(event_.start_mark), Offset(event_.end_mark)};
  }

  // Reads the value that starts with the current event, and stops on its last one.
  Result<Value> ReadValue(size_t depth) {
    if (depth > kYamlDepthMax) return Refuse(fmt::format("over the limit of {} levels", kYamlDepthMax));
    if (++values_ > kYamlValuesMax) return Refuse(fmt::format("over the limit of {} values", kYamlValuesMax));
    if (event_.type == YAML_SCALAR_EVENT) return ReadScalar();
    if (event_.type == YAML_ALIAS_EVENT) return ReadAlias();
    if (event_.type == YAML_MAPPING_START_EVENT) {
      const auto& map = event_.data.mapping_start;
      const Style style = map.style == YAML_FLOW_MAPPING_STYLE ? Style::kFlow : Style::kBlock;
      return ReadChildren({.type = Type::kMap, .source = SourceOfEvent(style, map.anchor)}, depth);
    }
    const auto& list = event_.data.sequence_start;
    const Style style = list.style == YAML_FLOW_SEQUENCE_STYLE ? Style::kFlow : Style::kBlock;
    return ReadChildren({.type = Type::kList, .source = SourceOfEvent(style, list.anchor)}, depth);
  }

  std::string ScalarText() const {
    return {reinterpret_cast<const char*>(event_.data.scalar.value), event_.data.scalar.length};
  }

  Value ReadScalar() {
    const auto& scalar = event_.data.scalar;
    const std::string tag = TextOf(scalar.tag);
    const bool plain = scalar.style == YAML_PLAIN_SCALAR_STYLE;
    const bool block = scalar.style == YAML_LITERAL_SCALAR_STYLE || scalar.style == YAML_FOLDED_SCALAR_STYLE;
    Value value = plain && tag.empty() ? ReadPlainScalar(ScalarText()) : Value{Type::kString, ScalarText()};
    if (!tag.empty() && tag != YAML_STR_TAG) value = {Type::kOther, tag + " " + value.text};
    value.source = SourceOfEvent(plain ? Style::kPlain : Style::kQuoted, scalar.anchor);
    if (block) {
      value.source.style = Style::kBlockScalar;
      if (text_[value.source.end - 1] == '\n') --value.source.end;
      if (text_[value.source.end - 1] == '\r') --value.source.end;
    }
    return value;
  }

  Result<Value> ReadAlias() {
    const auto anchor = anchors_.find(TextOf(event_.data.alias.anchor));
    if (anchor == anchors_.end()) return Refuse("not valid YAML: an alias has no anchor before it");
    shared_offsets_.insert(anchor->second);
    return Value{
        .type = Type::kAlias, .text = anchor->first, .source = SourceOfEvent(Style::kPlain, nullptr)};
  }

  Result<Value> ReadMember(size_t depth) {
    if (event_.type != YAML_SCALAR_EVENT) {
      return Refuse("a file with a list, a map or an alias for a key cannot be edited");
    }
    std::string key = ScalarText();
    const Value::Source key_source = SourceOfEvent(Style::kPlain, event_.data.scalar.anchor);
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
      if (event_.type == YAML_MAPPING_END_EVENT || event_.type == YAML_SEQUENCE_END_EVENT) break;
      auto child = parent.type == Type::kMap ? ReadMember(depth + 1) : ReadValue(depth + 1);
      if (!child) return child;
      parent.children.push_back(std::move(*child));
    }
    // A block's end mark lies past the comments that follow it, which belong to what comes next.
    const bool block = parent.source.style == Style::kBlock && !parent.children.empty();
    parent.source.end = block ? parent.children.back().source.end : Offset(event_.end_mark);
    return parent;
  }

  std::string_view text_;
  std::vector<uint32_t> offsets_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::map<std::string, size_t> anchors_;
  std::set<size_t> shared_offsets_;
  size_t values_ = 0;
};

}  // namespace

Result<Value> ParseDocument(std::string_view text) { return Reader(text).ReadStream(); }

}  // namespace edgejobs::config_edit
