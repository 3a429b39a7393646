#include "broker-bridge/cli/output.h"

#include "common/base/table.h"
#include "common/base/text.h"
#include "common/base/yaml.h"

namespace edgejobs::cli {
namespace {

// As kubectl prints it. `margin` starts a line at the value's own depth.
std::string Indented(JsonView value, const std::string& margin) {
  const std::string inner = margin + "    ";
  std::vector<std::string> parts;
  for (const auto& [key, member] : value.Members())
    parts.push_back(Json(key).Dump() + ": " + Indented(member, inner));
  for (const JsonView item : value.Items()) parts.push_back(Indented(item, inner));
  if (parts.empty()) return value.Dump();
  const std::string body = inner + Join(parts, "," + inner) + margin;
  return value.IsObject() ? "{" + body + "}" : "[" + body + "]";
}

// A leading apostrophe makes a cell text. Where lists are separated by semicolons, a spreadsheet begins a
// cell after each one, even inside these quotes.
std::string CsvCell(std::string_view text) {
  std::vector<std::string> pieces;
  for (const std::string_view piece : Split(text, ';')) {
    const std::string shown = Printable(piece);
    const bool is_formula =
        piece.find_first_of("\t\r") == 0 || (shown.find_first_of("=+-@") != std::string::npos &&
                                             shown.find_first_of("=+-@") == shown.find_first_not_of(" \""));
    pieces.push_back(is_formula ? "'" + shown : shown);
  }
  std::string cell = Join(pieces, ";");
  if (cell.find_first_of(",;\" ") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char byte : cell) quoted.append(byte == '"' ? 2 : 1, byte);
  return quoted + "\"";
}

}  // namespace

void Output::Declare(CommandLine& line, const std::vector<std::string>& further) {
  std::vector<std::string> formats{"json", "yaml", "wide"};
  formats.insert(formats.end(), further.begin(), further.end());
  line.Add("output", "The output format", format_).Short('o').ValueName("FORMAT").Choices(std::move(formats));
}

void Output::Print(JsonView document) const {
  fmt::print("{}", IsJson() ? Indented(document, "\n") + "\n" : WriteYaml(document));
}

void ListPrinter::Add(const Json& item) {
  const bool is_first = std::exchange(is_empty_, false);
  if (output_.IsJson()) {
    const std::string margin = "\n        ";
    const std::string before = is_first ? fmt::format("{{\n    {}: [", Json(key_).Dump()) : ",";
    return fmt::print("{}{}{}", before, margin, Indented(item, margin));
  }
  const std::string text = WriteYaml(Json::Object({{key_, Json::Array({item})}}));
  fmt::print("{}", is_first ? text : text.substr(text.find('\n') + 1));
}

void ListPrinter::Finish() const {
  if (is_empty_) return output_.Print(Json::Object({{key_, Json::Array()}}));
  if (output_.IsJson()) fmt::print("\n    ]\n}}\n");
}

std::string CsvLine(const std::vector<std::string>& cells) {
  std::vector<std::string> written;
  written.reserve(cells.size());
  for (const std::string& cell : cells) written.push_back(CsvCell(cell));
  return Join(written, ",") + "\n";
}

std::string ShellWord(const std::string& text) {
  if (!text.empty() && text.find_first_of(" \t\n'\"\\$`&;|<>()*?[]{}#!~") == std::string::npos) return text;
  std::string word = "'";
  for (const char byte : text) word += byte == '\'' ? std::string("'\\''") : std::string(1, byte);
  return word + "'";
}

}  // namespace edgejobs::cli
