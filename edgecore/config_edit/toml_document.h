#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/base/result.h"
#include "edgecore/config_edit/path.h"
#include "edgecore/config_edit/value.h"

// Reads and edits TOML text. The adapter for toml++.
namespace edgejobs::config_edit {

// As ParseYamlDocument. What is spread over lines of its own, by headers or dotted keys, has the block style.
Result<Value> ParseTomlDocument(std::string_view text);

// These take parts of what ParseTomlDocument made of `text`. The caller must parse the result.

// Not for a block, which must be removed and added.
std::string ReplaceInToml(std::string_view text, const Value& old, const Value& fresh);
// `path` leads to `parent`.
std::string AppendInToml(std::string_view text, std::span<const Step> path, const Value& parent,
                         const Value& fresh);
// Comments on lines of their own stay.
std::string RemoveFromToml(std::string_view text, const Value& map, const Value& member);

}  // namespace edgejobs::config_edit
