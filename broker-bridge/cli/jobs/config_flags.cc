#include "broker-bridge/cli/jobs/config_flags.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>

#include "broker-bridge/api/config_spec.h"
#include "broker-bridge/api/limits.h"
#include "broker-bridge/cli/jobs/work_flags.h"

namespace edgejobs::cli {
namespace {

// A backslash makes the next character part of a key, as it does on the node.
size_t EndOfKey(std::string_view change) {
  for (size_t i = 0; i < change.size(); i += change[i] == '\\' ? 2 : 1) {
    if (change[i] == '=') return i;
  }
  return std::string_view::npos;
}

// No error quotes a value, or an argument that may be the rest of one.
Result<StringMap> ParseAssignments(const std::vector<std::string>& changes) {
  StringMap values;
  for (const std::string& change : changes) {
    const size_t end = EndOfKey(change);
    if (end == 0 || end == std::string_view::npos) {
      return Invalid("change {} is not KEY=VALUE; put quotes around a value that has spaces",
                     values.size() + 1);
    }
    const std::string key = change.substr(0, end);
    if (!IsUtf8(change)) {
      return Invalid("change {} is not UTF-8", values.size() + 1);
    }
    if (!values.emplace(key, change.substr(end + 1)).second)
      return Invalid("{} is set twice", api::Quoted(key));
  }
  return values;
}

// The place of a character that is outside all braces.
size_t FindOutsideBraces(std::string_view text, char wanted) {
  for (size_t at = 0; at < text.size(); at = text[at] == '{' ? text.find('}', at) : at + 1) {
    if (text[at] == wanted) return at;
  }
  return std::string_view::npos;
}

Result<Json> ObjectSource(std::string_view type, std::string_view text) {
  const size_t colon = FindOutsideBraces(text, ':');
  if (colon == std::string_view::npos) return Invalid("name the object and its key, as [NAMESPACE/]NAME:KEY");
  return Json::Object(
      {{type, Json::Object({{"name", text.substr(0, colon)}, {"key", text.substr(colon + 1)}})}});
}

Result<Json> FileSource(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string type = ToLower(text.substr(0, colon));
  if (colon == std::string_view::npos || (type != "secret" && type != "configmap"))
    return Invalid(
        "write secret:[NAMESPACE/]NAME:KEY or configmap:[NAMESPACE/]NAME:KEY; a file reaches nodes only from "
        "such an object");
  return ObjectSource(type == "secret" ? "secret" : "configMap", text.substr(colon + 1));
}

// The API server keeps a number as a 64-bit integer or as a double, and writes a whole double as an integer.
Result<> CheckNumbers(JsonView value) {
  std::vector<JsonView> parts = value.Items();
  for (const auto& member : value.Members()) parts.push_back(member.second);
  for (const JsonView part : parts) {
    if (auto checked = CheckNumbers(part); !checked) return checked;
  }
  const std::string text = value.Dump();
  if (text.find_first_not_of("0123456789+-.e") != std::string::npos || ParseInteger(text)) return {};
  if (const double number = std::strtod(text.c_str(), nullptr); number != std::floor(number)) return {};
  return Invalid(
      "Kubernetes would rewrite the number {}; give it as KEY=VALUE, which keeps the type that the file has",
      text);
}

// Collects what the flags ask for.
class ConfigParts {
 public:
  explicit ConfigParts(Json& fields) : fields_(fields) {}

  Result<> Add(std::string_view field, const std::string& key, Json value) {
    const std::string part = field == "filesFrom" ? std::string(protocol::kFilePart) + key : key;
    if (!named_.insert(part).second) return Invalid("{} is set twice", api::Quoted(key));
    EraseConfigPart(part, fields_);
    Json entries = fields_[field];
    fields_.Set(field, field == "removeFields" ? entries.Add(key) : entries.Set(key, std::move(value)));
    return {};
  }

  Result<> AddEach(std::string_view flag, const std::vector<std::string>& assignments, std::string_view field,
                   const std::function<Result<Json>(std::string_view)>& read) {
    const auto texts = ParseAssignments(assignments);
    if (!texts) return flag.empty() ? Forward(texts) : texts.error().In(flag);
    for (const auto& [key, text] : *texts) {
      auto value = read(text);
      if (!value) return value.error().In(fmt::format("{} {}", flag, api::Quoted(key)));
      if (auto added = Add(field, key, *std::move(value)); !added) return added;
    }
    return {};
  }

 private:
  Json& fields_;
  std::set<std::string> named_;
};

}  // namespace

void ConfigFlags::Declare(CommandLine& line, bool is_plan) {
  const auto add = [&](const char* name, const char* value, const char* help,
                       std::vector<std::string>& target) {
    line.Add(name, help, target).ValueName(value).Verbatim().Under(kWorkHeading);
  };
  if (is_plan) {
    add("set", "KEY=VALUE",
        "A value that the target's config should have, by its dotted path; may be repeated", texts_);
  } else {
    line.Add("changes", "The dotted path of a key in the file, and its new value", texts_)
        .ValueName("KEY=VALUE")
        .Positional()
        .Verbatim();
  }
  add("set-json", "KEY=JSON", "A value with exactly this type, which may be a map", json_values_);
  add(is_plan ? "remove" : "unset", "KEY", "A key to delete from the config file", removed_);
  add("from-name", "KEY", "A key whose value is the node's name", from_name_);
  add("from-label", "KEY=LABEL", "A key whose value is that of the node's label", from_labels_);
  add("from-secret", "KEY=SOURCE",
      "A key whose value is in a Secret, at [NAMESPACE/]NAME:KEY; {node} and {label:LABEL} there stand for "
      "each node's own",
      from_secrets_);
  add("from-configmap", "KEY=SOURCE", "The same for a ConfigMap", from_config_maps_);
  add("file", "NAME=SOURCE",
      "One of the target's configFiles, from secret:[NAMESPACE/]NAME:KEY or configmap:[NAMESPACE/]NAME:KEY",
      files_);
}

Result<> ConfigFlags::ApplyTo(Json& fields) const {
  ConfigParts parts(fields);
  const auto label = [](std::string_view key) { return Json::Object({{"label", key}}); };
  const auto json = [](std::string_view text) -> Result<Json> {
    auto value = Json::Parse(text);
    if (!value) return Invalid("{}; a string needs its double quotes", value.error().message);
    const Result<> checked = CheckNumbers(*value);
    return checked ? value : Forward(checked);
  };
  Result<> added =
      parts.AddEach("", texts_, "updateFields", [](std::string_view text) { return Json(text); });
  if (added) added = parts.AddEach("--set-json", json_values_, "values", json);
  if (added) added = parts.AddEach("--from-label", from_labels_, "fieldsFrom", label);
  if (added)
    added =
        parts.AddEach("--from-secret", from_secrets_, "fieldsFrom", std::bind_front(ObjectSource, "secret"));
  if (added)
    added = parts.AddEach("--from-configmap", from_config_maps_, "fieldsFrom",
                          std::bind_front(ObjectSource, "configMap"));
  if (added) added = parts.AddEach("--file", files_, "filesFrom", FileSource);
  for (const std::string& key : from_name_) {
    if (added) added = parts.Add("fieldsFrom", key, Json::Object({{"nodeName", true}}));
  }
  for (const std::string& key : removed_) {
    if (added) added = parts.Add("removeFields", key, {});
  }
  return added;
}

std::vector<std::string> ConfigPartsOf(JsonView fields) {
  const std::set<std::string> parts = protocol::ReadConfigChange(fields).Parts();
  return {parts.begin(), parts.end()};
}

void EraseConfigPart(const std::string& part, Json& fields) {
  using protocol::kFilePart;
  for (const std::string_view field : api::kConfigFields) {
    if (!fields[field].Exists() || (field == "filesFrom" && !part.starts_with(kFilePart))) continue;
    std::vector<std::string> keys = fields[field].Strings();
    std::erase(keys, part);
    Json rest = fields[field].IsArray()
                    ? Json(keys)
                    : Json(fields[field]).Erase(field == "filesFrom" ? part.substr(kFilePart.size()) : part);
    fields.Erase(field).SetIfAny(field, std::move(rest));
  }
}

void AddNamespaceToSources(const std::string& name_space, Json& fields) {
  for (const char* field : {"fieldsFrom", "filesFrom"}) {
    Json sources = fields[field];
    for (const auto& [place, source] : fields[field].Members()) {
      for (const auto& [type, object] : source.Members()) {
        const std::string name = object["name"].String();
        if (name.empty() || FindOutsideBraces(name, '/') != std::string_view::npos) continue;
        sources.Set(place,
                    Json::Object({{type, Json(object).Set("name", fmt::format("{}/{}", name_space, name))}}));
      }
    }
    fields.SetIfAny(field, std::move(sources));
  }
}

}  // namespace edgejobs::cli
