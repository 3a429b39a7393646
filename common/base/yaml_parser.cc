#include "common/base/yaml_parser.h"

#include <yaml.h>

#include "common/base/invariant.h"

namespace edgejobs {
namespace {

std::string TextOf(const yaml_char_t* text) { return text ? reinterpret_cast<const char*>(text) : ""; }

YamlEvent::Style StyleOf(yaml_scalar_style_t style) {
  if (style == YAML_PLAIN_SCALAR_STYLE) return YamlEvent::Style::kPlain;
  const bool is_block = style == YAML_LITERAL_SCALAR_STYLE || style == YAML_FOLDED_SCALAR_STYLE;
  return is_block ? YamlEvent::Style::kBlockScalar : YamlEvent::Style::kQuoted;
}

YamlEvent ToEvent(const yaml_event_t& event) {
  using enum YamlEvent::Type;
  using enum YamlEvent::Style;
  const auto& data = event.data;
  switch (event.type) {
    case YAML_DOCUMENT_START_EVENT: return {.type = kDocumentStart};
    case YAML_DOCUMENT_END_EVENT: return {.type = kDocumentEnd};
    case YAML_ALIAS_EVENT: return {.type = kAlias, .text = TextOf(data.alias.anchor)};
    case YAML_SCALAR_EVENT:
      return {.type = kScalar,
              .style = StyleOf(data.scalar.style),
              .text = {reinterpret_cast<const char*>(data.scalar.value), data.scalar.length},
              .tag = TextOf(data.scalar.tag),
              .anchor = TextOf(data.scalar.anchor)};
    case YAML_SEQUENCE_START_EVENT:
      return {.type = kListStart,
              .style = data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE ? kFlow : kBlock,
              .anchor = TextOf(data.sequence_start.anchor)};
    case YAML_MAPPING_START_EVENT:
      return {.type = kMapStart,
              .style = data.mapping_start.style == YAML_FLOW_MAPPING_STYLE ? kFlow : kBlock,
              .anchor = TextOf(data.mapping_start.anchor)};
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT: return {.type = kEnd};
    default: return {.type = kTextEnd};
  }
}

}  // namespace

YamlParser::YamlParser(std::string_view text) : text_(text), parser_(std::make_unique<yaml_parser_t>()) {
  Invariant(yaml_parser_initialize(parser_.get()) != 0, "libyaml has memory");
  yaml_parser_set_encoding(parser_.get(), YAML_UTF8_ENCODING);
  const char* bytes = text.empty() ? "" : text.data();
  yaml_parser_set_input_string(parser_.get(), reinterpret_cast<const unsigned char*>(bytes), text.size());
}

YamlParser::~YamlParser() { yaml_parser_delete(parser_.get()); }

tl::expected<YamlEvent, YamlError> YamlParser::Next() {
  yaml_event_t parsed{};
  if (yaml_parser_parse(parser_.get(), &parsed) == 0) {
    const yaml_parser_t& failed = *parser_;
    YamlError error{.problem = failed.problem ? failed.problem : "out of memory",
                    .at = MarkAt(failed.problem_mark.index, failed.problem_mark.line),
                    .token = MarkAt(failed.context_mark.index, failed.context_mark.line)};
    if (failed.error == YAML_READER_ERROR) error.kind = YamlError::Kind::kEncoding;
    if (failed.error == YAML_SCANNER_ERROR) error.kind = YamlError::Kind::kBadToken;
    return tl::unexpected(error);
  }
  if (parsed.type == YAML_STREAM_START_EVENT) return Next();
  YamlEvent event = ToEvent(parsed);
  event.begin = MarkAt(parsed.start_mark.index, parsed.start_mark.line);
  event.end = MarkAt(parsed.end_mark.index, parsed.end_mark.line);
  yaml_event_delete(&parsed);
  return event;
}

YamlMark YamlParser::MarkAt(size_t character, size_t line) {
  const auto is_inside_character = [&] {
    return offset_ > 0 && offset_ < text_.size() && (text_[offset_] & 0xc0) == 0x80;
  };
  for (; character_ > character; --character_) {
    do --offset_;
    while (is_inside_character());
  }
  for (; character_ < character && offset_ < text_.size(); ++character_) {
    do ++offset_;
    while (is_inside_character());
  }
  return {offset_, static_cast<int>(line) + 1};
}

}  // namespace edgejobs
