#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"
#include "common/base/time.h"
#include "common/base/yaml.h"

namespace edgejobs {

// One named value and the variable that it goes to. No error quotes the value.
struct Setting {
  enum class Shape { kOne, kList, kSwitch };
  using Texts = std::vector<std::string>;

  // The program cannot run without it.
  Setting& Required();
  // Takes its value from the command line's next bare argument. A list takes all that are left.
  Setting& Positional();
  // Adds `-x` as a second name for the flag.
  Setting& Short(char letter);
  // What help calls the value, such as "FILE".
  Setting& ValueName(std::string text);
  // A further test of each value that is given. Its error is reported with the flag, or the key and line.
  Setting& Check(std::function<Result<>(std::string_view)> test);
  // The only values that it takes. Shell completion offers them.
  Setting& Choices(Texts values);
  // For a list: each argument is one item as typed, commas and spaces included.
  Setting& Verbatim();
  // What the flag means on its own. Any other value then needs an "=".
  Setting& Implies(std::string value);
  // The heading that help lists it under.
  Setting& Under(std::string text);
  // Leaves it out of help and completion.
  Setting& Hidden();

  // Replaces the variable's value.
  Result<> Assign(const Texts& texts);

  std::string name;  // "state-dir"
  std::string key;   // "stateDir"
  std::string help;
  std::string value_name;
  std::string default_text;
  std::string implied;
  std::string heading;
  Texts choices;
  Shape shape = Shape::kOne;
  char short_name = '\0';
  bool required = false;
  bool positional = false;
  bool verbatim = false;
  bool hidden = false;
  bool given = false;
  std::function<Result<>(const Texts&)> store;
  std::function<Result<>(std::string_view)> check;
};

// Settings that are declared once, and then read from YAML or, by command_line.h, from flags. A name is
// kebab-case, as in its flag, and its YAML key is the same in camelCase. A variable's first value is its
// default, and it must outlive the reading.
class Settings {
 public:
  Setting& Add(std::string name, std::string help, std::string& target);
  // Its flag may be repeated, and takes commas. In YAML it is a list, or one value.
  Setting& Add(std::string name, std::string help, std::vector<std::string>& target);
  Setting& Add(std::string name, std::string help, bool& target);
  Setting& Add(std::string name, std::string help, int64_t& target, int64_t least, int64_t most);
  // Whole seconds, or numbers with "s", "m", "h" or "d", such as "1h30m".
  Setting& Add(std::string name, std::string help, Duration& target, Duration least, Duration most);

  // A nested map, whose settings have no flags.
  Settings& Section(std::string key);
  // The same for one whose keys are the user's own, which `read` is given unless it is empty.
  void Section(std::string key, std::function<Result<>(const YamlNode&)> read);

  // Assigns what `map` gives. An unknown key or a bad value is an error that names it and its line. A key
  // with no value keeps its default.
  Result<> Read(const YamlNode& map);

  // The first required setting that has been given no value, or null.
  const Setting* FirstMissing() const;

  std::list<Setting>& All() { return settings_; }
  const std::list<Setting>& All() const { return settings_; }

  // The setting of "--state-dir" or "-o", or null.
  Setting* FindFlag(std::string_view flag);

  // Whether `key` is one of these settings or sections.
  bool Knows(std::string_view key) const;

 private:
  Setting& Declare(Setting setting);
  Result<> ReadMember(const YamlNode& member);
  std::vector<std::string> Keys() const;

  std::string section_key_;
  std::function<Result<>(const YamlNode&)> read_section_;
  std::list<Setting> settings_;
  std::list<Settings> sections_;
};

}  // namespace edgejobs
