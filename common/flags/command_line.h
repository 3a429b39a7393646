#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "common/base/result.h"
#include "common/flags/settings.h"

// The command-line parser. A program declares each setting once (see settings.h), and gets its flag, its key
// in `--config FILE`, `--help` and `--version`. A flag wins over the file. Flags take kubectl's forms:
// `-o json`, `-ojson`, `-o=json`, `--output json` and `--output=json`.
//
//   CommandLine line("edgejobs-edgecore", "Runs node jobs on this device.");
//   line.Add("join", "The join file", options.join).ValueName("FILE").Required();
//   line.Add("parallel-pulls", "How many images to pull at once", options.parallel_pulls, 1, 64);
//   line.AddLogLevel();
//   if (const auto exit_code = line.Parse(argc, argv)) return *exit_code;
namespace edgejobs {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitNoAnswer = 3;

// A flag with its value, or a bare argument.
struct Word {
  size_t index = 0;                  // Where it starts among the arguments.
  std::string flag;                  // As typed: "-o" or "--output". Empty for a bare argument.
  const Setting* setting = nullptr;  // Null for a bare argument and for an unknown flag.
  std::optional<std::string> value;  // None for a switch on its own, or if the line ends before it.
};

class CommandLine : public Settings {
 public:
  // What help says about a program or a subcommand.
  struct About {
    std::string name;
    std::string summary;
    std::string typed_as;  // "kubectl edgejobs pull"
    std::string heading;   // What the program's help lists a subcommand under.
    std::string details;
    std::vector<std::pair<std::string, std::string>> examples;  // What each does, and its arguments.
  };

  // `typed_as` is for a program that people start through another.
  CommandLine(const std::string& name, std::string summary, const std::string& typed_as = "")
      : about_{name, std::move(summary), typed_as.empty() ? name : typed_as} {}
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;

  // Declares `--log-level`, which takes effect as it is read.
  void AddLogLevel();

  // Paragraphs for help, below the summary.
  void Details(std::string text) { about_.details = std::move(text); }
  // `arguments` are those after the command's name.
  void Example(std::string does, std::string arguments);
  // A test of the settings together, once all are read. Its failure is a mistake in usage.
  void CheckTogether(std::function<Result<>()> test) { checks_.push_back(std::move(test)); }

  // A program with subcommands needs one. Any flag may stand before or after the subcommand's name.
  CommandLine& Subcommand(const std::string& name, std::string summary);
  // The heading for the subcommands that are declared from now on.
  void Heading(std::string text) { next_heading_ = std::move(text); }
  std::list<CommandLine>& Subcommands() { return subcommands_; }
  const std::list<CommandLine>& Subcommands() const { return subcommands_; }
  const About& Described() const { return about_; }
  // After parsing, whether the user named this subcommand.
  bool WasChosen() const { return chosen_; }

  // Fills the variables. If the program should end instead of running, this has printed why and gives the
  // exit code: 0 after help or the version, kExitUsage after a mistake. Only `argv` has the program's name.
  std::optional<int> Parse(const std::vector<std::string>& arguments);
  std::optional<int> Parse(int argc, const char* const* argv);

  // Parse without the printing. Gives the text that `--help` or `--version` asked for, or else nothing.
  Result<std::string> Interpret(const std::vector<std::string>& arguments);

  // The value that `arguments`, or else their config file, give to the program's setting `name`, even if
  // Interpret refuses them. It is unchecked, and empty if there is none.
  std::string Peek(std::string_view name, const std::vector<std::string>& arguments);

  // The last use of `flag`, such as "--config", which is the one that counts. Its `setting` is left null.
  std::optional<Word> FindLast(std::string_view flag, const std::vector<std::string>& arguments);

 private:
  class Reader;

  About about_;
  std::string next_heading_ = "Commands";
  std::vector<std::function<Result<>()>> checks_;
  std::string log_level_ = "info";
  std::list<CommandLine> subcommands_;
  bool chosen_ = false;
};

// The rest is for shell completion, which has to read an unfinished line as the parser would.

// A flag belongs to the first of `scopes` that declares it.
std::vector<Word> ReadWords(const std::vector<std::string>& arguments, const std::vector<Settings*>& scopes);

// The index of the first argument that is neither a flag of any command nor a flag's value.
std::optional<size_t> FindCommandWord(CommandLine& program, Settings& built_in,
                                      const std::vector<std::string>& arguments);
CommandLine* FindCommand(CommandLine& program, std::string_view name);

}  // namespace edgejobs
