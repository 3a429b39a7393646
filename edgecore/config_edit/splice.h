#pragma once

#include <string>
#include <string_view>

#include "edgecore/config_edit/value.h"

// What the edits of all formats share.
namespace edgejobs::config_edit {

std::string Splice(std::string_view text, size_t begin, size_t end, std::string_view piece);

// That of the first line.
std::string_view LineBreakOf(std::string_view text);
// These take any offset in the line.
size_t LineStart(std::string_view text, size_t at);
size_t LineEnd(std::string_view text, size_t at);
size_t NextLineStart(std::string_view text, size_t at);

// `at` is the start of a line, or the end of the text. `lines` has no final line break.
std::string InsertLines(std::string_view text, size_t at, std::string_view lines);
// The same at the end, after a blank line.
std::string AppendParagraph(std::string_view text, std::string_view lines);

// Whether the rest of the line is a comment, perhaps after a comma.
bool HasCommentAfter(std::string_view text, size_t at);

// For a map or a list in brackets. The first adds a last child, laid out like the first.
std::string AppendInBrackets(std::string_view text, const Value& parent, std::string_view child);
std::string RemoveFromBrackets(std::string_view text, const Value& map, const Value& member);

}  // namespace edgejobs::config_edit
