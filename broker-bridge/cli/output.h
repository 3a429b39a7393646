#pragma once

#include <string>

#include "common/base/json.h"
#include "common/flags/command_line.h"

namespace edgejobs::cli {

// The form of a command's report, as kubectl's `-o` chooses it.
class Output {
 public:
  // Declares `-o, --output`, which takes json, yaml or wide.
  void Declare(CommandLine& line);

  // Whether the report is for a program, and so is all that standard output may carry.
  bool IsDocument() const { return format_ == "json" || format_ == "yaml"; }
  bool IsWide() const { return format_ == "wide"; }
  // Only for a command that adds `name` to the choices.
  bool IsName() const { return format_ == "name"; }

  // As JSON if that was chosen, else as YAML.
  void Print(JsonView document) const;

 private:
  std::string format_;
};

}  // namespace edgejobs::cli
