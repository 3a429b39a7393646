#include "edgecore/config_edit/format.h"

#include <algorithm>
#include <array>

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/base/yaml.h"

namespace edgejobs::config_edit {
namespace {

constexpr auto kOtherEndings =
    std::to_array<std::string_view>({"env", "hcl", "ini", "json5", "jsonc", "properties", "toml", "xml"});

}  // namespace

Result<Format> FormatOf(std::string_view declared, std::string_view path, std::string_view text) {
  const std::string ending = ToLower(Split(Split(path, '/').back(), '.').back());
  const std::string_view named = declared.empty() ? std::string_view(ending) : declared;
  if (std::ranges::count(kOtherEndings, named) == 0) {
    // JSON is YAML too, so a JSON file stays JSON under any name.
    if (named == "json" || Json::Parse(text)) return Format::kJson;
    if (named == "yaml" || named == "yml") return Format::kYaml;
    const auto tree = ParseYamlTree(text);
    if (tree && tree->type == YamlNode::Type::kMap) return Format::kYaml;
  }
  return Invalid(
      "only YAML and JSON files can be edited, and this does not look like one; if it is, set the target's "
      "configFormat");
}

}  // namespace edgejobs::config_edit
