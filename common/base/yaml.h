#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "common/base/result.h"

// Reads and writes YAML. The readers take a file's bytes as DecodeText does, and expand aliases and
// merge keys. They refuse a repeated key and whatever is over the limits below. An error gives the line and
// quotes no value, which may be a secret.
namespace edgejobs {

inline constexpr size_t kYamlDepthMax = 64;
// Both count what aliases expand to.
inline constexpr size_t kYamlValuesMax = 200'000;
inline constexpr size_t kYamlTextBytesMax = size_t{16} << 20;

// A value as it was typed, and where.
struct YamlNode {
  enum class Type { kNull, kScalar, kList, kMap };

  Type type = Type::kNull;
  int line = 1;        // For a member of a map, the line of its key.
  std::string key;     // Set for a member of a map.
  std::string text;    // Set for a scalar.
  bool plain = false;  // Whether a scalar was typed without quotes, and so may be a number or a truth value.
  std::vector<YamlNode> children;  // A list's items or a map's members, in the file's order.

  // The member of a map, or null.
  const YamlNode* Find(std::string_view name) const;

  // The key for a message: in quotes, or withheld if it could be a piece of a secret.
  std::string QuotedKey() const;
};

Result<YamlNode> ParseYamlTree(std::string_view bytes);

// For Kubernetes manifests: every document that is not empty. As for kubectl, the last of a repeated key
// counts. The limits on values and text are kManifestsScale times the ones above.
inline constexpr size_t kManifestsScale = 16;
Result<std::vector<YamlNode>> ParseYamlManifests(std::string_view bytes);

// Unquoted `true`, `false` and whole numbers get their JSON types. Every other scalar is a string.
Result<Json> ParseYaml(std::string_view bytes);

// Block style with sorted keys, ending in a newline. ParseYaml reads it back the same.
std::string WriteYaml(JsonView value);

}  // namespace edgejobs
