#include "broker-bridge/cli/output.h"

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

}  // namespace

void Output::Declare(CommandLine& line) {
  line.Add("output", "The output format", format_)
      .Short('o')
      .ValueName("FORMAT")
      .Choices({"json", "yaml", "wide"});
}

void Output::Print(JsonView document) const {
  fmt::print("{}", format_ == "json" ? Indented(document, "\n") + "\n" : WriteYaml(document));
}

std::string ShellWord(const std::string& text) {
  if (!text.empty() && text.find_first_of(" \t\n'\"\\$`&;|<>()*?[]{}#!~") == std::string::npos) return text;
  std::string word = "'";
  for (const char byte : text) word += byte == '\'' ? std::string("'\\''") : std::string(1, byte);
  return word + "'";
}

}  // namespace edgejobs::cli
