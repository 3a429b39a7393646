#include "edgecore/config_edit/toml_document.h"

#include <algorithm>
#include <map>

#include "common/base/text.h"
#include "common/base/yaml.h"
#include "edgecore/config_edit/splice.h"
#include "edgecore/config_edit/toml_library.h"

namespace edgejobs::config_edit {
namespace {

// Turns the library's tree into ours.
class TomlReader {
 public:
  explicit TomlReader(std::string_view text) : text_(text) {
    for (size_t at = 0; at < text.size(); ++at) {
      if ((static_cast<unsigned char>(text[at]) >> 6) != 0b10) characters_.push_back(at);
      if (text[at] == '\n') lines_.push_back(characters_.size());
    }
  }

  Result<Value> Read(const toml::node& node, size_t depth) {
    if (depth > kYamlDepthMax) return Invalid("over the limit of {} levels", kYamlDepthMax);
    if (++values_ > kYamlValuesMax) return Invalid("over the limit of {} values", kYamlValuesMax);
    const size_t begin = OffsetOf(node.source().begin);
    const size_t end = std::max(begin, OffsetOf(node.source().end));
    Result<Value> value = node.is_table()   ? ReadTable(*node.as_table(), depth)
                          : node.is_array() ? ReadArray(*node.as_array(), depth)
                                            : ReadScalar(node, text_.substr(begin, end - begin));
    if (value) value->source = {value->source.style, begin, end};
    return value;
  }

 private:
  // The library counts lines and characters from 1.
  size_t OffsetOf(const toml::source_position& position) const {
    if (!position || position.line > lines_.size()) return position ? text_.size() : 0;
    const size_t character = lines_[position.line - 1] + position.column - 1;
    return character < characters_.size() ? characters_[character] : text_.size();
  }

  static Value ReadScalar(const toml::node& node, std::string_view written) {
    if (node.is_string()) return {Value::Type::kString, node.as_string()->get()};
    if (node.is_integer()) return {Value::Type::kNumber, std::to_string(node.as_integer()->get())};
    std::string plain(written);
    std::erase(plain, '_');
    const Value read = ReadPlainScalar(plain);
    return read.type == Value::Type::kString ? Value{Value::Type::kOther, plain} : read;
  }

  Result<Value> ReadTable(const toml::table& table, size_t depth) {
    Value map{.type = Value::Type::kMap,
              .source = {table.is_inline() ? Value::Style::kFlow : Value::Style::kBlock}};
    for (const auto& [key, node] : table) {
      auto member = Read(node, depth + 1);
      if (!member) return member;
      member->key = key.str();
      member->source.key_begin = OffsetOf(key.source().begin);
      member->source.key_end = OffsetOf(key.source().end);
      map.children.push_back(*std::move(member));
    }
    std::ranges::sort(map.children, {}, [](const Value& member) { return member.source.key_begin; });
    return map;
  }

  Result<Value> ReadArray(const toml::array& array, size_t depth) {
    Value list{.type = Value::Type::kList, .source = {Value::Style::kFlow}};
    for (const toml::node& node : array) {
      auto item = Read(node, depth + 1);
      if (!item) return item;
      if (item->source.style == Value::Style::kBlock) list.source.style = Value::Style::kBlock;
      list.children.push_back(*std::move(item));
    }
    return list;
  }

  std::string_view text_;
  std::vector<uint32_t> characters_;  // The offset of each.
  std::vector<size_t> lines_{0};      // The first character of each.
  size_t values_ = 0;
};

bool IsSpread(const Value& value) { return value.source.style == Value::Style::kBlock; }

std::string_view LineAt(std::string_view text, size_t at) {
  return text.substr(LineStart(text, at), LineEnd(text, at) - LineStart(text, at));
}

bool IsInHeader(std::string_view text, size_t at) { return Trim(LineAt(text, at)).starts_with('['); }

// How many names the header on this line has, if it is one.
size_t NamesInHeader(std::string_view text, size_t at) {
  const Value header = ParseTomlDocument(IsInHeader(text, at) ? LineAt(text, at) : "").value_or(Value());
  size_t names = 0;
  for (const Value* level = &header; HasMembers(*level); level = &level->children.front()) ++names;
  return names;
}

// Where each of the headers and assignments that make up a value begins and ends, in whole lines.
void FindLines(std::string_view text, const Value& value, std::map<size_t, size_t>& lines) {
  const size_t begin = IsSpread(value) ? value.source.begin : value.source.key_begin;
  if (!IsSpread(value) || IsInHeader(text, begin))
    lines[LineStart(text, begin)] = NextLineStart(text, IsSpread(value) ? begin : value.source.end);
  if (!IsSpread(value)) return;
  for (const Value& child : value.children) FindLines(text, child, lines);
}

std::string WriteTomlKey(std::string_view key) {
  return !key.empty() && IsAlphanumericOr("_-", key) ? std::string(key) : WriteQuoted(key);
}

std::string WriteToml(const Value& value);

std::string WriteAssignment(const Value& member) {
  return WriteTomlKey(member.key) + " = " + WriteToml(member);
}

std::string WriteToml(const Value& value) {
  if (value.type == Value::Type::kString) return WriteQuoted(value.text);
  const bool is_map = value.type == Value::Type::kMap;
  if (!is_map && value.type != Value::Type::kList) return value.text;
  std::vector<std::string> pieces;
  pieces.reserve(value.children.size());
  for (const Value& child : value.children)
    pieces.push_back(is_map ? WriteAssignment(child) : WriteToml(child));
  return HasMembers(value) ? "{ " + Join(pieces, ", ") + " }"
         : is_map          ? "{}"
                           : "[" + Join(pieces, ", ") + "]";
}

std::string WriteSection(std::string_view text, std::string header, const std::vector<Value>& members) {
  for (const Value& member : members)
    header += fmt::format("{}{}", LineBreakOf(text), WriteAssignment(member));
  return header;
}

// The line goes after the table's last assignment, and takes its indentation and any dotted names before its
// key.
std::optional<std::string> AppendAfterAssignments(std::string_view text, const Value& table,
                                                  const Value& fresh) {
  const auto last = std::find_if(table.children.rbegin(), table.children.rend(), [&](const Value& member) {
    return !IsSpread(member) || !IsInHeader(text, member.source.key_begin);
  });
  if (last == table.children.rend()) return std::nullopt;
  const Value::Source& at = last->source;
  const Value* first = &*last;
  while (IsSpread(*first) && !first->children.empty()) first = &first->children.front();
  const size_t line = LineStart(text, at.key_begin);
  const bool is_tight = text.substr(at.begin - std::min<size_t>(at.begin, 1)).starts_with('=');
  return InsertLines(text, NextLineStart(text, first->source.end),
                     fmt::format("{}{}{}{}", text.substr(line, at.key_begin - line), WriteTomlKey(fresh.key),
                                 is_tight ? "=" : " = ", WriteToml(fresh)));
}

}  // namespace

Result<Value> ParseTomlDocument(std::string_view text) {
  // The library would skip it, and count from the next character.
  if (text.starts_with("\ufeff")) return Invalid("line 1: not valid TOML");
  const toml::parse_result parsed = toml::parse(text);
  // Its own words may quote a password.
  if (!parsed) return Invalid("line {}: not valid TOML", parsed.error().source().begin.line);
  return TomlReader(text).Read(parsed.table(), 0);
}

std::string ReplaceInToml(std::string_view text, const Value& old, const Value& fresh) {
  const auto is_literal = [](char c) { return c >= ' ' && c <= '~' && c != '\''; };
  const bool keeps_quotes = fresh.type == Value::Type::kString &&
                            text.substr(old.source.begin).starts_with('\'') &&
                            std::ranges::all_of(fresh.text, is_literal);
  return Splice(text, old.source.begin, old.source.end,
                keeps_quotes ? "'" + fresh.text + "'" : WriteToml(fresh));
}

std::string AppendInToml(std::string_view text, std::span<const Step> path, const Value& parent,
                         const Value& fresh) {
  const bool is_map = parent.type == Value::Type::kMap;
  if (!IsSpread(parent))
    return AppendInBrackets(text, parent, is_map ? WriteAssignment(fresh) : WriteToml(fresh));
  std::vector<std::string> names;
  for (const Step& step : path) {
    if (const auto* key = std::get_if<std::string>(&step)) names.push_back(WriteTomlKey(*key));
  }
  // A header means the last item of each list on its way, so within a list it must follow its own item.
  const bool is_in_list = !is_map || names.size() < path.size();
  const auto add_section = [&](const std::string& header, const std::vector<Value>& members) {
    std::map<size_t, size_t> lines;
    if (is_in_list) FindLines(text, parent, lines);
    const size_t end = lines.empty() ? text.size() : lines.rbegin()->second;
    return AppendParagraph(text.substr(0, end), WriteSection(text, header, members)).append(text.substr(end));
  };
  if (!is_map) return add_section("[[" + Join(names, ".") + "]]", fresh.children);
  if (HasMembers(fresh)) {
    const Value* table = &fresh;
    for (; table->children.size() == 1 && HasMembers(table->children.front());
         table = &table->children.front())
      names.push_back(WriteTomlKey(table->key));
    names.push_back(WriteTomlKey(table->key));
    return add_section("[" + Join(names, ".") + "]", table->children);
  }
  if (auto appended = AppendAfterAssignments(text, parent, fresh)) return *std::move(appended);
  if (path.empty())
    return InsertLines(text, parent.children.empty() ? text.size() : 0, WriteAssignment(fresh));
  if (NamesInHeader(text, parent.source.begin) == names.size())
    return InsertLines(text, NextLineStart(text, parent.source.begin), WriteAssignment(fresh));
  return add_section("[" + Join(names, ".") + "]", {fresh});
}

std::string RemoveFromToml(std::string_view text, const Value& map, const Value& member) {
  if (!IsSpread(map)) return RemoveFromBrackets(text, map, member);
  std::map<size_t, size_t> lines;
  FindLines(text, member, lines);
  std::string rest;
  size_t from = 0;
  for (const auto& [begin, end] : lines) {
    rest += text.substr(from, begin - std::min(from, begin));
    from = std::max(from, end);
  }
  return rest.append(text.substr(from));
}

}  // namespace edgejobs::config_edit
