#include "broker-bridge/cli/completion/completion.h"

#include <algorithm>

#include "broker-bridge/cli/completion/cluster_names.h"
#include "common/base/files.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/flags/command_line.h"

namespace edgejobs::cli {
namespace {

// Cobra's ShellCompDirective.
enum class Directive { kFiles = 0, kNoFiles = 4, kFolders = 16 };

struct Offer {
  std::vector<Suggestion> suggestions;
  Directive directive = Directive::kNoFiles;
};

// The words before the one to complete.
class Typed {
 public:
  Typed(CommandLine& program, std::vector<std::string> arguments) : program_(program) {
    if (!arguments.empty() && arguments.front() == "help") arguments.erase(arguments.begin());
    built_in_.Add("config", "A YAML file with these settings", unused_path_).ValueName("FILE");
    built_in_.Add("help", "Print help", unused_switch_).Short('h');
    scopes_ = {&program, &built_in_};
    if (const auto name = FindCommandWord(program, built_in_, arguments)) {
      command_ = FindCommand(program, arguments[*name]);
      is_lost_ = command_ == nullptr;
      arguments.erase(arguments.begin() + static_cast<ptrdiff_t>(*name));
    }
    if (command_ != nullptr) scopes_.insert(scopes_.begin(), command_);
    words_ = ReadWords(arguments, scopes_);
  }

  Offer OfferFor(const std::string& partial) const {
    if (is_lost_) return {};
    if (!words_.empty() && !words_.back().value && TakesValue(words_.back().setting)) {
      return Values(*words_.back().setting, partial);
    }
    if (partial.starts_with("--") && partial.find('=') != std::string::npos) {
      const Word word = ReadWords({partial}, scopes_).front();
      return word.setting == nullptr ? Offer() : Values(*word.setting, *word.value);
    }
    if (partial.starts_with('-')) return Starting(partial, Flags());
    if (command_ == nullptr) return Starting(partial, Subcommands());
    const Setting* positional = NextPositional();
    return positional == nullptr ? Offer() : Values(*positional, partial);
  }

 private:
  static bool TakesValue(const Setting* setting) {
    return setting != nullptr && setting->shape != Setting::Shape::kSwitch;
  }

  static Offer Starting(std::string_view partial, std::vector<Suggestion> suggestions) {
    std::erase_if(suggestions,
                  [&](const Suggestion& suggestion) { return !suggestion.text.starts_with(partial); });
    return {std::move(suggestions)};
  }

  std::vector<Suggestion> Subcommands() const {
    std::vector<Suggestion> names;
    for (const CommandLine& command : program_.Subcommands()) {
      names.push_back({command.Described().name, command.Described().summary});
    }
    return names;
  }

  std::vector<Suggestion> Flags() const {
    std::vector<Suggestion> flags;
    for (const Settings* scope : scopes_) {
      for (const Setting& setting : scope->All()) {
        if (!setting.positional && !setting.hidden) flags.push_back({"--" + setting.name, setting.help});
      }
    }
    return flags;
  }

  const Setting* NextPositional() const {
    auto given = std::ranges::count(words_, "", &Word::flag);
    for (const Setting& setting : command_->All()) {
      if (setting.positional && (setting.shape == Setting::Shape::kList || given-- == 0)) return &setting;
    }
    return nullptr;
  }

  std::string ValueOf(std::string_view name) const {
    std::string value;
    for (const Word& word : words_) {
      if (word.setting != nullptr && word.setting->name == name) value = word.value.value_or("");
    }
    return value;
  }

  std::vector<Suggestion> AllValues(const Setting& setting) const {
    if (!TakesValue(&setting)) return {{"true"}, {"false"}};
    if (setting.choices.empty())
      return NamesInCluster(setting.value_name, {ValueOf("kubeconfig"), ValueOf("context")});
    std::vector<Suggestion> choices;
    for (const std::string& choice : setting.choices) choices.push_back({choice});
    return choices;
  }

  Offer Values(const Setting& setting, std::string_view partial) const {
    if (setting.value_name == "FILE") return {.directive = Directive::kFiles};
    if (setting.value_name == "DIR") return {.directive = Directive::kFolders};
    // After a comma, the items before it stay and are not offered again.
    const std::string before(partial.substr(0, partial.rfind(',') + 1));
    const std::vector<std::string_view> items = Split(before, ',');
    std::vector<Suggestion> values = AllValues(setting);
    std::erase_if(values, [&](const Suggestion& value) { return std::ranges::count(items, value.text) > 0; });
    for (Suggestion& value : values) value.text.insert(0, before);
    return Starting(partial, std::move(values));
  }

  CommandLine& program_;
  CommandLine* command_ = nullptr;
  bool is_lost_ = false;  // The command is unknown.
  std::string unused_path_;
  bool unused_switch_ = false;
  Settings built_in_;
  std::vector<Settings*> scopes_;
  std::vector<Word> words_;
};

}  // namespace

std::optional<std::vector<std::string>> WordsToComplete(int argc, const char* const* argv) {
  if (argc > 0 && BaseNameOf(argv[0]) == "kubectl_complete-edgejobs")
    return std::vector<std::string>(argv + 1, argv + argc);
  if (argc > 1 && std::string_view(argv[1]) == "__complete")
    return std::vector<std::string>(argv + 2, argv + argc);
  return std::nullopt;
}

std::string Complete(CommandLine& program, std::vector<std::string> words) {
  const std::string partial = words.empty() ? "" : words.back();
  if (!words.empty()) words.pop_back();
  const Offer offer = Typed(program, std::move(words)).OfferFor(partial);
  std::string answer;
  for (const auto& [text, description] : offer.suggestions) {
    // A shell may put it on the command line unquoted.
    if (!IsAlphanumericOr("-_.,:/=@+", text)) continue;
    answer += text + (description.empty() ? "" : "\t" + Printable(description)) + "\n";
  }
  return answer + fmt::format(":{}\n", static_cast<int>(offer.directive));
}

}  // namespace edgejobs::cli
