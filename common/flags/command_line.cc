#include "common/flags/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstdio>
#include <map>

#include "common/base/files.h"
#include "common/base/log.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/flags/help.h"
#include "common/flags/words.h"

namespace edgejobs {
namespace {

std::string NameOnCommandLine(const Setting& setting) {
  return setting.positional ? setting.value_name : "--" + setting.name;
}

CLI::Option* AddOption(const Setting& setting, CLI::App& app) {
  if (setting.positional) {
    CLI::Option* option = app.add_option(setting.key + "_argument");
    return setting.shape == Setting::Shape::kList ? option->expected(1, -1)->allow_extra_args() : option;
  }
  const std::string flag = NameOnCommandLine(setting);
  return setting.shape == Setting::Shape::kSwitch ? app.add_flag(flag) : app.add_option(flag)->take_all();
}

Setting::Texts TextsOf(const Setting& setting, const CLI::Option& option) {
  Setting::Texts results = option.results();
  for (std::string& result : results) result.erase(0, setting.positional ? sizeof(kBareMark) : 0);
  if (setting.shape != Setting::Shape::kList) return {results.back()};
  if (setting.verbatim) return results;
  Setting::Texts texts;
  for (const std::string& result : results) {
    for (const std::string_view piece : Split(result, ',')) {
      if (!Trim(piece).empty()) texts.emplace_back(Trim(piece));
    }
  }
  return texts;
}

bool HasBlank(const Setting& setting, const CLI::Option& option) {
  return std::ranges::any_of(option.results(), [&](const std::string& result) {
    return result.find_first_not_of(" \t,", setting.positional ? sizeof(kBareMark) : 0) == std::string::npos;
  });
}

}  // namespace

// One reading of a command line. CLI11 only splits it into texts, so that flags and keys share their checks.
class CommandLine::Reader {
 public:
  explicit Reader(CommandLine& program) : program_(program), chosen_{&program} {
    built_in_.Add("config", "A YAML file with these settings in camelCase; flags win over it", config_path_)
        .ValueName("FILE");
    built_in_.Add("help", "Print this help", wants_help_).Short('h');
  }

  Result<std::string> Read(std::vector<std::string> arguments) {
    if (auto chosen = Choose(arguments); !chosen) return Forward(chosen);
    if (chosen_.size() == 1) built_in_.Add("version", "Print the version", wants_version_);
    if (auto split = SplitUp(arguments); !split) return Forward(split);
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
      return Invalid("unknown command \"{}\"{}", name, Suggestion(name, CommandNames(program_)));
    }
    command->chosen_ = true;
    chosen_.push_back(command);
    arguments.erase(arguments.begin() + static_cast<ptrdiff_t>(*index));
    return {};
  }

  Result<> SplitUp(const std::vector<std::string>& arguments) {
    std::vector<Settings*> scopes(chosen_.rbegin(), chosen_.rend());
    scopes.push_back(&built_in_);
    auto spelled_out = SpellOut(ReadWords(arguments, scopes), scopes);
    if (!spelled_out) return Forward(spelled_out);
    std::ranges::reverse(*spelled_out);
    try {
      app_.set_help_flag();
      for (Settings* scope : scopes) {
        for (const Setting& setting : scope->All()) {
          // A subcommand's flag hides the program's of the same name.
          if (setting.positional || app_.get_option_no_throw("--" + setting.name) == nullptr) {
            options_[&setting] = AddOption(setting, app_);
          }
        }
      }
      app_.parse(*spelled_out);
    } catch (const CLI::ExtrasError&) {
      // Only the first, and only up to its "=": the rest may be a secret.
      std::vector<std::string> extras = app_.remaining();
      std::erase(extras, "--");
      return Invalid("unknown argument \"{}\"", Split(extras.at(0), '=').front().substr(sizeof(kBareMark)));
    } catch (const CLI::Error& error) {
      return Invalid("{}", error.what());
    }
    return {};
  }

  Result<> ReadConfig() {
    if (config_path_.empty()) return {};
    const auto bytes = ReadFile(config_path_);
    if (!bytes) return Forward(bytes);
    const auto tree = ParseYamlTree(*bytes);
    const Result<> read = tree ? ShareOut(*tree) : Forward(tree);
    if (!read) return read.error().In(config_path_);
    return {};
  }

  // Each key goes to the command that declares it. The last command reports those that none does.
  Result<> ShareOut(const YamlNode& config) {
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
      const auto option = options_.find(&setting);
      if (option == options_.end() || option->second->count() == 0) continue;
      if (refuses_blanks && HasBlank(setting, *option->second))
        return Invalid("{}: must not be empty", NameOnCommandLine(setting));
      const auto assigned = setting.Assign(TextsOf(setting, *option->second));
      if (!assigned) return assigned.error().In(NameOnCommandLine(setting));
    }
    if (const Setting* missing = command.FirstMissing()) {
      return Invalid("{} is required", NameOnCommandLine(*missing));
    }
    return {};
  }

  CommandLine& program_;
  CLI::App app_;
  Settings built_in_;
  std::string config_path_;
  bool wants_help_ = false;
  bool wants_version_ = false;
  std::map<const Setting*, const CLI::Option*> options_;
  std::vector<CommandLine*> chosen_;  // The program, then the subcommand that was named.
};

void CommandLine::AddLogLevel() {
  Add("log-level", "debug, info, warning or error", log_level_).ValueName("LEVEL").Check(log::SetLevel);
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

std::optional<int> CommandLine::Parse(int argc, const char* const* argv) {
  const auto text = Interpret({argv + std::min(argc, 1), argv + argc});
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
