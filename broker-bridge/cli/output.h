#pragma once

#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/flags/command_line.h"

namespace edgejobs::cli {

// The format of a command's output, as kubectl's `-o` chooses it.
class Output {
 public:
  // Declares `-o, --output`, which takes json, yaml, wide and any `further` formats.
  void Declare(CommandLine& line, const std::vector<std::string>& further = {});

  // Whether the output is for a program. Standard output must then carry nothing but the document.
  bool IsDocument() const { return format_ == "json" || format_ == "yaml"; }
  bool IsWide() const { return format_ == "wide"; }
  bool IsJson() const { return format_ == "json"; }
  // Only for a command that adds these to the choices.
  bool IsName() const { return format_ == "name"; }
  bool IsCsv() const { return format_ == "csv"; }

  // As JSON if that was chosen, else as YAML.
  void Print(JsonView document) const;

 private:
  std::string format_;
};

// Prints a document whose one key holds a list, an item at a time, so that the list is never in memory.
class ListPrinter {
 public:
  ListPrinter(const Output& output, std::string key) : output_(output), key_(std::move(key)) {}

  void Add(const Json& item);
  void Finish() const;

 private:
  const Output& output_;
  std::string key_;
  bool is_empty_ = true;
};

// One line of a CSV file. Each cell is printable, and no spreadsheet takes it for a formula.
std::string CsvLine(const std::vector<std::string>& cells);

// Quotes `text` as one word of a command that is printed for the user to paste.
std::string ShellWord(const std::string& text);

}  // namespace edgejobs::cli
