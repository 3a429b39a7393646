#pragma once

#include <string>
#include <string_view>

#include "common/base/result.h"
#include "edgecore/config_edit/value.h"

// Reads and edits JSON text. libyaml would refuse some, such as an escaped emoji.
namespace edgejobs::config_edit {

// As ParseYamlDocument, for strict JSON.
Result<Value> ParseJsonDocument(std::string_view text);

// `old` and `parent` are parts of what ParseJsonDocument made of `text`.
std::string ReplaceInJson(std::string_view text, const Value& old, const Value& fresh);
// Adds a last member or item, laid out like the first.
std::string AppendInJson(std::string_view text, const Value& parent, const Value& fresh);

}  // namespace edgejobs::config_edit
