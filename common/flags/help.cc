#include "common/flags/help.h"

#include <algorithm>

#include "common/base/text.h"

namespace edgejobs {
namespace {

constexpr size_t kColumns = 80;
constexpr size_t kCommandColumn = 22;
constexpr size_t kFlagColumn = 30;

// Pieces of text between which a line may break.
using Pieces = std::vector<std::string>;

Pieces WordsOf(std::string_view text) {
  const std::vector<std::string_view> words = Split(text, ' ');
  return {words.begin(), words.end()};
}

// Lines that start at `indent`, where the first finds its cursor already.
std::string Wrap(const Pieces& pieces, size_t indent) {
  std::string text;
  size_t column = indent;
  for (const std::string& piece : pieces) {
    if (column > indent) {
      const bool fits = column + 1 + piece.size() < kColumns;
      text += fits ? " " : "\n" + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    text += piece;
    column += piece.size();
  }
  return text + "\n";
}

// Rows under headings, which come in the order of their first use.
class Sections {
 public:
  void Add(const std::string& heading, const std::string& term, const Pieces& meaning, size_t column) {
    auto section = std::ranges::find(sections_, heading, &Section::heading);
    if (section == sections_.end()) section = sections_.insert(section, {heading});
    const std::string start = "  " + term;
    const bool fits = start.size() + 2 <= column;
    section->rows += start + (fits ? "" : "\n") + std::string(fits ? column - start.size() : column, ' ');
    section->rows += Wrap(meaning, column);
  }

  std::string Text() const {
    std::string text;
    for (const Section& section : sections_) text += fmt::format("\n{}:\n{}", section.heading, section.rows);
    return text;
  }

 private:
  struct Section {
    std::string heading;
    std::string rows;
  };

  std::vector<Section> sections_;
};

std::string TermOf(const Setting& setting) {
  if (setting.positional) return setting.value_name + (setting.shape == Setting::Shape::kList ? "..." : "");
  const std::string flag =
      (setting.short_name == '\0' ? "    " : fmt::format("-{}, ", setting.short_name)) + "--" + setting.name;
  if (setting.shape == Setting::Shape::kSwitch) return flag;
  return setting.implied.empty() ? flag + " " + setting.value_name : flag + "[=" + setting.value_name + "]";
}

void AddSetting(const Setting& setting, const std::string& heading, Sections& sections) {
  if (setting.hidden) return;
  Pieces meaning = WordsOf(setting.help);
  if (!setting.choices.empty()) {
    // The list stays on one line if any line can hold it.
    const std::string list = fmt::format("({})", Join(setting.choices, ", "));
    const Pieces pieces = kFlagColumn + list.size() < kColumns ? Pieces{list} : WordsOf(list);
    meaning.insert(meaning.end(), pieces.begin(), pieces.end());
  }
  if (setting.required && !setting.positional) meaning.emplace_back("(required)");
  if (!setting.default_text.empty()) meaning.push_back(fmt::format("(default: {})", setting.default_text));
  sections.Add(setting.heading.empty() ? heading : setting.heading, TermOf(setting), meaning, kFlagColumn);
}

std::string UsageOf(const CommandLine& command) {
  std::string usage = "\nUsage: " + command.Described().typed_as;
  if (!command.Subcommands().empty()) usage += " COMMAND";
  for (const Setting& setting : command.All()) {
    if (setting.positional) usage += setting.required ? " " + TermOf(setting) : " [" + TermOf(setting) + "]";
  }
  return usage + " [flags]\n";
}

std::string IntroductionOf(const CommandLine& command) {
  const CommandLine::About& about = command.Described();
  // The usage follows the summary's first line.
  const std::string prose = about.summary + "\n" + about.details;
  const size_t first_end = prose.find('\n');
  std::string text = Wrap(WordsOf(std::string_view(prose).substr(0, first_end)), 0) + UsageOf(command);
  for (const std::string_view paragraph : Split(std::string_view(prose).substr(first_end), '\n')) {
    if (paragraph.starts_with(' ')) {
      text += fmt::format("{}\n", paragraph);  // A row of a list, which is laid out already.
    } else if (!paragraph.empty()) {
      text += "\n" + Wrap(WordsOf(paragraph), 0);
    }
  }
  if (!about.examples.empty()) text += "\nExamples:";
  for (const auto& [does, arguments] : about.examples) {
    text += fmt::format("\n  # {}\n  {}\n", does, Trim(about.typed_as + " " + arguments));
  }
  return text;
}

}  // namespace

std::string FormatHelp(const CommandLine& program, const CommandLine& command, const Settings& built_in) {
  Sections sections;
  for (const CommandLine& subcommand : command.Subcommands()) {
    const CommandLine::About& about = subcommand.Described();
    sections.Add(about.heading, about.name, WordsOf(about.summary), kCommandColumn);
  }
  for (const Setting& setting : command.All()) {
    if (setting.positional) AddSetting(setting, "Arguments", sections);
  }
  const std::string shared = program.Subcommands().empty() ? "Flags" : "Flags of every command";
  for (const Setting& setting : command.All()) {
    if (!setting.positional && &command != &program) AddSetting(setting, "Flags", sections);
  }
  for (const Settings* settings : {static_cast<const Settings*>(&program), &built_in}) {
    for (const Setting& setting : settings->All()) {
      if (!setting.positional) AddSetting(setting, shared, sections);
    }
  }
  std::string help = IntroductionOf(command) + sections.Text();
  if (!command.Subcommands().empty()) {
    help += fmt::format("\n`{} COMMAND --help` describes a command.\n", program.Described().typed_as);
  }
  return help;
}

}  // namespace edgejobs
