#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/yaml_parser.h"

namespace edgejobs::config_edit {

inline constexpr std::string_view kMergeKey = "<<";

// A YAML, JSON or TOML value, from a file or from a job.
struct Value {
  // kOther is a scalar with a tag, or one that readers disagree about: 010, yes, a date.
  enum class Type { kNull, kBool, kNumber, kString, kOther, kAlias, kList, kMap };
  using Style = YamlEvent::Style;

  // Where a file holds the value. Offsets are in bytes.
  struct Source {
    Style style = Style::kPlain;
    size_t begin = 0;  // At its anchor or tag, if it has one.
    size_t end = 0;    // Before the line break and any comment that follow it.
    size_t key_begin = 0;
    size_t key_end = 0;
    bool shared = false;  // An alias refers to it.
  };

  Type type = Type::kNull;
  std::string text;             // A scalar's spelling, or an alias's name.
  std::string key;              // Set for a member of a map.
  std::vector<Value> children;  // A list's items or a map's members, in order.
  Source source;
};

inline bool HasMembers(const Value& value) {
  return value.type == Value::Type::kMap && !value.children.empty();
}

// Whether the two mean the same, however they are written and their maps are ordered.
bool Same(const Value& left, const Value& right);

// KubeEdge's typing: true, false and null in any case, and integers without a leading zero, are themselves.
// `{a,b}` is a list of such values, in which `\,` is a comma. All else is a string, and so is text in braces
// that holds another brace or a double quote, as JSON and templates do.
//
// Where the text can be read as a value of the same type as `replaced`, it is. Only null and a list always
// keep their own type.
Value ReadJobValue(std::string_view text, const Value* replaced);

// For a secret, which may look like anything. It is a string, unless it can be read in the type of
// `replaced`.
Value ReadSecretValue(std::string_view text, const Value* replaced);

// What a scalar means that a file holds without quotes.
Value ReadPlainScalar(std::string_view text);

// On one line, so that YAML 1.1 and 1.2 read it alike in any context.
std::string WriteInline(const Value& value);
std::string WriteString(std::string_view text);
std::string WriteQuoted(std::string_view text);

}  // namespace edgejobs::config_edit
