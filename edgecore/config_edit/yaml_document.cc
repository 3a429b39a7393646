#include "edgecore/config_edit/yaml_document.h"

#include <algorithm>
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

using Style = Value::Style;
using Type = Value::Type;

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kUsualIndent = 2;

bool IsBlock(const Value& value, Type type) {
  return value.type == type && value.source.style == Style::kBlock;
}

const Value& LastLeaf(const Value& value) {
  return value.source.style == Style::kBlock ? LastLeaf(value.children.back()) : value;
}

// A block scalar that ends a file without a line break would gain one from a line added after it. The
// indicator `-` drops that again.
void StripFinalBreak(std::string& text, const Value& scalar) {
  const size_t header = text.find_first_of("|>", scalar.source.begin) + 1;
  const size_t chomping = text.find_first_not_of("123456789", header);
  if (chomping == kNone || text[chomping] == '-') return;
  text.replace(chomping, text[chomping] == '+' ? 1 : 0, "-");
}

}  // namespace

Result<Value> ParseYamlDocument(std::string_view text) { return Reader(text).ReadStream(); }

Splicer::Splicer(std::string_view text, const Value& root)
    : text_(text), line_break_(LineBreakOf(text)), indent_(kUsualIndent) {
  const auto nested = std::find_if(root.children.begin(), root.children.end(),
                                   [](const Value& member) { return IsBlock(member, Type::kMap); });
  if (nested == root.children.end()) return;
  const size_t outer = Column(nested->source.key_begin);
  const size_t inner = Column(nested->children.front().source.key_begin);
  if (inner > outer) indent_ = inner - outer;
}

std::string Splicer::Replace(const Value& parent, const Value& old, const Value& fresh) const {
  const Value::Source& at = old.source;
  if (IsBlock(old, Type::kList) && fresh.type == Type::kList && !fresh.children.empty() &&
      text_[at.begin] == '-') {
    std::string items;
    for (const Value& item : fresh.children) {
      items += (items.empty() ? "" : NewLine(Column(at.begin))) + WriteItem(item, Column(at.begin));
    }
    return Put(at.begin, LineEnd(ContentEnd(old)), items);
  }
  if (IsBlock(parent, Type::kMap) && (at.style == Style::kBlock || fresh.type == Type::kMap)) {
    return ReplaceBlockMember(old, fresh);
  }
  const bool keep_quotes = at.style == Style::kQuoted && fresh.type == Type::kString;
  std::string piece = keep_quotes ? WriteQuoted(fresh.text) : WriteInline(fresh);
  if (at.style == Style::kBlockScalar) piece += CommentAfter(at.begin);
  if (at.begin != at.end) return Put(at.begin, ContentEnd(old), piece);

  const bool lacks_colon =
      parent.type == Type::kMap && text_.substr(at.key_end, at.begin - at.key_end).find(':') == kNone;
  if (lacks_colon) return Put(at.key_end, at.key_end, ": " + piece);
  return Put(at.begin, at.end, text_[at.begin - 1] == ' ' ? piece : " " + piece);
}

// The value moves to or from the lines under its key, so a comment on the key's line has to be carried over.
std::string Splicer::ReplaceBlockMember(const Value& old, const Value& fresh) const {
  const size_t after_colon = std::min(text_.find(':', old.source.key_end), text_.size() - 1) + 1;
  const std::string comment = CommentAfter(after_colon);
  const size_t end = LineEnd(std::max(after_colon, ContentEnd(old)));
  if (!HasMembers(fresh)) return Put(after_colon, end, " " + WriteInline(fresh) + comment);
  const size_t column = Column(old.source.key_begin) + indent_;
  return Put(after_colon, end, comment + NewLine(column) + WriteMembers(fresh, column));
}

std::string Splicer::Append(const Value& parent, const Value& fresh) const {
  const bool is_map = parent.type == Type::kMap;
  if (parent.source.style == Style::kFlow) {
    const std::string piece = (is_map ? WriteString(fresh.key) + ": " : "") + WriteInline(fresh);
    if (parent.children.empty()) return Put(parent.source.end - 1, parent.source.end - 1, piece);
    const size_t end = parent.children.back().source.end;
    if (text_[end - 1] == ':') return Put(end, end, " , " + piece);
    return HasCommentAfter(text_, end) ? AppendInBrackets(text_, parent, piece) : Put(end, end, ", " + piece);
  }
  const size_t column = is_map ? Column(parent.children.front().source.key_begin) : DashColumn(parent);
  const size_t end = LineEnd(parent.source.end);
  std::string text =
      Put(end, end, NewLine(column) + (is_map ? WriteMember(fresh, column) : WriteItem(fresh, column)));
  const Value& last = LastLeaf(parent);
  if (last.source.style == Style::kBlockScalar && last.source.end == text_.size() &&
      !last.text.ends_with('\n')) {
    StripFinalBreak(text, last);
  }
  return text;
}

std::string Splicer::Remove(const Value& map, const Value& member) const {
  if (map.source.style == Style::kFlow) return RemoveFromBrackets(text_, map, member);
  const size_t begin = member.source.key_begin;
  const size_t end = std::max(member.source.key_end, ContentEnd(member));
  if (map.children.size() == 1) return Put(begin, LineEnd(end), "{}");
  const size_t line = LineStart(text_, begin);
  if (text_.find_first_not_of(' ', line) == begin) return Put(line, NextLineStart(text_, end), "");
  // It shares its line with the dash of a list, which passes to the next member.
  return Put(begin, std::min(text_.find_first_not_of(' ', NextLineStart(text_, end)), text_.size()), "");
}

std::string Splicer::Begin(const Value& member) const {
  const bool at_line_start = Column(text_.size()) == 0;
  return std::string(text_) + (at_line_start ? "" : NewLine(0)) + WriteMember(member, 0) + NewLine(0);
}

size_t Splicer::Column(size_t at) const { return at - LineStart(text_, at); }

// A list with an anchor or a tag begins at that, and has its first dash on a later line.
size_t Splicer::DashColumn(const Value& list) const {
  size_t at = list.source.begin;
  while (at < text_.size() && text_[at] != '-') at = text_.find_first_not_of(" \t\r\n", LineEnd(at));
  return Column(std::min(at, text_.size()));
}

// Leaves out the blank lines that a block scalar ends with, since they set off what follows.
size_t Splicer::ContentEnd(const Value& value) const {
  if (LastLeaf(value).source.style != Style::kBlockScalar) return value.source.end;
  return LineEnd(text_.find_last_not_of(" \r\n", value.source.end - 1));
}

// The comment on the rest of a line that holds no quoted text, with the space before it.
std::string Splicer::CommentAfter(size_t at) const {
  const std::string_view line = text_.substr(at, LineEnd(at) - at);
  const size_t mark = std::min(line.find(" #"), line.find("\t#"));
  if (mark == kNone) return "";
  return std::string(line.substr(line.find_last_not_of(" \t", mark) + 1));
}

std::string Splicer::NewLine(size_t column) const {
  return std::string(line_break_) + std::string(column, ' ');
}

std::string Splicer::WriteMembers(const Value& map, size_t column) const {
  std::string lines;
  for (const Value& member : map.children)
    lines += (lines.empty() ? "" : NewLine(column)) + WriteMember(member, column);
  return lines;
}

std::string Splicer::WriteMember(const Value& member, size_t column) const {
  const std::string key = WriteString(member.key) + ":";
  if (!HasMembers(member)) return key + " " + WriteInline(member);
  return key + NewLine(column + indent_) + WriteMembers(member, column + indent_);
}

std::string Splicer::WriteItem(const Value& item, size_t column) const {
  return "- " + (HasMembers(item) ? WriteMembers(item, column + 2) : WriteInline(item));
}

}  // namespace edgejobs::config_edit
