#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/flags/command_line.h"

// The words of a command line as kubectl's users type them: `-o json`, `-ojson`, `-o=json`, `--output=json`.
namespace edgejobs {

// A flag with its value, or a bare argument.
struct Word {
  size_t index = 0;                  // Where it starts among the arguments.
  std::string flag;                  // As typed: "-o" or "--output". Empty for a bare argument.
  const Setting* setting = nullptr;  // Null for a bare argument and for an unknown flag.
  std::optional<std::string> value;  // None for a switch on its own, or if the line ends before it.
};

// A flag belongs to the first of `scopes` that declares it.
std::vector<Word> ReadWords(const std::vector<std::string>& arguments, const std::vector<Settings*>& scopes);

// Stands before each bare argument that SpellOut gives, since CLI11 would split one like "[a,b]".
inline constexpr char kBareMark = ':';

// The words in the one form that CLI11 reads as they were meant. Refuses an unknown flag or a missing value.
Result<std::vector<std::string>> SpellOut(const std::vector<Word>& words,
                                          const std::vector<Settings*>& scopes);

// Where the first argument stands that is neither a flag nor a flag's value, whichever command the flags are
// for.
std::optional<size_t> FindCommandWord(CommandLine& program, Settings& built_in,
                                      const std::vector<std::string>& arguments);
CommandLine* FindCommand(CommandLine& program, std::string_view name);
std::vector<std::string> CommandNames(const CommandLine& program);

// "; did you mean X?" with the nearest of `known`, or nothing if none is near.
std::string Suggestion(std::string_view typed, const std::vector<std::string>& known);

}  // namespace edgejobs
