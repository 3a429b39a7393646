#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/enum_names.h"
#include "common/base/json.h"
#include "common/base/result.h"

// Applies a ConfigUpdateJob's edits to the text of a config file. It touches no file. path.h says how a key
// is read, and value.h how a value is. No error quotes a value, which may be a secret.
namespace edgejobs::config_edit {

inline constexpr size_t kConfigBytesMax = size_t{1} << 20;
inline constexpr size_t kFieldsMax = 256;

enum class Format { kYaml, kJson, kToml, kIni, kEnv };
inline constexpr EnumNames<Format, 5> kFormats{{"yaml", "json", "toml", "ini", "env"}};

// How to edit the file at `path`, which holds `text`. `declared` is a format's name, or empty. Without it the
// file's name decides, or else the text. It refuses a file that could be in any other format, since much of
// that would pass for YAML and be damaged.
Result<Format> FormatOf(std::string_view declared, std::string_view path, std::string_view text);

struct Edit {
  enum class Kind { kText, kSecret, kJson, kRemoval };

  std::string text;
  Kind kind = Kind::kText;
};
using Edits = std::map<std::string, Edit>;  // By key.

Edits EditsOf(const StringMap& texts, Edit::Kind kind = Edit::Kind::kText);

struct Edited {
  std::string text;  // It equals the file if no value changes.
  std::vector<std::string> new_keys;
};

// Makes every edit, and leaves all other bytes as they were.
//
// Missing maps are made, and an index one past a list's end adds an item. It refuses a file with several
// documents, and a field whose change an alias would carry elsewhere. Each edit is parsed again, and is
// refused unless it changed its own value and no other.
Result<Edited> ApplyUpdates(std::string_view file, const Edits& edits, Format format = Format::kYaml);

// The text of an edit for a place that holds nothing but text. That of a removal is empty.
Result<std::string> PlainTextOf(const Edit& edit);

// The top-level keys under which `edits` can change anything, sorted and without repeats. It refuses the
// edits that ApplyUpdates would refuse for any file.
Result<std::vector<std::string>> TopLevelKeys(const Edits& edits);

}  // namespace edgejobs::config_edit
