#include "broker-bridge/api/config_spec.h"

#include <algorithm>
#include <functional>
#include <span>

#include "broker-bridge/api/limits.h"

namespace edgejobs::api {
namespace {

using protocol::Source;

constexpr size_t kSourcesMax = 64;

// `fill` is given each placeholder, as a source.
Result<std::string> Substitute(std::string_view pattern,
                               const std::function<Result<std::string>(const Source&)>& fill) {
  constexpr std::string_view kLabelPrefix = "label:";
  std::string text;
  for (size_t open = pattern.find('{'); open != std::string_view::npos; open = pattern.find('{')) {
    const size_t close = pattern.find('}', open);
    const std::string_view inside = pattern.substr(open + 1, close - open - 1);
    const bool is_label = inside.starts_with(kLabelPrefix) && IsLabelKey(inside.substr(kLabelPrefix.size()));
    if (close == std::string_view::npos || (!is_label && inside != "node"))
      return Invalid("only {{node}} and {{label:KEY}} can stand in braces");
    const auto value = fill(
        is_label ? Source{Source::Type::kLabel, std::string(inside.substr(kLabelPrefix.size()))} : Source());
    if (!value) return value;
    text.append(pattern.substr(0, open)).append(*value);
    pattern.remove_prefix(close + 1);
  }
  return text.append(pattern);
}

Result<> CheckSource(const Source& source) {
  if (source.type == Source::Type::kLabel && !IsLabelKey(source.name))
    return Invalid("label is {}, and must be the key of a label, such as site", Quoted(source.name));
  if (!source.IsObject()) return {};
  const auto example = [](const Source& /*placeholder*/) { return "x"; };
  const auto name = Substitute(source.name, example);
  const auto key = Substitute(source.key, example);
  if (!name || !key) return Forward(name ? key : name);
  const std::vector<std::string_view> parts = Split(*name, '/');
  if (parts.size() != 2 || !std::ranges::all_of(parts, IsObjectName) ||
      !source.name.starts_with(fmt::format("{}/", parts.front())))
    return Invalid(R"(name is {}, and must be "namespace/name", with no braces in the namespace)",
                   Quoted(source.name));
  if (key->empty() || !IsAlphanumericOr("-._", *key))
    return Invalid("key is {}, and must be letters, digits, '-', '_' and '.'", Quoted(source.key));
  return {};
}

Result<> CheckSources(JsonView spec, std::string_view field, const protocol::Sources& sources) {
  if (sources.size() > kSourcesMax)
    return Invalid("{} has {} entries, over the limit of {}", field, sources.size(), kSourcesMax);
  for (const auto& [place, written] : spec[field].Members()) {
    const auto source = sources.find(place);
    const bool is_file = field == "filesFrom";
    const Result<> checked =
        source != sources.end() && (!is_file || source->second.IsObject())
            ? CheckSource(source->second)
            : Invalid("give exactly one of {}secret and configMap", is_file ? "" : "nodeName, label, ");
    if (!checked) return checked.error().In(fmt::format("{} {}", field, Quoted(place)));
  }
  return {};
}

}  // namespace

bool HasConfigFields(JsonView spec) {
  return std::ranges::any_of(kConfigFields, [&](std::string_view field) {
    return !spec[field].Members().empty() || !spec[field].Items().empty();
  });
}

Result<protocol::ConfigChange> ReadConfigSpec(JsonView spec) {
  protocol::ConfigChange change = protocol::ReadConfigChange(spec);
  // A spec has them as they are, and a task as text, since a message holds no fractions.
  for (const auto& [key, value] : spec["values"].Members()) change.values[key] = value.Dump();
  if (auto checked = CheckSources(spec, "fieldsFrom", change.fields_from); !checked) return Forward(checked);
  if (auto checked = CheckSources(spec, "filesFrom", change.files_from); !checked) return Forward(checked);
  std::map<std::string, std::string_view> fields;
  for (const std::string_view field : std::span(kConfigFields).first(kConfigFields.size() - 1)) {
    std::vector<std::string> keys = spec[field].Strings();
    for (const auto& member : spec[field].Members()) keys.push_back(member.first);
    for (const std::string& key : keys) {
      if (key.empty()) return Invalid("{} has an empty key", field);
      if (const std::string_view first = fields.emplace(key, field).first->second; first != field)
        return Invalid("the key {} is in both {} and {}", Quoted(key), first, field);
    }
  }
  return change;
}

Result<std::string> ValueOnNode(const Source& source, const std::string& node, const Labels& labels) {
  if (source.type == Source::Type::kNodeName) return node;
  const auto label = labels.find(source.name);
  if (label == labels.end()) return Invalid("the node has no label {}", source.name);
  return label->second;
}

Result<std::string> FillPattern(std::string_view pattern, const std::string& node, const Labels& labels) {
  return Substitute(pattern,
                    [&](const Source& placeholder) { return ValueOnNode(placeholder, node, labels); });
}

bool MayFill(std::string_view pattern, std::string_view text) {
  const size_t open = pattern.find('{');
  if (open == std::string_view::npos) return pattern == text;
  return text.starts_with(pattern.substr(0, open)) && text.ends_with(pattern.substr(pattern.rfind('}') + 1));
}

}  // namespace edgejobs::api
