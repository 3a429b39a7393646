#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "common/crypto/keys.h"

namespace edgejobs::protocol {

inline constexpr std::string_view kFilePart = "file:";

// Where the bridge finds a value or a file for each node.
struct Source {
  enum class Type { kNodeName, kLabel, kSecret, kConfigMap };

  Type type = Type::kNodeName;
  std::string name;  // The label's key, or the object's "namespace/name".
  std::string key;   // In the object.

  bool IsObject() const { return type == Type::kSecret || type == Type::kConfigMap; }
  bool operator==(const Source&) const = default;
};
using Sources = std::map<std::string, Source>;

// What a target's config should be like. It is the same for every node, and holds no value that has a source.
struct ConfigChange {
  StringMap update_fields;
  StringMap values;  // As JSON text.
  std::vector<std::string> remove_fields;
  Sources fields_from;
  Sources files_from;  // By their names in the target's `configFiles`.

  // Its keys, and "file:NAME" for each file.
  std::set<std::string> Parts() const;
  void Erase(const std::string& part);
  bool IsEmpty() const { return *this == ConfigChange(); }
  bool HasSources() const { return !fields_from.empty() || !files_from.empty(); }

  bool operator==(const ConfigChange&) const = default;
};

// Adds its fields to an object.
void WriteConfigChange(const ConfigChange& change, Json& object);
// Leaves out a source that does not name exactly one type that it knows.
ConfigChange ReadConfigChange(JsonView object);

// What the sources of a ConfigChange hold for one node. Never logged, and never sent or stored except sealed.
struct Delivery {
  StringMap fields;
  StringMap files;      // For a probe, only the SHA-256 of each.
  std::string failure;  // Why the node gets none.
};

// As JSON. The whole of a task's delivery may take as much as its credentials.
inline constexpr size_t kDeliveredFieldBytesMax = size_t{8} << 10;

Json ToJson(const Delivery& delivery);
Delivery ReadDelivery(JsonView object);
// Gives null for empty input.
Result<Json> UnsealJson(std::string_view sealed, const PrivateKey& key);

}  // namespace edgejobs::protocol
