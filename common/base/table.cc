#include "common/base/table.h"

#include <algorithm>

namespace edgejobs {
namespace {

constexpr size_t kColumnGap = 3;

size_t CountCharacters(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string shown;
  shown.reserve(text.size());
  for (const unsigned char byte : text) {
    // U+0080 to U+009F are controls too.
    const bool ends_wide_control = byte >= 0x80 && byte <= 0x9f && shown.ends_with('\xc2');
    if (ends_wide_control) shown.pop_back();
    shown += ends_wide_control || byte < ' ' || byte == 0x7f ? ' ' : static_cast<char>(byte);
  }
  return shown;
}

std::string FormatTable(const Table& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], CountCharacters(row[column]));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      line += Printable(row[column]);
      line.append(widths[column] - CountCharacters(row[column]) + kColumnGap, ' ');
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace edgejobs
