#include "edgecore/executors/update/edited_config.h"

#include <algorithm>

#include "common/base/files.h"
#include "common/base/text.h"
#include "edgecore/config_edit/apply_updates.h"
#include "edgecore/executors/update/job_settings.h"
#include "edgecore/targets/kubeedge.h"

namespace edgejobs::update {
namespace {

// Any other key is refused, so a setting that is added later is safe until it is listed here.
std::vector<std::string> EditableOwnKeys(const targets::Target& self) {
  std::vector<std::string> keys{"broker",   "cpuThreshold", "diskThreshold", "keepAlive",
                                "logLevel", "memThreshold", "parallelPulls", "presenceInterval"};
  if (self.broker_locked) std::erase(keys, "broker");
  return keys;
}

Result<std::string> ProtectedPartOf(const targets::Target& self, std::string_view yaml) {
  const auto config = ParseYaml(yaml);
  if (!config) return Forward(config);
  Json rest = config->View().IsObject() ? *config : Json::Object();
  for (const std::string& key : EditableOwnKeys(self)) rest.Erase(key);
  return rest.Dump();
}

Result<> CheckOwnKeys(const targets::Target& self, const config_edit::Edits& fields) {
  const auto keys = config_edit::TopLevelKeys(fields);
  if (!keys) return Forward(keys);
  std::vector<std::string> editable = EditableOwnKeys(self);
  for (const std::string& key : *keys) {
    if (std::ranges::find(editable, key) != editable.end()) continue;
    if (key == "broker") {
      return Invalid(
          "a job cannot set \"broker\" on this node, since any host could then get its password; that needs "
          "a join file with TLS addresses and a CA");
    }
    editable.insert(editable.end(), kJobSettingKeys.begin(), kJobSettingKeys.end());
    return Invalid("a job cannot set \"{}\" in the agent's own config; it can set {}", key,
                   Join(editable, ", "));
  }
  return {};
}

Result<config_edit::Edited> EditText(const targets::Target& target, std::string_view text,
                                     const config_edit::Edits& edits) {
  // The agent reads its own config as YAML, whatever its name.
  const auto format =
      config_edit::FormatOf(target.IsSelf() ? "yaml" : target.config_format, target.config, text);
  auto edited = format ? config_edit::ApplyUpdates(text, edits, *format) : Forward(format);
  return edited ? edited : edited.error().In(target.config);
}

Result<> CheckEdgeCoreEdits(const targets::Target& target, const config_edit::Edits& edits) {
  StringMap keys;
  for (const auto& [key, edit] : edits) {
    if (edit.kind != config_edit::Edit::Kind::kRemoval) keys[key];
  }
  return targets::CheckEdgeCoreKeys(targets::EdgeCoreVersion(target).value_or(""), keys);
}

Result<> EditConfig(const targets::Target& target, const config_edit::Edits& edits, NewTexts& texts) {
  if (target.config.empty()) {
    return Invalid("target {} has no config file{}", target.name,
                   target.IsSelf() ? "; start the agent with --config" : "");
  }
  if (auto allowed = target.IsSelf()       ? CheckOwnKeys(target, edits)
                     : target.IsKubeEdge() ? CheckEdgeCoreEdits(target, edits)
                                           : Result<>();
      !allowed)
    return allowed;
  const auto before = ReadFile(target.config);
  auto after = before ? EditText(target, *before, edits) : Forward(before);
  if (!after) return Forward(after);
  if (after->text == *before) return {};
  if (target.IsSelf()) {
    // An alias could carry an editable key's value to any other.
    const auto kept = ProtectedPartOf(target, after->text);
    if (!kept || *kept != ProtectedPartOf(target, *before).value_or("")) {
      return Invalid("the change would reach a key of the agent's own config that a job cannot set");
    }
  }
  texts.by_path[target.config] = std::move(after->text);
  texts.new_keys = std::move(after->new_keys);
  return {};
}

// Takes them out of `edits`.
Result<> EditJobSettings(const std::string& path, config_edit::Edits& edits, NewTexts& texts) {
  StringMap settings;
  for (const std::string_view key : kJobSettingKeys) {
    const auto edit = edits.extract(std::string(key));
    if (!edit) continue;
    const auto text = config_edit::PlainTextOf(edit.mapped());
    if (!text) return text.error().In(key);
    settings[edit.key()] = *text;
  }
  const auto edited = settings.empty() ? std::optional<std::string>() : EditedJobSettings(path, settings);
  if (edited && *edited) texts.by_path[path] = **edited;
  return WithoutValue(edited);
}

Result<std::string> PathOfFile(const targets::Target& target, const std::string& name) {
  if (const auto path = target.config_files.find(name); path != target.config_files.end())
    return path->second;
  std::vector<std::string> names;
  for (const auto& file : target.config_files) names.push_back(file.first);
  return Invalid("target {} has no file \"{}\" in its configFiles{}", target.name, Shorten(name, 100),
                 names.empty() ? "" : "; it has " + Join(names, ", "));
}

}  // namespace

Result<WantedConfig> WantedConfigOf(const protocol::ConfigChange& change, JsonView delivery) {
  using enum config_edit::Edit::Kind;
  protocol::Delivery delivered = protocol::ReadDelivery(delivery);
  if (!delivered.failure.empty()) return Invalid("{}", delivered.failure);
  WantedConfig wanted{config_edit::EditsOf(change.update_fields)};
  wanted.edits.merge(config_edit::EditsOf(change.values, kJson));
  for (const std::string& key : change.remove_fields) wanted.edits[key] = {.kind = kRemoval};
  for (const bool is_file : {false, true}) {
    for (const auto& [name, source] : is_file ? change.files_from : change.fields_from) {
      const auto value = (is_file ? delivered.files : delivered.fields).extract(name);
      if (!value) return Invalid("the task came without a value for \"{}\"", name);
      const bool is_secret = source.type == protocol::Source::Type::kSecret;
      if (is_secret) wanted.secrets.push_back(value.mapped());
      is_file ? void(wanted.files[name] = value.mapped())
              : void(wanted.edits[name] = {value.mapped(), is_secret ? kSecret : kText});
    }
  }
  return wanted;
}

Result<NewTexts> EditFiles(const std::string& state_directory, const targets::Target& target,
                           WantedConfig wanted) {
  NewTexts texts;
  if (target.IsSelf()) {
    if (!wanted.secrets.empty())
      return Invalid("the agent's own settings cannot come from a Secret, since they show in its log");
    if (auto edited = EditJobSettings(JobSettingsPath(state_directory), wanted.edits, texts); !edited)
      return Forward(edited);
  }
  if (target.IsSelf() || !wanted.edits.empty()) {
    if (auto edited = EditConfig(target, wanted.edits, texts); !edited) return Forward(edited);
  }
  for (auto& [name, content] : wanted.files) {
    const auto path = PathOfFile(target, name);
    if (!path) return Forward(path);
    if (const auto present = ReadFile(*path); !present || *present != content)
      texts.by_path[*path] = std::move(content);
  }
  return texts;
}

Result<> CheckValues(const targets::Target& target, WantedConfig wanted) {
  const auto rewritten = [](const std::string& path) {
    return Invalid("{} no longer has the job's values: the service rewrote it when it started", path);
  };
  for (const auto& [name, content] : wanted.files) {
    const auto path = PathOfFile(target, name);
    const auto present = path ? ReadFile(*path) : path;
    if (!present || *present != content) return present ? rewritten(*path) : Forward(present);
  }
  if (target.IsKubeEdge()) wanted.edits.erase(std::string(targets::kEdgeCoreTokenKey));
  if (wanted.edits.empty()) return {};
  const auto text = ReadFile(target.config);
  const auto edited = text ? EditText(target, *text, wanted.edits) : Forward(text);
  if (!edited) return Forward(edited);
  return edited->text == *text ? Result<>() : rewritten(target.config);
}

bool HasValues(const std::string& state_directory, const targets::Target& target,
               const protocol::ConfigChange& change, JsonView delivery) {
  auto wanted = WantedConfigOf(change, delivery);
  if (!wanted) return false;
  for (const auto& [name, digest] : std::exchange(wanted->files, {})) {
    const auto path = PathOfFile(target, name);
    const auto present = path ? ReadFile(*path) : path;
    if (!present || Sha256Hex(*present) != digest) return false;
  }
  if (!target.IsSelf()) return CheckValues(target, *std::move(wanted)).has_value();
  const auto texts = EditFiles(state_directory, target, *std::move(wanted));
  return texts && texts->by_path.empty();
}

}  // namespace edgejobs::update
