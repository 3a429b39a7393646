#include "common/flags/words.h"

#include <algorithm>
#include <numeric>

#include "common/base/text.h"

namespace edgejobs {
namespace {

constexpr size_t kTyposMax = 2;
constexpr size_t kPrefixLettersMin = 3;

// Levenshtein's.
size_t Distance(std::string_view left, std::string_view right) {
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
  return Invalid("unknown flag \"{}\"{}", flag, Suggestion(flag, known));
}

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

Result<std::vector<std::string>> SpellOut(const std::vector<Word>& words,
                                          const std::vector<Settings*>& scopes) {
  std::vector<std::string> flags;
  std::vector<std::string> bare;
  for (const Word& word : words) {
    if (word.flag.empty()) {
      bare.push_back(kBareMark + *word.value);
    } else if (word.setting == nullptr) {
      return UnknownFlag(word.flag, scopes);
    } else if (word.setting->shape == Setting::Shape::kSwitch) {
      flags.push_back(fmt::format("--{}={}", word.setting->name, word.value.value_or("true")));
    } else if (word.value) {
      flags.insert(flags.end(), {"--" + word.setting->name, *word.value});
    } else {
      return Invalid("{} needs a value", word.flag);
    }
  }
  if (!bare.empty()) flags.emplace_back("--");
  flags.insert(flags.end(), bare.begin(), bare.end());
  return flags;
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

std::vector<std::string> CommandNames(const CommandLine& program) {
  std::vector<std::string> names;
  for (const CommandLine& command : program.Subcommands()) names.push_back(command.Described().name);
  return names;
}

std::string Suggestion(std::string_view typed, const std::vector<std::string>& known) {
  const std::string letters = ToLower(WithoutDashes(typed));
  std::string nearest;
  size_t least = std::min(kTyposMax, letters.size() / 2) + 1;
  for (const std::string& candidate : known) {
    const std::string_view name = WithoutDashes(candidate);
    const bool begins = letters.size() >= kPrefixLettersMin && name.starts_with(letters);
    const size_t distance = begins ? 0 : Distance(letters, name);
    if (distance >= least) continue;
    least = distance;
    nearest = candidate;
  }
  return nearest.empty() ? "" : fmt::format("; did you mean {}?", nearest);
}

}  // namespace edgejobs
