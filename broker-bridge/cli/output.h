#pragma once

#include <string>

#include "common/base/json.h"
#include "common/flags/command_line.h"

namespace edgejobs::cli {

// The format of a command's output, as kubectl's `-o` chooses it.
class Output {
 public:
  // Declares `-o, --output`, which takes json, yaml or wide.
  void Declare(CommandLine& line);

  // Whether the output is for a program. Standard output must then carry nothing but the document.
  bool IsDocument() const { return format_ == "json" || format_ == "yaml"; }
  bool IsWide() const { return format_ == "wide"; }
  // Only for a command that adds `name` to the choices.
  bool IsName() const { return format_ == "name"; }

  // As JSON if that was chosen, else as YAML.
  void Print(JsonView document) const;

 private:
  std::string format_;
};

// Quotes `text` as one word of a command that is printed for the user to paste.
std::string ShellWord(const std::string& text);

}  // namespace edgejobs::cli
