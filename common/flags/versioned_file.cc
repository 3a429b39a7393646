#include "common/flags/versioned_file.h"

#include "common/base/text.h"
#include "common/base/yaml.h"

namespace edgejobs {

std::string WriteVersioned(std::string_view comment, int64_t version, JsonView fields) {
  return fmt::format("# {}\nversion: {}\n{}", comment, version, WriteYaml(fields));
}

Result<> ReadVersioned(std::string_view bytes, int64_t version, Settings& fields) {
  auto tree = ParseYamlTree(bytes);
  if (!tree) return Forward(tree);
  if (tree->type == YamlNode::Type::kNull) return Invalid("the file is empty");
  const YamlNode* stated = tree->Find("version");
  const auto number = stated != nullptr ? ParseInteger(stated->text) : std::nullopt;
  if (!number) return Invalid("\"version\" is missing or not a number");
  if (*number != version) {
    return Invalid(
        "line {}: the format is version {}, and this program reads version {}; use the version of EdgeJobs "
        "that wrote the file",
        stated->line, *number, version);
  }
  std::erase_if(tree->children, [](const YamlNode& member) { return member.key == "version"; });
  if (auto read = fields.Read(*tree); !read) return read;
  if (const Setting* missing = fields.FirstMissing()) {
    return Invalid("\"{}\" is missing", missing->key);
  }
  return {};
}

}  // namespace edgejobs
