#include "tests/support/schemas/matches_schema.h"

#include <nlohmann/json.hpp>
#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "common/base/files.h"
#include "common/base/text.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

namespace edgejobs::test {
namespace {

using nlohmann::json;
using valijson::adapters::NlohmannJsonAdapter;
using Flaws = std::vector<std::string>;
using Schemas = std::vector<const json*>;

constexpr size_t kPayloadBytesShown = 2000;

std::string PathOf(const std::string& file) { return SourcePath("schemas/messages/" + file); }
json Load(const std::string& file) { return json::parse(Must(ReadFile(PathOf(file)))); }

// Replaces each $ref in a part of `file` with what it points to.
json Inline(json schema, const std::string& file) {
  if (schema.contains("$ref")) {
    const std::string reference = schema["$ref"];
    const size_t hash = reference.find('#');
    const std::string target = hash == 0 ? file : reference.substr(0, hash);
    return Inline(Load(target).at(json::json_pointer(reference.substr(hash + 1))), target);
  }
  if (schema.is_structured()) {
    for (json& part : schema) part = Inline(std::move(part), file);
  }
  return schema;
}

// Adds what `schema`, or any schema that it includes, has at `where`.
void Collect(const json& schema, const json::json_pointer& where, Schemas& found) {
  if (schema.contains(where)) found.push_back(&schema.at(where));
  if (!schema.contains("allOf")) return;
  for (const json& included : schema["allOf"]) Collect(included, where, found);
}

void FindUndescribed(const json& value, const Schemas& schemas, const std::string& path, Flaws& flaws) {
  if (schemas.empty()) return flaws.push_back(path + " is not described");
  if (!value.is_structured()) return;
  for (const auto& member : value.items()) {
    const auto where =
        value.is_array() ? json::json_pointer("/items") : json::json_pointer("/properties") / member.key();
    Schemas inner;
    for (const json* schema : schemas) {
      Collect(*schema, where, inner);
      Collect(*schema, json::json_pointer("/additionalProperties"), inner);
    }
    FindUndescribed(member.value(), inner, path + "/" + member.key(), flaws);
  }
}

class MessageSchema {
 public:
  explicit MessageSchema(const std::string& file) : document_(Inline(Load(file), file)) {
    valijson::SchemaParser(valijson::SchemaParser::kDraft7)
        .populateSchema(NlohmannJsonAdapter(document_), schema_);
  }

  Flaws Check(const json& message) {
    valijson::ValidationResults results;
    validator_.validate(schema_, NlohmannJsonAdapter(message), &results);
    Flaws flaws;
    for (const auto& error : results) flaws.push_back(Join(error.context, "") + ": " + error.description);
    FindUndescribed(message, {&document_}, "", flaws);
    return flaws;
  }

 private:
  const json document_;
  valijson::Schema schema_;
  valijson::Validator validator_;
};

Flaws FlawsOf(std::string_view payload) {
  const json message = json::parse(payload, nullptr, false);
  const json::json_pointer type("/body/type");
  if (!message.contains(type) || !message[type].is_string()) return {"it is not JSON with a body and a type"};
  const std::string name = message[type];
  const std::string file = name + ".schema.json";
  if (!IsObjectName(ToLower(name)) || !Exists(PathOf(file))) return {"its type has no schema"};
  static std::map<std::string, MessageSchema> schemas;
  return schemas.try_emplace(file, file).first->second.Check(message);
}

}  // namespace

::testing::AssertionResult MatchesSchema(std::string_view payload) {
  const Flaws flaws = payload.empty() ? Flaws() : FlawsOf(payload);
  if (flaws.empty()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << Join(flaws, "\n") << "\nin " << Shorten(payload, kPayloadBytesShown);
}

}  // namespace edgejobs::test
