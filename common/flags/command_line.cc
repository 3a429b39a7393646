#include "common/flags/command_line.h"

#include <algorithm>
#include <cstdio>
#include <map>
#include <numeric>

#include "common/base/files.h"
#include "common/base/log.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/flags/help.h"

namespace edgejobs {
namespace {

constexpr size_t kTyposMax = 2;
constexpr size_t kPrefixLettersMin = 3;

// The Levenshtein distance.
size_t EditDistance(std::string_view left, std::string_view right) {
  std::vector<size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : left) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == right[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

std::string_view WithoutDashes(std::string_view flag) {
  return flag.substr(std::min(flag.find_first_not_of('-'), flag.size()));
}

// "; did you mean X?" with the nearest of `known`, or nothing if none is near.
std::string DidYouMean(std::string_view typed, const std::vector<std::string>& known) {
  const std::string letters = ToLower(WithoutDashes(typed));
  std::string nearest;
  size_t least = std::min(kTyposMax, letters.size() / 2) + 1;
  for (const std::string& candidate : known) {
    const std::string_view name = WithoutDashes(candidate);
    const bool begins = letters.size() >= kPrefixLettersMin && name.starts_with(letters);
    const size_t distance = begins ? 0 : EditDistance(letters, name);
    if (distance >= least) continue;
    least = distance;
    nearest = candidate;
  }
  return nearest.empty() ? "" : fmt::format("; did you mean {}?", nearest);
}

std::vector<std::string> CommandNames(const CommandLine& program) {
  std::vector<std::string> names;
  for (const CommandLine& command : program.Subcommands()) names.push_back(command.Described().name);
  return names;
}

Word ReadFlag(const std::string& argument, const std::vector<Settings*>& scopes) {
  const size_t end = argument.starts_with("--") ? argument.find('=') : 2;
  Word word{.flag = argument.substr(0, end)};
  if (end < argument.size()) word.value = argument.substr(argument[end] == '=' ? end + 1 : end);
  for (Settings* scope : scopes) {
    if (word.setting == nullptr) word.setting = scope->FindFlag(word.flag);
  }
  return word;
}

// Quotes no value, which may be a secret.
tl::unexpected<Error> UnknownFlag(const std::string& flag, const std::vector<Settings*>& scopes) {
  std::vector<std::string> known;
  for (const Settings* scope : scopes) {
    for (const Setting& setting : scope->All()) {
      if (!setting.positional && !setting.hidden) known.push_back("--" + setting.name);
    }
  }
  return Invalid("unknown flag \"{}\"{}", flag, DidYouMean(flag, known));
}

std::optional<std::string> LastValueOf(std::string_view name, const std::vector<Word>& words) {
  std::optional<std::string> value;
  for (const Word& word : words) {
    if (word.setting != nullptr && word.setting->name == name && word.value) value = word.value;
  }
  return value;
}

std::string NameOnCommandLine(const Setting& setting) {
  return setting.positional ? setting.value_name : "--" + setting.name;
}

// The last value of a setting that takes one, or all the items of a list.
Setting::Texts ValuesToAssign(const Setting& setting, const Setting::Texts& typed) {
  if (setting.shape != Setting::Shape::kList) return {typed.back()};
  if (setting.verbatim) return typed;
  Setting::Texts items;
  for (const std::string& text : typed) {
    for (const std::string_view item : Split(text, ',')) {
      if (!Trim(item).empty()) items.emplace_back(Trim(item));
    }
  }
  return items;
}

bool IsBlank(std::string_view text) { return text.find_first_not_of(" \t,") == std::string_view::npos; }

}  // namespace

std::vector<Word> ReadWords(const std::vector<std::string>& arguments, const std::vector<Settings*>& scopes) {
  std::vector<Word> words;
  bool flags_ended = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    if (flags_ended || argument.size() < 2 || argument.front() != '-') {
      words.push_back({.index = i, .value = argument});
    } else if (argument == "--") {
      flags_ended = true;
    } else {
      Word& word = words.emplace_back(ReadFlag(argument, scopes));
      word.index = i;
      if (word.value || word.setting == nullptr || word.setting->shape == Setting::Shape::kSwitch) continue;
      if (!word.setting->implied.empty()) {
        word.value = word.setting->implied;
      } else if (++i < arguments.size()) {
        word.value = arguments[i];
      }
    }
  }
  return words;
}

std::optional<size_t> FindCommandWord(CommandLine& program, Settings& built_in,
                                      const std::vector<std::string>& arguments) {
  std::vector<Settings*> everyone = {&program, &built_in};
  for (CommandLine& subcommand : program.Subcommands()) everyone.push_back(&subcommand);
  for (const Word& word : ReadWords(arguments, everyone)) {
    // What follows an unknown flag may be its value.
    if (word.setting == nullptr) return word.flag.empty() ? std::optional(word.index) : std::nullopt;
  }
  return std::nullopt;
}

CommandLine* FindCommand(CommandLine& program, std::string_view name) {
  for (CommandLine& command : program.Subcommands()) {
    if (command.Described().name == name) return &command;
  }
  return nullptr;
}

// One reading of a command line. It collects each setting's values as text, so that a flag and its key in the
// config file go through the same checks.
class CommandLine::Reader {
 public:
  explicit Reader(CommandLine& program) : program_(program), chosen_{&program} {
    built_in_
        .Add("config",
             "A YAML file that sets these flags, with camelCase keys; the command line overrides it",
             config_path_)
        .ValueName("FILE");
    built_in_.Add("help", "Print this help", wants_help_).Short('h');
  }

  Result<std::string> Read(std::vector<std::string> arguments) {
    if (auto chosen = Choose(arguments); !chosen) return Forward(chosen);
    if (chosen_.size() == 1) built_in_.Add("version", "Print the version", wants_version_);
    if (auto collected = CollectValues(arguments); !collected) return Forward(collected);
    if (auto read = ReadFlags(built_in_); !read) return Forward(read);
    if (wants_help_) return FormatHelp(program_, *chosen_.back(), built_in_);
    if (wants_version_) return fmt::format("{} {}\n", program_.about_.name, Version());
    if (!chosen_.back()->subcommands_.empty())
      return Invalid("name a command: {}", Join(CommandNames(program_), ", "));

    if (auto read = ReadConfig(); !read) return Forward(read);
    for (CommandLine* command : chosen_) {
      if (auto read = ReadFlags(*command); !read) return Forward(read);
    }
    for (const auto& check : chosen_.back()->checks_) {
      if (auto checked = check(); !checked) return Forward(checked);
    }
    return std::string();
  }

  std::string Peek(std::string_view name, const std::vector<std::string>& arguments) {
    const std::vector<Word> words = ReadWords(arguments, Scopes());
    if (const auto value = LastValueOf(name, words)) return *value;
    const auto bytes = ReadFile(LastValueOf("config", words).value_or(""));
    const Json config = ParseYaml(bytes.value_or("")).value_or(Json());
    return config[program_.FindFlag(fmt::format("--{}", name))->key].String();
  }

  // The subcommand comes first, so that its flag hides the program's flag of the same name.
  std::vector<Settings*> Scopes() {
    std::vector<Settings*> scopes(chosen_.rbegin(), chosen_.rend());
    scopes.push_back(&built_in_);
    return scopes;
  }

 private:
  // Takes the subcommand's name out of `arguments`.
  Result<> Choose(std::vector<std::string>& arguments) {
    if (program_.subcommands_.empty()) return {};
    if (arguments.empty() || arguments.front() == "help") {
      arguments.resize(std::max<size_t>(arguments.size(), 1));
      arguments.front() = "--help";
    }
    const auto index = FindCommandWord(program_, built_in_, arguments);
    if (!index) return {};

    const std::string& name = arguments[*index];
    CommandLine* command = FindCommand(program_, name);
    if (command == nullptr) {
      return Invalid("unknown command \"{}\"{}", name, DidYouMean(name, CommandNames(program_)));
    }
    command->chosen_ = true;
    chosen_.push_back(command);
    arguments.erase(arguments.begin() + static_cast<ptrdiff_t>(*index));
    return {};
  }

  Result<> CollectValues(const std::vector<std::string>& arguments) {
    std::vector<std::string> bare;
    for (const Word& word : ReadWords(arguments, Scopes())) {
      if (word.flag.empty()) {
        bare.push_back(*word.value);
      } else if (word.setting == nullptr) {
        return UnknownFlag(word.flag, Scopes());
      } else if (word.setting->shape == Setting::Shape::kSwitch) {
        typed_[word.setting].push_back(word.value.value_or("").empty() ? "true" : *word.value);
      } else if (word.value) {
        typed_[word.setting].push_back(*word.value);
      } else {
        return Invalid("{} needs a value", word.flag);
      }
    }
    for (const std::string& argument : bare) {
      const Setting* setting = NextPositional();
      // What follows an "=" may be a secret.
      if (setting == nullptr) return Invalid("unknown argument \"{}\"", Split(argument, '=').front());
      typed_[setting].push_back(argument);
    }
    return {};
  }

  const Setting* NextPositional() const {
    for (const Setting& setting : chosen_.back()->All()) {
      if (setting.positional && (setting.shape == Setting::Shape::kList || !typed_.contains(&setting))) {
        return &setting;
      }
    }
    return nullptr;
  }

  Result<> ReadConfig() {
    if (config_path_.empty()) return {};
    const auto bytes = ReadFile(config_path_);
    if (!bytes) return Forward(bytes);
    const auto tree = ParseYamlTree(*bytes);
    const Result<> read = tree ? AssignKeys(*tree) : Forward(tree);
    if (!read) return read.error().In(config_path_);
    return {};
  }

  // Each key goes to the command that declares it. The last command reports those that none does.
  Result<> AssignKeys(const YamlNode& config) {
    if (config.type != YamlNode::Type::kMap) return program_.Read(config);
    for (const YamlNode& member : config.children) {
      CommandLine* owner = *std::find_if(chosen_.begin(), chosen_.end() - 1, [&](const CommandLine* command) {
        return command->Knows(member.key);
      });
      if (auto read = owner->Read({.type = config.type, .children = {member}}); !read) return read;
    }
    return {};
  }

  Result<> ReadFlags(Settings& command) {
    // A variable that a script forgot to set must not make a subcommand do more, or do it unguarded.
    const bool refuses_blanks = chosen_.size() > 1 && &command == chosen_.back();
    for (Setting& setting : command.All()) {
      const auto typed = typed_.find(&setting);
      if (typed == typed_.end()) continue;
      if (refuses_blanks && std::ranges::any_of(typed->second, IsBlank))
        return Invalid("{}: must not be empty", NameOnCommandLine(setting));
      const auto assigned = setting.Assign(ValuesToAssign(setting, typed->second));
      if (!assigned) return assigned.error().In(NameOnCommandLine(setting));
    }
    if (const Setting* missing = command.FirstMissing()) {
      return Invalid("{} is required", NameOnCommandLine(*missing));
    }
    return {};
  }

  CommandLine& program_;
  Settings built_in_;
  std::string config_path_;
  bool wants_help_ = false;
  bool wants_version_ = false;
  std::map<const Setting*, Setting::Texts> typed_;
  std::vector<CommandLine*> chosen_;  // The program, then the subcommand that was named.
};

void CommandLine::AddLogLevel() {
  Add("log-level", "The least severe level to log: debug, info, warning or error", log_level_)
      .ValueName("LEVEL")
      .Check(log::SetLevel);
}

void CommandLine::Example(std::string does, std::string arguments) {
  about_.examples.emplace_back(std::move(does), std::move(arguments));
}

CommandLine& CommandLine::Subcommand(const std::string& name, std::string summary) {
  CommandLine& subcommand = subcommands_.emplace_back(name, std::move(summary), about_.typed_as + " " + name);
  subcommand.about_.heading = next_heading_;
  return subcommand;
}

Result<std::string> CommandLine::Interpret(const std::vector<std::string>& arguments) {
  return Reader(*this).Read(arguments);
}

std::string CommandLine::Peek(std::string_view name, const std::vector<std::string>& arguments) {
  return Reader(*this).Peek(name, arguments);
}

std::optional<Word> CommandLine::FindLast(std::string_view flag, const std::vector<std::string>& arguments) {
  Reader reader(*this);
  std::optional<Word> last;
  for (const Word& word : ReadWords(arguments, reader.Scopes())) {
    if (word.flag == flag) last = Word{.index = word.index, .flag = word.flag, .value = word.value};
  }
  return last;
}

std::optional<int> CommandLine::Parse(int argc, const char* const* argv) {
  return Parse({argv + std::min(argc, 1), argv + argc});
}

std::optional<int> CommandLine::Parse(const std::vector<std::string>& arguments) {
  const auto text = Interpret(arguments);
  if (!text) {
    const auto chosen = std::ranges::find_if(subcommands_, &CommandLine::WasChosen);
    fmt::print(stderr, "{}: {}\nSee {} --help.\n", about_.typed_as, Printable(text.error().message),
               (chosen == subcommands_.end() ? about_ : chosen->about_).typed_as);
    return kExitUsage;
  }
  if (text->empty()) return std::nullopt;
  fmt::print("{}", *text);
  return 0;
}

}  // namespace edgejobs
