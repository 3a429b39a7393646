#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <tl/expected.hpp>

struct yaml_parser_s;

// The adapter for libyaml. Most callers want the trees of yaml.h, which are built from these events.
namespace edgejobs {

// A place in the text.
struct YamlMark {
  size_t offset = 0;  // In bytes.
  int line = 1;
};

struct YamlEvent {
  // kEnd closes a list or a map.
  enum class Type { kDocumentStart, kScalar, kAlias, kListStart, kMapStart, kEnd, kDocumentEnd, kTextEnd };
  // The first three are a scalar's, and the last two a list's or a map's.
  enum class Style { kPlain, kQuoted, kBlockScalar, kBlock, kFlow };

  Type type = Type::kTextEnd;
  Style style = Style::kPlain;
  std::string text;    // A scalar's value, or the anchor that an alias refers to.
  std::string tag;     // A scalar's, in full: "tag:yaml.org,2002:str".
  std::string anchor;  // The one that this value defines.
  YamlMark begin;
  YamlMark end;
};

struct YamlError {
  // kEncoding has no place in the text. Only kBadToken has a `token`.
  enum class Kind { kEncoding, kBadToken, kBadStructure };

  Kind kind = Kind::kBadStructure;
  std::string_view problem;  // libyaml's own words, which never quote the text.
  YamlMark at;
  YamlMark token;  // Where the bad token begins.
};

class YamlParser {
 public:
  // `text` is UTF-8 without a byte order mark, and must outlive the parser.
  explicit YamlParser(std::string_view text);
  ~YamlParser();

  // Must not be called again after an error or kTextEnd.
  tl::expected<YamlEvent, YamlError> Next();

 private:
  YamlMark MarkAt(size_t character, size_t line);

  std::string_view text_;
  std::unique_ptr<yaml_parser_s> parser_;
  // libyaml counts characters. These two name the same place, and follow it through the text.
  size_t character_ = 0;
  size_t offset_ = 0;
};

}  // namespace edgejobs
