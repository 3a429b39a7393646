#include "edgecore/config_edit/splice.h"

#include <fmt/core.h>

#include <algorithm>

namespace edgejobs::config_edit {

std::string Splice(std::string_view text, size_t begin, size_t end, std::string_view piece) {
  return std::string(text.substr(0, begin)).append(piece).append(text.substr(std::min(end, text.size())));
}

std::string_view LineBreakOf(std::string_view text) {
  const size_t at = text.find_first_of("\r\n");
  if (at == std::string_view::npos || text[at] == '\n') return "\n";
  return text.substr(at).starts_with("\r\n") ? "\r\n" : "\r";
}

size_t LineStart(std::string_view text, size_t at) { return text.substr(0, at).find_last_of("\r\n") + 1; }

size_t LineEnd(std::string_view text, size_t at) {
  return std::min(text.find_first_of("\r\n", at), text.size());
}

size_t NextLineStart(std::string_view text, size_t at) {
  const size_t end = LineEnd(text, at);
  return std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size());
}

std::string InsertLines(std::string_view text, size_t at, std::string_view lines) {
  const std::string_view line_break = LineBreakOf(text);
  return Splice(text, at, at,
                fmt::format("{}{}{}", LineStart(text, at) == at ? "" : line_break, lines, line_break));
}

std::string AppendParagraph(std::string_view text, std::string_view lines) {
  return InsertLines(text, text.size(), fmt::format("{}{}", text.empty() ? "" : LineBreakOf(text), lines));
}

bool HasCommentAfter(std::string_view text, size_t at) {
  const size_t next = text.find_first_not_of(" \t,", at);
  return next != std::string_view::npos && text[next] == '#';
}

std::string AppendInBrackets(std::string_view text, const Value& parent, std::string_view child) {
  const size_t inside = parent.source.begin + 1;
  if (parent.children.empty()) return Splice(text, inside, inside, child);
  const std::string_view lead = text.substr(inside, text.find_first_not_of(" \t\r\n", inside) - inside);
  const size_t end = parent.children.back().source.end;
  if (!HasCommentAfter(text, end))
    return Splice(text, end, end, fmt::format(",{}{}", lead.empty() ? " " : lead, child));

  // The comment stays with the child that it is about.
  const size_t line_end = LineEnd(text, end);
  const std::string_view rest = text.substr(end, line_end - end);
  const size_t start = LineStart(text, end);
  const std::string_view indent = text.substr(start, text.find_first_not_of(" \t", start) - start);
  const bool has_comma = rest.find(',') < rest.find('#');
  return Splice(text, end, line_end,
                fmt::format("{}{}{}{}{}{}{}", has_comma ? "" : ",", rest, LineBreakOf(text), indent,
                            start < inside ? "  " : "", child, has_comma ? "," : ""));
}

std::string RemoveFromBrackets(std::string_view text, const Value& map, const Value& member) {
  const size_t place = &member - map.children.data();
  if (place + 1 < map.children.size())
    return Splice(text, member.source.key_begin, map.children[place + 1].source.key_begin, "");
  if (place > 0) return Splice(text, map.children[place - 1].source.end, member.source.end, "");
  return Splice(text, text.find('{', map.source.begin) + 1, map.source.end - 1, "");
}

}  // namespace edgejobs::config_edit
