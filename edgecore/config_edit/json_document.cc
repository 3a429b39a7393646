#include "edgecore/config_edit/json_document.h"

#include <algorithm>

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/base/yaml.h"
#include "edgecore/config_edit/splice.h"

namespace edgejobs::config_edit {
namespace {

// Finds where each value lies, in text that is known to be valid JSON.
class JsonScanner {
 public:
  explicit JsonScanner(std::string_view text) : text_(text) {}

  Result<Value> ReadValue() {
    if (++values_ > kYamlValuesMax) return Invalid("over the limit of {} values", kYamlValuesMax);
    const char first = NextToken();
    const size_t begin = at_;
    Result<Value> value = first == '{' || first == '[' ? ReadChildren()
                          : first == '"'               ? Value{Value::Type::kString, ReadString()}
                                                       : ReadWord();
    if (value) value->source = {.begin = begin, .end = at_};
    return value;
  }

 private:
  char NextToken() {
    at_ = text_.find_first_not_of(" \t\r\n,:", at_);
    return text_[at_];
  }

  Value ReadWord() {
    const size_t begin = at_;
    at_ = std::min(text_.find_first_of(" \t\r\n,]}", at_), text_.size());
    return ReadPlainScalar(text_.substr(begin, at_ - begin));
  }

  std::string ReadString() {
    const size_t begin = at_++;
    while (text_[at_] != '"') at_ += text_[at_] == '\\' ? 2 : 1;
    return Json::Parse(text_.substr(begin, ++at_ - begin)).value_or(Json()).View().String();
  }

  Result<Value> ReadChildren() {
    const bool is_map = text_[at_++] == '{';
    Value parent{is_map ? Value::Type::kMap : Value::Type::kList};
    while (NextToken() != (is_map ? '}' : ']')) {
      const size_t key_begin = at_;
      std::string key = is_map ? ReadString() : "";
      auto child = ReadValue();
      if (!child) return child;
      child->key = std::move(key);
      child->source.key_begin = key_begin;
      parent.children.push_back(*std::move(child));
    }
    ++at_;
    return parent;
  }

  std::string_view text_;
  size_t at_ = 0;
  size_t values_ = 0;
};

std::string WriteJson(const Value& value);

std::string WriteJsonChild(const Value& parent, const Value& child) {
  return (parent.type == Value::Type::kMap ? WriteQuoted(child.key) + ": " : "") + WriteJson(child);
}

std::string WriteJson(const Value& value) {
  if (value.type == Value::Type::kString) return WriteQuoted(value.text);
  if (value.type != Value::Type::kList && value.type != Value::Type::kMap) return value.text;
  std::vector<std::string> pieces;
  pieces.reserve(value.children.size());
  for (const Value& child : value.children) pieces.push_back(WriteJsonChild(value, child));
  return value.type == Value::Type::kMap ? "{" + Join(pieces, ", ") + "}" : "[" + Join(pieces, ", ") + "]";
}

}  // namespace

Result<Value> ParseJsonDocument(std::string_view text) {
  if (const auto valid = Json::Parse(text, kYamlDepthMax); !valid) return Forward(valid);
  // The library takes a NUL for the end of the text, and skips a byte order mark.
  if (text.find('\0') != std::string_view::npos || text.starts_with('\xef')) return Invalid("not valid JSON");
  return JsonScanner(text).ReadValue();
}

std::string ReplaceInJson(std::string_view text, const Value& old, const Value& fresh) {
  return Splice(text, old.source.begin, old.source.end, WriteJson(fresh));
}

std::string AppendInJson(std::string_view text, const Value& parent, const Value& fresh) {
  return AppendInBrackets(text, parent, WriteJsonChild(parent, fresh));
}

}  // namespace edgejobs::config_edit
