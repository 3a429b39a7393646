#pragma once

#include <string>
#include <string_view>
#include <vector>

// Text for a terminal.
namespace edgejobs {

// `text` with a space for each control character, so that text from outside cannot steer a terminal or forge
// a line.
std::string Printable(std::string_view text);

// Columns as kubectl aligns them. The first row is the heading, and every cell is made printable.
using Table = std::vector<std::vector<std::string>>;
std::string FormatTable(const Table& rows);

}  // namespace edgejobs
