#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/result.h"

// The adapter for nlohmann_json. Nothing here throws, and only json.cc pays for the library's header.
namespace edgejobs {

using StringMap = std::map<std::string, std::string, std::less<>>;

// Reads a part of a Json, which must outlive it. What is missing or has another type reads as empty, so
// lookups chain: `job["status"]["phase"].String()`.
class JsonView {
 public:
  JsonView() = default;

  JsonView operator[](std::string_view key) const;
  JsonView At(size_t index) const;

  // False for a missing value and for null.
  bool Exists() const;
  bool IsObject() const;
  bool IsArray() const;
  bool IsString() const;
  bool IsInteger() const;
  bool IsBool() const;
  bool ContainsFloat() const;

  std::string String() const;
  int64_t Integer(int64_t otherwise = 0) const;
  bool Bool(bool otherwise = false) const;
  std::vector<JsonView> Items() const;
  std::vector<std::pair<std::string, JsonView>> Members() const;
  std::vector<std::string> Strings() const;
  StringMap StringMembers() const;

  // Sorted keys and no spaces. Bytes that are not UTF-8 become U+FFFD.
  std::string Dump() const;

 private:
  friend class Json;
  explicit JsonView(const nlohmann::json* value) : value_(value) {}
  const nlohmann::json& Value() const;

  const nlohmann::json* value_ = nullptr;
};

// Owns a JSON value. The conversions are implicit, so that a document reads as one:
// `Json::Object({{"name", name}, {"run", 1}})`.
class Json {
 public:
  static constexpr size_t kDepthMax = 128;

  // An error gives the position and never quotes the text, which may hold a secret.
  static Result<Json> Parse(std::string_view text, size_t depth_max = kDepthMax);
  static Json Object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  static Json Array(std::initializer_list<Json> items = {});

  // An array of `convert(item)` for each item.
  template <typename Items, typename Convert>
  static Json ArrayOf(const Items& items, Convert convert) {
    Json array = Array();
    for (const auto& item : items) array.Add(convert(item));
    return array;
  }

  Json();
  Json(const char* text);
  Json(std::string_view text);
  Json(const std::string& text);
  Json(const std::vector<std::string>& texts);
  Json(const StringMap& texts);
  Json(JsonView view);
  template <std::integral Number>
  Json(Number number) : Json(std::same_as<Number, bool> ? FromBool(number != 0) : FromInteger(number)) {}

  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(Json other) noexcept;
  ~Json();

  // These turn a value of another type into an object or an array first.
  Json& Set(std::string_view key, Json value);
  // Leaves out null, false, zero and whatever is empty, as Kubernetes does.
  Json& SetIfAny(std::string_view key, Json value);
  Json& Erase(std::string_view key);
  Json& Add(Json item);

  JsonView View() const { return JsonView(value_.get()); }
  operator JsonView() const { return View(); }
  JsonView operator[](std::string_view key) const { return View()[key]; }
  std::string Dump() const { return View().Dump(); }

 private:
  static Json FromBool(bool value);
  static Json FromInteger(int64_t value);
  static Json Holding(nlohmann::json value);
  nlohmann::json& Value();

  std::unique_ptr<nlohmann::json> value_;  // Null stands for JSON's null.
};

// Whether JSON can carry these bytes as they are.
bool IsUtf8(const std::string& bytes);

}  // namespace edgejobs
