#include "common/protocol/config_change.h"

#include <algorithm>

#include "common/base/enum_names.h"
#include "common/protocol/limits.h"

namespace edgejobs::protocol {
namespace {

constexpr EnumNames<Source::Type, 4> kSourceTypes{{"nodeName", "label", "secret", "configMap"}};

Json WriteSources(const Sources& sources) {
  Json object;
  for (const auto& [place, source] : sources) {
    const Json details = source.IsObject() ? Json::Object({{"name", source.name}, {"key", source.key}})
                         : source.type == Source::Type::kLabel ? Json(source.name)
                                                               : Json(true);
    object.Set(place, Json::Object({{kSourceTypes.Of(source.type), details}}));
  }
  return object;
}

Sources ReadSources(JsonView object) {
  Sources sources;
  for (const auto& [place, fields] : object.Members()) {
    const auto members = fields.Members();
    const auto type = members.size() == 1 ? kSourceTypes.Parse(members.front().first) : std::nullopt;
    if (!type || !members.front().second.Bool(true)) continue;
    const JsonView details = members.front().second;
    sources[place] = {*type, details.String() + details["name"].String(), details["key"].String()};
  }
  return sources;
}

}  // namespace

std::set<std::string> ConfigChange::Parts() const {
  std::set<std::string> parts(remove_fields.begin(), remove_fields.end());
  for (const auto& field : update_fields) parts.insert(field.first);
  for (const auto& field : values) parts.insert(field.first);
  for (const auto& field : fields_from) parts.insert(field.first);
  for (const auto& file : files_from) parts.insert(std::string(kFilePart) + file.first);
  return parts;
}

void ConfigChange::Erase(const std::string& part) {
  update_fields.erase(part);
  values.erase(part);
  std::erase(remove_fields, part);
  fields_from.erase(part);
  if (part.starts_with(kFilePart)) files_from.erase(part.substr(kFilePart.size()));
}

void WriteConfigChange(const ConfigChange& change, Json& object) {
  object.SetIfAny("updateFields", change.update_fields).SetIfAny("values", change.values);
  object.SetIfAny("removeFields", change.remove_fields);
  object.SetIfAny("fieldsFrom", WriteSources(change.fields_from))
      .SetIfAny("filesFrom", WriteSources(change.files_from));
}

ConfigChange ReadConfigChange(JsonView object) {
  return {object["updateFields"].StringMembers(), object["values"].StringMembers(),
          object["removeFields"].Strings(), ReadSources(object["fieldsFrom"]),
          ReadSources(object["filesFrom"])};
}

Json ToJson(const Delivery& delivery) {
  Json files;
  for (const auto& [name, content] : delivery.files) files.Set(name, ToBase64(content));
  return Json::Object()
      .SetIfAny("fields", delivery.fields)
      .SetIfAny("files", files)
      .SetIfAny("failure", delivery.failure);
}

Delivery ReadDelivery(JsonView object) {
  Delivery delivery{.fields = object["fields"].StringMembers(), .failure = object["failure"].String()};
  for (const auto& [name, text] : object["files"].StringMembers()) {
    if (auto content = FromBase64(text)) delivery.files[name] = *std::move(content);
  }
  return delivery;
}

Result<Json> UnsealJson(std::string_view sealed, const PrivateKey& key) {
  if (sealed.empty()) return Json();
  const auto text = key.Unseal(sealed);
  return text ? Json::Parse(*text, kMessageDepthMax) : Forward(text);
}

}  // namespace edgejobs::protocol
