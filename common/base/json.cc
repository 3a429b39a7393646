#include "common/base/json.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <limits>

namespace edgejobs {
namespace {

// The library copies, compares and prints by recursion, so depth is refused before anything is built.
bool NestsDeeperThan(std::string_view text, size_t depth_max) {
  size_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '{' || c == '[') {
      if (++depth > depth_max) return true;
    } else if ((c == '}' || c == ']') && depth > 0) {
      --depth;
    }
  }
  return false;
}

bool HasFloat(const nlohmann::json& value) {
  return value.is_number_float() ||
         (value.is_structured() && std::any_of(value.begin(), value.end(), HasFloat));
}

}  // namespace

const nlohmann::json& JsonView::Value() const {
  static const nlohmann::json null;
  return value_ != nullptr ? *value_ : null;
}

JsonView JsonView::operator[](std::string_view key) const {
  const auto found = Value().find(key);
  return found == Value().end() ? JsonView() : JsonView(&*found);
}

JsonView JsonView::At(size_t index) const {
  return IsArray() && index < Value().size() ? JsonView(&Value()[index]) : JsonView();
}

bool JsonView::Exists() const { return !Value().is_null(); }
bool JsonView::IsObject() const { return Value().is_object(); }
bool JsonView::IsArray() const { return Value().is_array(); }
bool JsonView::IsString() const { return Value().is_string(); }
bool JsonView::IsBool() const { return Value().is_boolean(); }
bool JsonView::ContainsFloat() const { return HasFloat(Value()); }

bool JsonView::IsInteger() const {
  if (Value().is_number_unsigned()) return Value().get<uint64_t>() <= std::numeric_limits<int64_t>::max();
  return Value().is_number_integer();
}

std::string JsonView::String() const { return IsString() ? Value().get<std::string>() : std::string(); }
int64_t JsonView::Integer(int64_t otherwise) const {
  return IsInteger() ? Value().get<int64_t>() : otherwise;
}
bool JsonView::Bool(bool otherwise) const { return IsBool() ? Value().get<bool>() : otherwise; }

std::vector<JsonView> JsonView::Items() const {
  std::vector<JsonView> items;
  if (!IsArray()) return items;
  items.reserve(Value().size());
  for (const nlohmann::json& item : Value()) items.push_back(JsonView(&item));
  return items;
}

std::vector<std::pair<std::string, JsonView>> JsonView::Members() const {
  std::vector<std::pair<std::string, JsonView>> members;
  if (!IsObject()) return members;
  for (const auto& [key, value] : Value().get_ref<const nlohmann::json::object_t&>()) {
    members.emplace_back(key, JsonView(&value));
  }
  return members;
}

std::vector<std::string> JsonView::Strings() const {
  std::vector<std::string> strings;
  for (const JsonView item : Items()) strings.push_back(item.String());
  return strings;
}

StringMap JsonView::StringMembers() const {
  StringMap strings;
  for (const auto& [key, value] : Members()) strings.emplace(key, value.String());
  return strings;
}

std::string JsonView::Dump() const {
  return Value().dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Result<Json> Json::Parse(std::string_view text, size_t depth_max) {
  if (NestsDeeperThan(text, depth_max))
    return Invalid("JSON nests deeper than the limit of {} levels", depth_max);
  try {
    return Holding(nlohmann::json::parse(text));
  } catch (const nlohmann::json::parse_error& error) {
    return Invalid("not valid JSON at byte {}", error.byte);
  } catch (const nlohmann::json::exception&) {
    return Invalid("not valid JSON: a number is out of range");
  }
}

Json Json::Object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json object = Holding(nlohmann::json::object());
  for (const auto& [key, value] : members) object.Value()[key] = value.View().Value();
  return object;
}

Json Json::Array(std::initializer_list<Json> items) {
  Json array = Holding(nlohmann::json::array());
  for (const Json& item : items) array.Add(item);
  return array;
}

Json Json::Holding(nlohmann::json value) {
  Json json;
  json.value_ = std::make_unique<nlohmann::json>(std::move(value));
  return json;
}

Json Json::FromBool(bool value) { return Holding(value); }
Json Json::FromInteger(int64_t value) { return Holding(value); }

Json::Json() = default;
Json::Json(const char* text) : Json(std::string_view(text)) {}
Json::Json(std::string_view text) : value_(std::make_unique<nlohmann::json>(text)) {}
Json::Json(const std::string& text) : Json(std::string_view(text)) {}
Json::Json(const std::vector<std::string>& texts) : value_(std::make_unique<nlohmann::json>(texts)) {}
Json::Json(const StringMap& texts) : value_(std::make_unique<nlohmann::json>(texts)) {}
Json::Json(JsonView view) : value_(std::make_unique<nlohmann::json>(view.Value())) {}
Json::Json(const Json& other) : Json(other.View()) {}
Json::Json(Json&& other) noexcept = default;
Json::~Json() = default;

Json& Json::operator=(Json other) noexcept {
  value_ = std::move(other.value_);
  return *this;
}

nlohmann::json& Json::Value() {
  if (!value_) value_ = std::make_unique<nlohmann::json>();
  return *value_;
}

Json& Json::Set(std::string_view key, Json value) {
  if (!Value().is_object()) Value() = nlohmann::json::object();
  Value()[key] = std::move(value.Value());
  return *this;
}

Json& Json::SetIfAny(std::string_view key, Json value) {
  const nlohmann::json& held = value.View().Value();
  const bool nothing = held.empty() || (held.is_string() && held.get_ref<const std::string&>().empty()) ||
                       !value.View().Bool(true) || value.View().Integer(1) == 0;
  return nothing ? *this : Set(key, std::move(value));
}

Json& Json::Erase(std::string_view key) {
  if (Value().is_object()) Value().erase(std::string(key));
  return *this;
}

Json& Json::Add(Json item) {
  if (!Value().is_array()) Value() = nlohmann::json::array();
  Value().push_back(std::move(item.Value()));
  return *this;
}

bool IsUtf8(const std::string& bytes) { return Json::Parse(Json(bytes).Dump())->View().String() == bytes; }

}  // namespace edgejobs
