#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "common/base/result.h"

// Applies a ConfigUpdateJob's `updateFields` to the text of a YAML or JSON file. It touches no file. path.h
// says how a key is read, and value.h how a value is. No error quotes a value, which may be a secret.
namespace edgejobs::config_edit {

inline constexpr size_t kConfigBytesMax = size_t{1} << 20;
inline constexpr size_t kFieldsMax = 256;

enum class Format { kYaml, kJson };

// How to edit the file at `path`, which holds `text`. `declared` is "yaml", "json" or empty. Without it the
// name's ending decides, or else the text. It refuses a file that could be in any other format, since much of
// that would pass for YAML and be damaged.
Result<Format> FormatOf(std::string_view declared, std::string_view path, std::string_view text);

// The text with every field set, and all its other bytes as they were. It equals `file` if no value changes.
//
// Missing maps are made, and an index one past a list's end adds an item. It refuses a file with several
// documents, and a field whose change an alias would carry elsewhere. Each edit is parsed again, and is
// refused unless it changed its own value and no other.
Result<std::string> ApplyUpdates(std::string_view file, const StringMap& fields,
                                 Format format = Format::kYaml);

// The top-level keys under which `fields` can change anything, sorted and without repeats. It refuses the
// fields that ApplyUpdates would refuse for any file.
Result<std::vector<std::string>> TopLevelKeys(const StringMap& fields);

}  // namespace edgejobs::config_edit
