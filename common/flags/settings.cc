#include "common/flags/settings.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>

#include "common/base/text.h"

namespace edgejobs {
namespace {

using Type = YamlNode::Type;
using Texts = Setting::Texts;

constexpr const char* kAnyText = "TEXT";

std::string ToCamelCase(std::string_view name) {
  std::string key;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '-') continue;
    key += i > 0 && name[i - 1] == '-' ? static_cast<char>(std::toupper(name[i])) : name[i];
  }
  return key;
}

// What "state-dir", "state_dir" and "StateDir" have in common.
std::string Letters(std::string_view key) {
  std::string letters = ToLower(key);
  std::erase_if(letters, [](char letter) { return letter == '-' || letter == '_'; });
  return letters;
}

std::optional<Duration> ParseSeconds(std::string_view text) {
  constexpr std::string_view kLetters = "smhd";
  constexpr std::array<Duration, 4> kUnits = {1s, 1min, 1h, 24h};
  const std::string with_unit =
      std::string(text) + (text.find_first_of(kLetters) == std::string_view::npos ? "s" : "");
  Duration sum{};
  for (std::string_view rest = with_unit; !rest.empty();) {
    const size_t letter = rest.find_first_of(kLetters);
    if (letter == std::string_view::npos) return std::nullopt;
    const auto count = ParseInteger(rest.substr(0, letter));
    if (!count || *count < 0 || *count > std::numeric_limits<int32_t>::max()) return std::nullopt;
    sum += *count * kUnits.at(kLetters.find(rest[letter]));
    if (WholeSeconds(sum) > std::numeric_limits<uint32_t>::max()) return std::nullopt;
    rest.remove_prefix(letter + 1);
  }
  return sum;
}

Result<Texts> TextsOf(const YamlNode& value, Setting::Shape shape) {
  if (value.type == Type::kScalar) return Texts{value.text};
  if (shape != Setting::Shape::kList) return Invalid("must be one value, not a list or a map");
  if (value.type != Type::kList) return Invalid("must be a list, not a map");
  Texts texts;
  for (const YamlNode& item : value.children) {
    if (item.type != Type::kScalar) return Invalid("item {} must be one value", texts.size() + 1);
    texts.push_back(item.text);
  }
  return texts;
}

}  // namespace

Setting& Setting::Required() {
  required = true;
  return *this;
}

Setting& Setting::Positional() {
  positional = true;
  if (value_name != kAnyText) return *this;
  value_name = name;
  for (char& letter : value_name) letter = static_cast<char>(std::toupper(letter));
  return *this;
}

Setting& Setting::Short(char letter) {
  short_name = letter;
  return *this;
}

Setting& Setting::ValueName(std::string text) {
  value_name = std::move(text);
  return *this;
}

Setting& Setting::Check(std::function<Result<>(std::string_view)> test) {
  check = std::move(test);
  return *this;
}

Setting& Setting::Choices(Texts values) {
  choices = std::move(values);
  return *this;
}

Setting& Setting::Verbatim() {
  verbatim = true;
  return *this;
}

Setting& Setting::Implies(std::string value) {
  implied = std::move(value);
  return *this;
}

Setting& Setting::Under(std::string text) {
  heading = std::move(text);
  return *this;
}

Setting& Setting::Hidden() {
  hidden = true;
  return *this;
}

Result<> Setting::Assign(const Texts& texts) {
  if (required && (texts.empty() || texts.front().empty())) return Invalid("must not be empty");
  Texts values = texts;
  for (std::string& text : values) {
    if (!choices.empty()) {
      const auto choice = std::ranges::find(choices, ToLower(text), ToLower);
      if (choice == choices.end()) return Invalid("must be one of {}", Join(choices, ", "));
      text = *choice;
    }
    if (auto checked = check ? check(text) : Result<>(); !checked) return checked;
  }
  given = true;
  return store(values);
}

Setting& Settings::Declare(Setting setting) {
  setting.key = ToCamelCase(setting.name);
  return settings_.emplace_back(std::move(setting));
}

Setting& Settings::Add(std::string name, std::string help, std::string& target) {
  const auto store = [&target](const Texts& texts) -> Result<> {
    target = texts.front();
    return {};
  };
  return Declare({.name = std::move(name),
                  .help = std::move(help),
                  .value_name = kAnyText,
                  .default_text = target,
                  .store = store});
}

Setting& Settings::Add(std::string name, std::string help, std::vector<std::string>& target) {
  const auto store = [&target](const Texts& texts) -> Result<> {
    target = texts;
    return {};
  };
  return Declare({.name = std::move(name),
                  .help = std::move(help),
                  .value_name = kAnyText,
                  .default_text = Join(target, ","),
                  .shape = Setting::Shape::kList,
                  .store = store});
}

Setting& Settings::Add(std::string name, std::string help, bool& target) {
  const auto store = [&target](const Texts& texts) -> Result<> {
    const std::string word = ToLower(Trim(texts.front()));
    const bool yes = word == "true" || word == "yes" || word == "on";
    if (!yes && word != "false" && word != "no" && word != "off") return Invalid("must be true or false");
    target = yes;
    return {};
  };
  return Declare({.name = std::move(name),
                  .help = std::move(help),
                  .default_text = target ? "true" : "",
                  .shape = Setting::Shape::kSwitch,
                  .store = store});
}

Setting& Settings::Add(std::string name, std::string help, int64_t& target, int64_t least, int64_t most) {
  const auto store = [&target, least, most](const Texts& texts) -> Result<> {
    const auto number = ParseInteger(Trim(texts.front()));
    if (!number || *number < least || *number > most) {
      return Invalid("must be a whole number from {} to {}", least, most);
    }
    target = *number;
    return {};
  };
  // A default outside the range stands for "not set".
  const bool has_default = target >= least && target <= most;
  return Declare({.name = std::move(name),
                  .help = std::move(help),
                  .value_name = "N",
                  .default_text = has_default ? std::to_string(target) : "",
                  .store = store});
}

Setting& Settings::Add(std::string name, std::string help, Duration& target, Duration least, Duration most) {
  const auto store = [&target, least, most](const Texts& texts) -> Result<> {
    const auto span = ParseSeconds(Trim(texts.front()));
    if (!span || *span < least || *span > most) {
      return Invalid("must be whole seconds from {} to {}, written like 90, 90s, 5m or 1h",
                     WholeSeconds(least), WholeSeconds(most));
    }
    target = *span;
    return {};
  };
  return Declare({.name = std::move(name),
                  .help = std::move(help),
                  .value_name = "SECONDS",
                  .default_text = target >= least ? std::to_string(WholeSeconds(target)) : "",
                  .store = store});
}

Settings& Settings::Section(std::string key) {
  Settings& section = sections_.emplace_back();
  section.section_key_ = std::move(key);
  return section;
}

void Settings::Section(std::string key, std::function<Result<>(const YamlNode&)> read) {
  Section(std::move(key)).read_section_ = std::move(read);
}

Result<> Settings::Read(const YamlNode& map) {
  if (map.type == Type::kNull) return {};
  if (read_section_) return read_section_(map);
  if (map.type != Type::kMap) {
    return Invalid("line {}: expected lines of \"key: value\", with a space after the colon", map.line);
  }
  for (const YamlNode& member : map.children) {
    if (auto read = ReadMember(member); !read) return read;
  }
  return {};
}

Result<> Settings::ReadMember(const YamlNode& member) {
  const auto section = std::ranges::find(sections_, member.key, &Settings::section_key_);
  if (section != sections_.end()) return section->Read(member);

  const auto setting = std::ranges::find(settings_, member.key, &Setting::key);
  if (setting == settings_.end()) {
    const std::vector<std::string> keys = Keys();
    const auto similar = std::ranges::find(keys, Letters(member.key), Letters);
    return Invalid(
        "line {}: unknown key {}; {}", member.line, member.QuotedKey(),
        similar != keys.end() ? "write it as " + *similar : "the keys here are " + Join(keys, ", "));
  }
  if (member.type == Type::kNull) return {};
  const auto texts = TextsOf(member, setting->shape);
  const Result<> assigned = texts ? setting->Assign(*texts) : Forward(texts);
  if (!assigned) return assigned.error().In(fmt::format("line {}: {}", member.line, member.key));
  return {};
}

std::vector<std::string> Settings::Keys() const {
  std::vector<std::string> keys;
  for (const Setting& setting : settings_) keys.push_back(setting.key);
  for (const Settings& section : sections_) keys.push_back(section.section_key_);
  return keys;
}

Setting* Settings::FindFlag(std::string_view flag) {
  const auto found = std::ranges::find_if(settings_, [&](const Setting& setting) {
    return !setting.positional &&
           (flag == "--" + setting.name || flag == std::string{'-', setting.short_name});
  });
  return found == settings_.end() ? nullptr : &*found;
}

bool Settings::Knows(std::string_view key) const {
  const std::vector<std::string> keys = Keys();
  return std::ranges::find(keys, key) != keys.end();
}

const Setting* Settings::FirstMissing() const {
  for (const Setting& setting : settings_) {
    if (setting.required && !setting.given) return &setting;
  }
  for (const Settings& section : sections_) {
    if (const Setting* missing = section.FirstMissing()) return missing;
  }
  return nullptr;
}

}  // namespace edgejobs
