#include "edgecore/config_edit/apply_updates.h"

#include <algorithm>
#include <array>
#include <span>

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/base/yaml.h"
#include "edgecore/config_edit/flat_document.h"
#include "edgecore/config_edit/json_document.h"
#include "edgecore/config_edit/path.h"
#include "edgecore/config_edit/toml_document.h"
#include "edgecore/config_edit/yaml_document.h"

namespace edgejobs::config_edit {
namespace {

using Steps = std::span<const Step>;
using Type = Value::Type;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr size_t kShownKeyBytesMax = 200;

struct Update {
  std::string key;
  std::string label;  // For messages.
  Path path;
  Edit edit;
};

// Sorted by path, so that `list[2]` is added before `list[10]`.
Result<std::vector<Update>> ReadUpdates(const Edits& fields) {
  if (fields.size() > kFieldsMax) {
    return Invalid("the job has {} fields, over the limit of {}", fields.size(), kFieldsMax);
  }
  std::vector<Update> updates;
  for (const auto& [key, edit] : fields) {
    std::string label = fmt::format("field \"{}\"", Shorten(key, kShownKeyBytesMax));
    auto path = ParsePath(key);
    if (!path) return path.error().In(label);
    if (edit.text.size() > kConfigBytesMax)
      return Invalid("{} is over the limit of {} bytes", label, kConfigBytesMax);
    if (edit.kind == Edit::Kind::kRemoval && std::holds_alternative<size_t>(path->back()))
      return Invalid("{}: removing an item would renumber the others, so set the whole list", label);
    updates.push_back({key, std::move(label), std::move(*path), edit});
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

bool HoldsNull(const Value& value) {
  return value.type == Type::kNull || std::ranges::any_of(value.children, HoldsNull);
}

Value WithoutEmptyMaps(Value value) {
  for (Value& child : value.children) child = WithoutEmptyMaps(std::move(child));
  std::erase_if(value.children,
                [](const Value& child) { return child.type == Type::kMap && child.children.empty(); });
  return value;
}

// A YAML, JSON or TOML text, and its tree. An edit changes both, and then parses the one to compare it with
// the other.
class TreeDocument {
 public:
  static Result<TreeDocument> Parse(std::string text, Format format) {
    auto root = format == Format::kJson   ? ParseJsonDocument(text)
                : format == Format::kToml ? ParseTomlDocument(text)
                                          : ParseYamlDocument(text);
    if (!root) return Forward(root);
    return TreeDocument(std::move(text), format, *std::move(root));
  }

  const std::string& Text() const { return text_; }

  // Gives whether the key is new.
  Result<bool> Apply(const Update& update) {
    const bool is_empty = root_.type == Type::kNull && root_.source.begin == root_.source.end;
    const auto outcome = is_empty ? Begin(update) : Descend(update, root_, 0, /*shared=*/false);
    if (!outcome) return Forward(outcome);
    if (*outcome == Outcome::kUnchanged) return false;
    auto reread = Parse(text_, format_);
    if (!reread) return reread.error().In("the edit would damage the file");
    // A TOML table that has no header of its own ends with its last key.
    const bool may_lose_maps = format_ == Format::kToml && *outcome >= Outcome::kRemoved;
    if (!(may_lose_maps ? Same(WithoutEmptyMaps(reread->root_), WithoutEmptyMaps(root_))
                        : Same(reread->root_, root_)))
      return Invalid("the file's layout here cannot be edited without changing other values");
    root_ = std::move(reread->root_);
    if (const auto set = *outcome == Outcome::kCleared ? Apply(update) : false; !set) return set;
    return *outcome == Outcome::kAdded;
  }

 private:
  enum class Outcome { kUnchanged, kReplaced, kAdded, kRemoved, kCleared /* and still to be set */ };

  TreeDocument(std::string text, Format format, Value root)
      : text_(std::move(text)), format_(format), root_(std::move(root)) {}

  // The edit's value, inside the maps and lists that `rest` leads through.
  Result<Value> ValueOf(const Edit& edit, Steps rest, const Value* old) const {
    Result<Value> value = edit.kind == Edit::Kind::kJson     ? ParseJsonDocument(edit.text)
                          : edit.kind == Edit::Kind::kSecret ? ReadSecretValue(edit.text, old)
                                                             : ReadJobValue(edit.text, old);
    if (value && format_ == Format::kToml && HoldsNull(*value))
      return Invalid("TOML has no null; remove the key instead");
    return value ? Wrap(rest, *value) : value;
  }

  Result<Outcome> Begin(const Update& update) {
    if (update.edit.kind == Edit::Kind::kRemoval) return Outcome::kUnchanged;
    auto fresh = ValueOf(update.edit, update.path, nullptr);
    if (!fresh) return Forward(fresh);
    text_ = Splicer(text_, root_).Begin(fresh->children.front());
    root_ = *std::move(fresh);
    return Outcome::kAdded;
  }

  // The first `depth` steps of the path have led to `parent`.
  Result<Outcome> Descend(const Update& update, Value& parent, size_t depth, bool shared) {
    shared = shared || parent.source.shared;
    const Steps steps = Steps(update.path).subspan(depth);
    const auto found = FindChild(parent, steps);
    if (!found) return Forward(found);
    Value* const old = *found;
    const Steps rest = steps.subspan(1);
    if (old && !rest.empty() && old->type != Type::kNull) return Descend(update, *old, depth + 1, shared);

    const bool removes = update.edit.kind == Edit::Kind::kRemoval;
    if (removes && std::ranges::count(parent.children, kMergeKey, &Value::key) > 0)
      return Invalid("the merge key << could still bring it in");
    auto fresh = removes ? Value() : ValueOf(update.edit, rest, old);
    if (!fresh) return Forward(fresh);
    if (removes ? !old || !rest.empty() : old && Same(*old, *fresh)) return Outcome::kUnchanged;
    if (shared || (old && HoldsShared(*old)))
      return Invalid("it is part of an anchor, so the aliases of that anchor would change too");
    if (removes) return Remove(parent, *old, Outcome::kRemoved);
    if (old && format_ == Format::kToml && old->source.style == Value::Style::kBlock) {
      if (parent.type == Type::kList)
        return Invalid("a table in a list cannot be replaced whole; set its keys, or the whole list");
      return Remove(parent, *old, Outcome::kCleared);
    }
    if (parent.type == Type::kMap) fresh->key = std::get<std::string>(steps.front());
    text_ = old ? Replaced(parent, *old, *fresh) : Appended(Steps(update.path).first(depth), parent, *fresh);
    (old ? *old : parent.children.emplace_back()) = *std::move(fresh);
    return old && rest.empty() ? Outcome::kReplaced : Outcome::kAdded;
  }

  std::string Replaced(const Value& parent, const Value& old, const Value& fresh) const {
    if (format_ == Format::kYaml) return Splicer(text_, root_).Replace(parent, old, fresh);
    return format_ == Format::kJson ? ReplaceInJson(text_, old, fresh) : ReplaceInToml(text_, old, fresh);
  }

  std::string Appended(Steps path, const Value& parent, const Value& fresh) const {
    if (format_ == Format::kYaml) return Splicer(text_, root_).Append(parent, fresh);
    return format_ == Format::kJson ? AppendInJson(text_, parent, fresh)
                                    : AppendInToml(text_, path, parent, fresh);
  }

  Outcome Remove(Value& map, const Value& member, Outcome outcome) {
    text_ = format_ == Format::kYaml   ? Splicer(text_, root_).Remove(map, member)
            : format_ == Format::kJson ? RemoveFromBrackets(text_, map, member)
                                       : RemoveFromToml(text_, map, member);
    map.children.erase(map.children.begin() + (&member - map.children.data()));
    return outcome;
  }

  std::string text_;
  Format format_;
  Value root_;
};

Result<bool> ApplyTo(TreeDocument& document, const Update& update) { return document.Apply(update); }

Result<bool> ApplyTo(FlatDocument& document, const Update& update) {
  std::vector<std::string> names;
  for (const Step& step : update.path) {
    if (!std::holds_alternative<std::string>(step))
      return Invalid(R"(INI and env files have no lists; write \[ for a bracket in a name)");
    names.push_back(std::get<std::string>(step));
  }
  if (update.edit.kind == Edit::Kind::kRemoval) {
    const Result<> removed = document.Remove(Join(names, "."));
    return removed ? Result<bool>(false) : Forward(removed);
  }
  const auto text = PlainTextOf(update.edit);
  return text ? document.Set(Join(names, "."), *text) : Forward(text);
}

template <typename Document>
Result<Edited> ApplyAll(Result<Document> document, const std::vector<Update>& updates) {
  if (!document) return Forward(document);
  Edited edited;
  for (const Update& update : updates) {
    Result<bool> is_new = ApplyTo(*document, update);
    if (is_new && document->Text().size() > kConfigBytesMax)
      is_new = Invalid("the file would pass the limit of {} bytes", kConfigBytesMax);
    if (!is_new) return is_new.error().In(update.label);
    if (*is_new) edited.new_keys.push_back(update.key);
  }
  edited.text = document->Text();
  return edited;
}

constexpr auto kOtherEndings =
    std::to_array<std::string_view>({"hcl", "json5", "jsonc", "properties", "xml"});

}  // namespace

Edits EditsOf(const StringMap& texts, Edit::Kind kind) {
  Edits edits;
  for (const auto& [key, text] : texts) edits[key] = {text, kind};
  return edits;
}

Result<Edited> ApplyUpdates(std::string_view file, const Edits& edits, Format format) {
  const auto updates = ReadUpdates(edits);
  if (!updates) return Forward(updates);
  if (file.size() > kConfigBytesMax)
    return Invalid("the file is over the limit of {} bytes", kConfigBytesMax);
  if (file.starts_with("\xff\xfe") || file.starts_with("\xfe\xff")) {
    return Invalid("a file in UTF-16 cannot be edited; save it as UTF-8");
  }
  const std::string_view mark = file.starts_with(kByteOrderMark) ? kByteOrderMark : "";
  std::string text(file.substr(mark.size()));
  using enum FlatDocument::Dialect;
  auto edited =
      format == Format::kIni || format == Format::kEnv
          ? ApplyAll(FlatDocument::Parse(std::move(text), format == Format::kIni ? kIni : kEnv), *updates)
          : ApplyAll(TreeDocument::Parse(std::move(text), format), *updates);
  if (edited) edited->text.insert(0, mark);
  return edited;
}

Result<std::string> PlainTextOf(const Edit& edit) {
  if (edit.kind != Edit::Kind::kJson) return edit.text;
  const auto value = ParseJsonDocument(edit.text);
  if (!value) return Forward(value);
  if (value->type == Type::kNull || value->type == Type::kList || value->type == Type::kMap)
    return Invalid("this place holds only text, and no list, map or null");
  return value->text;
}

Result<std::vector<std::string>> TopLevelKeys(const Edits& edits) {
  const auto updates = ReadUpdates(edits);
  if (!updates) return Forward(updates);
  std::vector<std::string> keys;
  for (const Update& update : *updates) {
    const auto& key = std::get<std::string>(update.path.front());
    if (keys.empty() || keys.back() != key) keys.push_back(key);
  }
  return keys;
}

Result<Format> FormatOf(std::string_view declared, std::string_view path, std::string_view text) {
  const std::string name = ToLower(Split(path, '/').back());
  const std::string_view named = declared.empty() ? Split(name, '.').back() : declared;
  if (const auto format = kFormats.Parse(named); format && format != Format::kYaml) return *format;
  if (std::ranges::count(kOtherEndings, named) == 0) {
    // JSON is YAML too, so a JSON file stays JSON under any name.
    if (Json::Parse(text)) return Format::kJson;
    if (named == "yaml" || named == "yml") return Format::kYaml;
    if (name.starts_with(".env.")) return Format::kEnv;
    const auto tree = ParseYamlTree(text);
    if (tree && tree->type == YamlNode::Type::kMap) return Format::kYaml;
  }
  return Invalid(
      "its name does not tell its format; if it is yaml, json, toml, ini or env, set the target's "
      "configFormat");
}

}  // namespace edgejobs::config_edit
