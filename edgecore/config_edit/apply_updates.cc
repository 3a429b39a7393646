#include "edgecore/config_edit/apply_updates.h"

#include <algorithm>
#include <array>
#include <span>

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/base/yaml.h"
#include "edgecore/config_edit/json_document.h"
#include "edgecore/config_edit/path.h"
#include "edgecore/config_edit/yaml_document.h"

namespace edgejobs::config_edit {
namespace {

using Steps = std::span<const Step>;
using Type = Value::Type;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr size_t kShownKeyBytesMax = 200;

struct Update {
  std::string label;  // For messages.
  Path path;
  std::string text;
};

// Sorted by path, so that `list[2]` is added before `list[10]`.
Result<std::vector<Update>> ReadUpdates(const StringMap& fields) {
  if (fields.size() > kFieldsMax) {
    return Invalid("updateFields has {} fields, over the limit of {}", fields.size(), kFieldsMax);
  }
  std::vector<Update> updates;
  for (const auto& [key, text] : fields) {
    std::string label = fmt::format("field \"{}\"", Shorten(key, kShownKeyBytesMax));
    auto path = ParsePath(key);
    if (!path) return path.error().In(label);
    if (text.size() > kConfigBytesMax)
      return Invalid("{} is over the limit of {} bytes", label, kConfigBytesMax);
    updates.push_back({std::move(label), std::move(*path), text});
  }
  std::sort(updates.begin(), updates.end(), [](const Update& a, const Update& b) { return a.path < b.path; });
  const auto overlap =
      std::adjacent_find(updates.begin(), updates.end(), [](const Update& a, const Update& b) {
        return a.path.size() <= b.path.size() && std::equal(a.path.begin(), a.path.end(), b.path.begin());
      });
  if (overlap == updates.end()) return updates;
  return Invalid("{} overlaps {}; keep one of them", overlap->label, std::next(overlap)->label);
}

tl::unexpected<Error> PastTheEnd(size_t index, size_t size) {
  return Invalid("index {} would leave a gap in a list of {} items; [{}] adds one", index, size, size);
}

// `value` inside the new maps and lists that `steps` lead through.
Result<Value> Wrap(Steps steps, const Value& value) {
  if (steps.empty()) return value;
  auto child = Wrap(steps.subspan(1), value);
  if (!child) return child;
  const auto* key = std::get_if<std::string>(&steps.front());
  if (!key && std::get<size_t>(steps.front()) != 0) return PastTheEnd(std::get<size_t>(steps.front()), 0);
  if (key) child->key = *key;
  return Value{.type = key ? Type::kMap : Type::kList, .children = {std::move(*child)}};
}

// The child that the first step names, or null if it may be added.
Result<Value*> FindChild(Value& parent, Steps steps) {
  std::vector<Value>& children = parent.children;
  if (parent.type == Type::kAlias) return Invalid("the path leads through the alias *{}", parent.text);
  if (const auto* index = std::get_if<size_t>(&steps.front())) {
    if (parent.type != Type::kList)
      return Invalid("the path has the index [{}] where the file has no list", *index);
    if (*index > children.size()) return PastTheEnd(*index, children.size());
    return *index < children.size() ? &children[*index] : nullptr;
  }
  const auto& key = std::get<std::string>(steps.front());
  if (parent.type != Type::kMap) return Invalid("the path has the key \"{}\" where the file has no map", key);
  Value* found = nullptr;
  bool merges = false;
  for (Value& member : children) {
    merges = merges || member.key == kMergeKey;
    if (member.key != key) continue;
    if (found) return Invalid("the file has the key \"{}\" twice in one map", key);
    found = &member;
  }
  if (!found && merges && steps.size() > 1) {
    return Invalid("a new \"{}\" could hide all that the merge key << brings in under that name", key);
  }
  return found;
}

bool HoldsShared(const Value& value) {
  return value.source.shared || std::any_of(value.children.begin(), value.children.end(), HoldsShared);
}

Result<Value> ParseAs(Format format, std::string_view text) {
  return format == Format::kJson ? ParseJsonDocument(text) : ParseYamlDocument(text);
}

// Makes one change to a text, in its format.
struct Writer {
  std::string Replace(const Value& parent, const Value& old, const Value& fresh) const {
    return format == Format::kJson ? ReplaceInJson(text, old, fresh) : yaml.Replace(parent, old, fresh);
  }
  std::string Append(const Value& parent, const Value& fresh) const {
    return format == Format::kJson ? AppendInJson(text, parent, fresh) : yaml.Append(parent, fresh);
  }

  Format format;
  std::string_view text;
  Splicer yaml;
};

// The edited text, or nothing if the value is there already. The tree under `parent` is changed to match.
Result<std::optional<std::string>> Edit(const Writer& writer, Value& parent, Steps steps,
                                        std::string_view value, bool shared) {
  shared = shared || parent.source.shared;
  const auto found = FindChild(parent, steps);
  if (!found) return Forward(found);
  Value* const old = *found;
  const Steps rest = steps.subspan(1);
  if (old && !rest.empty() && old->type != Type::kNull) return Edit(writer, *old, rest, value, shared);

  auto fresh = Wrap(rest, ReadJobValue(value, old));
  if (!fresh) return Forward(fresh);
  if (old && Same(*old, *fresh)) return std::nullopt;
  if (shared || (old && HoldsShared(*old))) {
    return Invalid("it is part of an anchor, so the aliases of that anchor would change too");
  }
  if (parent.type == Type::kMap) fresh->key = std::get<std::string>(steps.front());
  std::string text = old ? writer.Replace(parent, *old, *fresh) : writer.Append(parent, *fresh);
  (old ? *old : parent.children.emplace_back()) = std::move(*fresh);
  return text;
}

Result<std::optional<std::string>> EditRoot(Format format, std::string_view text, Value& root,
                                            const Update& update) {
  const Writer writer{format, text, Splicer(text, root)};
  const bool is_empty = root.type == Type::kNull && root.source.begin == root.source.end;
  if (!is_empty) return Edit(writer, root, update.path, update.text, false);
  auto fresh = Wrap(update.path, ReadJobValue(update.text, nullptr));
  if (!fresh) return Forward(fresh);
  root = std::move(*fresh);
  return writer.yaml.Begin(root.children.front());
}

Result<> Apply(Format format, const Update& update, std::string& text, Value& root) {
  auto edited = EditRoot(format, text, root, update);
  if (!edited) return Forward(edited);
  if (!*edited) return {};
  text = std::move(**edited);
  if (text.size() > kConfigBytesMax)
    return Invalid("the file would pass the limit of {} bytes", kConfigBytesMax);
  auto reread = ParseAs(format, text);
  if (!reread) return reread.error().In("the edit would damage the file");
  if (!Same(*reread, root))
    return Invalid("the file's layout here cannot be edited without changing other values");
  root = std::move(*reread);
  return {};
}

constexpr auto kOtherEndings =
    std::to_array<std::string_view>({"env", "hcl", "ini", "json5", "jsonc", "properties", "toml", "xml"});

}  // namespace

Result<std::string> ApplyUpdates(std::string_view file, const StringMap& fields, Format format) {
  const auto updates = ReadUpdates(fields);
  if (!updates) return Forward(updates);
  if (file.size() > kConfigBytesMax)
    return Invalid("the file is over the limit of {} bytes", kConfigBytesMax);
  if (file.starts_with("\xff\xfe") || file.starts_with("\xfe\xff")) {
    return Invalid("a file in UTF-16 cannot be edited; save it as UTF-8");
  }
  const std::string mark(file.starts_with(kByteOrderMark) ? kByteOrderMark : "");
  std::string text(file.substr(mark.size()));
  auto root = ParseAs(format, text);
  if (!root) return Forward(root);
  for (const Update& update : *updates) {
    if (auto applied = Apply(format, update, text, *root); !applied) return applied.error().In(update.label);
  }
  return mark + text;
}

Result<std::vector<std::string>> TopLevelKeys(const StringMap& fields) {
  const auto updates = ReadUpdates(fields);
  if (!updates) return Forward(updates);
  std::vector<std::string> keys;
  for (const Update& update : *updates) {
    const auto& key = std::get<std::string>(update.path.front());
    if (keys.empty() || keys.back() != key) keys.push_back(key);
  }
  return keys;
}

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
