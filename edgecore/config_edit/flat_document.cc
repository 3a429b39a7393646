#include "edgecore/config_edit/flat_document.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/base/yaml.h"
#include "edgecore/config_edit/splice.h"

namespace edgejobs::config_edit {
namespace {

constexpr std::string_view kBlanks = " \t";

bool HasAnyOf(std::string_view characters, std::string_view text) {
  return text.find_first_of(characters) != std::string_view::npos;
}

size_t SkipBlanks(std::string_view text, size_t at) {
  return std::min(text.find_first_not_of(kBlanks, at), text.size());
}

// Where the blanks before `end` begin, or `begin`.
size_t BeforeBlanks(std::string_view text, size_t begin, size_t end) {
  return std::max(begin, text.substr(0, end).find_last_not_of(kBlanks) + 1);
}

bool BeginsComment(std::string_view text, size_t at, std::string_view marks) {
  return at > 0 && HasAnyOf(marks, text.substr(at, 1)) && HasAnyOf(kBlanks, text.substr(at - 1, 1));
}

bool HasControls(std::string_view value, std::string_view allowed) {
  return std::ranges::any_of(value, [&](char c) {
    return (static_cast<unsigned char>(c) < ' ' || c == '\x7f') && !HasAnyOf(allowed, {&c, 1});
  });
}

Result<std::string> WriteIniValue(const std::string& value, bool was_quoted) {
  if (HasControls(value, "\t"))
    return Invalid("a value in an INI file cannot hold a line break or a control character");
  if (was_quoted) {
    if (!HasAnyOf("\"\\", value)) return '"' + value + '"';
    return Invalid(
        "the file has this value in quotes, and INI readers disagree about a quote or a backslash there");
  }
  if (Trim(value) != value || HasAnyOf("\"'", value.substr(0, 1)) || value.ends_with('\\'))
    return Invalid(
        "INI readers disagree about a value that begins with a space or a quote, or ends in a space or a "
        "backslash");
  for (size_t at = 0; at < value.size(); ++at) {
    if (BeginsComment(" " + value.substr(0, 1), 1, ";#") || BeginsComment(value, at, ";#"))
      return Invalid("many INI readers take a ; or a # for a comment, at a value's start or after a space");
  }
  return value;
}

// So that a shell, systemd and the dotenv libraries read the same, and expand nothing.
Result<std::string> WriteEnvValue(const std::string& value, char old_quote) {
  if (HasControls(value, "\t\n"))
    return Invalid("a value in an env file cannot hold a carriage return or a control character");
  if (old_quote != '"' && old_quote != '\'' && IsAlphanumericOr("_@%+=:,./-", value)) return value;
  const bool fits_double = !HasAnyOf("\"$`\\", value);
  const bool fits_single =
      !HasAnyOf("'", value) && value.find("\\\\") == std::string::npos && !value.ends_with('\\');
  if (fits_double && (old_quote == '"' || !fits_single)) return '"' + value + '"';
  if (fits_single) return '\'' + value + '\'';
  return Invalid(
      R"(readers of env files disagree about a value that has ' together with ", $, ` or \, or that has \\ or ends in \)");
}

}  // namespace

Result<FlatDocument> FlatDocument::Parse(std::string text, Dialect dialect) {
  FlatDocument document(std::move(text), dialect);
  const std::string_view all = document.text_;
  if (all.find('\0') != std::string_view::npos) return Invalid("not text: it has a zero byte");
  for (size_t line = 0; line < all.size();) {
    const auto next = dialect == Dialect::kIni ? document.ReadIniLine(line) : document.ReadEnvLine(line);
    if (!next)
      return next.error().In(fmt::format("line {}", 1 + std::count(all.begin(), all.begin() + line, '\n')));
    if (document.entries_.size() > kYamlValuesMax)
      return Invalid("over the limit of {} values", kYamlValuesMax);
    line = *next;
  }
  return document;
}

Result<size_t> FlatDocument::ReadIniLine(size_t line) {
  const std::string_view text = std::string_view(text_).substr(0, LineEnd(text_, line));
  const size_t start = SkipBlanks(text, line);
  const size_t next = NextLineStart(text_, line);
  if (Entry* last = entries_.empty() || entries_.back().end != line ? nullptr : &entries_.back()) {
    const bool is_deeper = start - line > last->key_begin - last->begin && start < text.size() &&
                           !HasAnyOf(";#", text.substr(start, 1));
    if (is_deeper || text.substr(0, text.find_last_not_of("\r\n", line - 1) + 1).ends_with('\\')) {
      last->is_literal = false;
      return last->end = next;
    }
  }
  // MySQL's !include is no entry either.
  if (start == text.size() || HasAnyOf(";#!", text.substr(start, 1))) return next;
  if (text[start] == '[') {
    const size_t close = text.find(']', start);
    if (close == std::string_view::npos) return Invalid("not valid INI: a section's name has no closing ]");
    sections_.push_back({std::string(Trim(text.substr(start + 1, close - start - 1))), next});
    return next;
  }
  // A key may have a colon, and a value after a colon may have an equals sign.
  const size_t word_end = std::min(text.find_first_of(" \t=", start), text.size());
  const size_t equals = std::min(text.find('=', start), text.size());
  const size_t colon = text.find(':', start);
  const size_t after_word = SkipBlanks(text, word_end);
  const bool has_colon = colon < equals && (equals == text.size() || colon == after_word ||
                                            (colon + 1 == word_end && after_word != equals));
  const size_t separator = has_colon ? colon : equals;
  Entry entry{.section = sections_.empty() ? "" : sections_.back().name,
              .begin = line,
              .end = next,
              .key_begin = start};
  entry.key_end = entry.value_begin = entry.value_end = BeforeBlanks(text, start, separator);
  entry.key = text.substr(start, entry.key_end - start);
  if (entry.key.empty()) return Invalid("not valid INI: a value has no key");
  if (separator < text.size()) {
    const size_t first = SkipBlanks(text, separator + 1);
    const size_t close =
        text.substr(first).starts_with('"') ? text.find('"', first + 1) : std::string_view::npos;
    size_t end = close == std::string_view::npos ? first : close;
    while (end < text.size() && !BeginsComment(text, end, ";#")) ++end;
    entry.value_begin = end == first && end < text.size() ? separator + 1 : first;
    entry.value_end = BeforeBlanks(text, entry.value_begin, end);
    const size_t quotes = entry.value_end - 1 == close ? 1 : 0;
    entry.value = text.substr(entry.value_begin + quotes, entry.value_end - entry.value_begin - 2 * quotes);
  }
  entries_.push_back(std::move(entry));
  return next;
}

Result<size_t> FlatDocument::ReadEnvLine(size_t line) {
  const std::string_view text = text_;
  size_t at = SkipBlanks(text, line);
  if (at == LineEnd(text, line) || text[at] == '#') return NextLineStart(text, line);
  if (text.substr(at).starts_with("export ")) at = SkipBlanks(text, text.find(' ', at));
  Entry entry{
      .begin = line, .key_begin = at, .key_end = std::min(text.find_first_of(" \t=\r\n", at), text.size())};
  entry.key = text.substr(at, entry.key_end - at);
  at = SkipBlanks(text, entry.key_end);
  const bool has_value = text.substr(at).starts_with('=');
  if (entry.key.empty() || !IsAlphanumericOr("_.-", entry.key) || (!has_value && at != LineEnd(text, at)))
    return Invalid("not a line of an env file, which is KEY=VALUE or a comment");
  entry.value_begin = at = has_value ? at + 1 : entry.key_end;
  if (const size_t first = SkipBlanks(text, at); has_value && !BeginsComment(text, first, "#"))
    entry.value_begin = at = first;

  size_t quoted_bytes = 0;  // Of the value, up to its last quote.
  char quote = 0;
  for (; at < text.size() &&
         (quote != 0 || !(HasAnyOf("\r\n", text.substr(at, 1)) || BeginsComment(text, at, "#")));
       ++at) {
    const char next = text[at];
    // In the middle of a word, only a shell takes it for a quote.
    if (quote == 0 ? (next == '"' || next == '\'') && entry.value.size() == quoted_bytes : next == quote) {
      quote = quote == 0 ? next : '\0';
      quoted_bytes = entry.value.size();
      continue;
    }
    entry.is_literal &= quote == '\'' || !HasAnyOf(quote == 0 ? "$`\\\"'" : "$`\\", {&next, 1});
    entry.value += next;
    if (next == '\\' && quote != '\'')
      at = std::min(text.substr(at + 1).starts_with("\r\n") ? at + 2 : at + 1, text.size() - 1);
  }
  if (quote != 0) return Invalid("a quote is never closed");
  entry.value.resize(BeforeBlanks(entry.value, quoted_bytes, entry.value.size()));
  entry.value_end = BeforeBlanks(text, entry.value_begin, at);
  entry.end = NextLineStart(text, at);
  entries_.push_back(std::move(entry));
  return entries_.back().end;
}

// Names of sections and keys can have dots too.
std::string FlatDocument::SectionFor(const std::string& name) const {
  std::string longest;
  for (const Section& section : sections_) {
    if (name.starts_with(section.name + ".") && section.name.size() > longest.size()) longest = section.name;
  }
  const bool has_no_sections = dialect_ == Dialect::kEnv || (sections_.empty() && !entries_.empty());
  if (!longest.empty() || has_no_sections || !HasAnyOf(".", name)) return longest;
  return name.substr(0, name.find('.'));
}

Result<std::string> FlatDocument::Write(const std::string& value, const Entry* old) const {
  const std::string_view before =
      old == nullptr ? ""
                     : std::string_view(text_).substr(old->value_begin, old->value_end - old->value_begin);
  if (dialect_ == Dialect::kEnv) return WriteEnvValue(value, before.empty() ? '\0' : before.front());
  if (old != nullptr && !old->is_literal)
    return Invalid("the file's value goes on over several lines, which INI readers join in different ways");
  return WriteIniValue(value, old != nullptr && before != old->value);
}

Result<std::string> FlatDocument::WithNewEntry(const std::string& name, const std::string& written) const {
  const std::string section = SectionFor(name);
  const std::string key = name.substr(section.empty() ? 0 : section.size() + 1);
  if (dialect_ == Dialect::kEnv && (!IsAlphanumericOr("_", key) || IsDigits(key.substr(0, 1))))
    return Invalid("a new key in an env file must be letters, digits and _, and not begin with a digit");
  const auto twin =
      std::ranges::find(entries_, ToLower(name), [](const Entry& entry) { return ToLower(entry.Name()); });
  if (dialect_ == Dialect::kIni && twin != entries_.end())
    return Invalid("the file spells it \"{}\", and many INI readers would take the two for one",
                   twin->Name());

  const Entry* last = nullptr;
  const Entry* model = nullptr;
  for (const Entry& entry : entries_) {
    if (entry.section == section) last = &entry;
    const bool is_nearer = model == nullptr || model->section != section || entry.section == section;
    if (entry.HasSeparator() && entry.value_end > entry.value_begin && is_nearer) model = &entry;
  }
  const auto part = [this](size_t begin, size_t end) { return text_.substr(begin, end - begin); };
  std::string separator = model == nullptr ? "=" : part(model->key_end, model->value_begin);
  // Padding lines up the values of other keys than this one.
  if (separator.size() > 3) separator = fmt::format(" {} ", Trim(separator));
  const Entry* above = last != nullptr ? last : model;
  const std::string line =
      (above == nullptr ? "" : part(above->begin, above->key_begin)) + key + separator + written;
  if (last != nullptr) return InsertLines(text_, last->end, line);
  if (section.empty()) return InsertLines(text_, sections_.empty() ? text_.size() : 0, line);
  const auto header = std::ranges::find(sections_, section, &Section::name);
  if (header != sections_.end()) return InsertLines(text_, header->header_end, line);
  return AppendParagraph(text_, fmt::format("[{}]{}{}", section, LineBreakOf(text_), line));
}

Result<> FlatDocument::Adopt(std::string text, const std::string& name) {
  auto edited = Parse(std::move(text), dialect_);
  if (!edited) return edited.error().In("the edit would damage the file");
  const auto others = [&](const FlatDocument& document) {
    std::vector<std::tuple<std::string, std::string, bool>> found;
    for (const Entry& entry : document.entries_) {
      if (entry.Name() != name) found.emplace_back(entry.Name(), entry.value, entry.is_literal);
    }
    return found;
  };
  if (others(*edited) != others(*this))
    return Invalid("the file's layout here cannot be edited without changing other values");
  *this = *std::move(edited);
  return {};
}

// Some INI readers take a line for a key where others take it for a part of the value above, or split it
// elsewhere.
Result<> FlatDocument::CheckUnambiguous(const std::string& name) const {
  for (const Entry& entry : entries_) {
    if (dialect_ != Dialect::kIni || !name.starts_with(entry.section)) continue;
    const std::string key =
        name.substr(std::min(name.size(), entry.section.empty() ? 0 : entry.section.size() + 1));
    const auto lines = Split(std::string_view(text_).substr(entry.begin, entry.end - entry.begin), '\n');
    const bool has_other_key = std::any_of(lines.begin() + 1, lines.end(), [&](std::string_view line) {
      return HasAnyOf("=:", line) &&
             (entry.Name() == name || Trim(line.substr(0, line.find_first_of("=:"))) == key);
    });
    if (has_other_key || entry.key.starts_with(key + ":"))
      return Invalid(
          "INI readers disagree about where the key \"{}\" and its value end, because of an indented line or "
          "a colon",
          entry.key.substr(0, entry.key.find(':')));
  }
  return {};
}

Result<bool> FlatDocument::Set(const std::string& name, const std::string& value) {
  if (auto clear = CheckUnambiguous(name); !clear) return Forward(clear);
  const auto holds = [&](const Entry& entry) {
    return entry.Name() == name && entry.is_literal && entry.HasSeparator() && entry.value == value;
  };
  if (std::ranges::count(entries_, name, &Entry::Name) > 1)
    return Invalid("the file has this key more than once");
  if (std::ranges::any_of(entries_, holds)) return false;
  const auto found = std::ranges::find(entries_, name, &Entry::Name);
  const Entry* old = found == entries_.end() ? nullptr : &*found;
  const auto written = Write(value, old);
  if (!written) return Forward(written);
  const bool is_new = old == nullptr;
  auto text =
      is_new ? WithNewEntry(name, *written)
             : Splice(text_, old->value_begin, old->value_end, (old->HasSeparator() ? "" : "=") + *written);
  if (!text) return Forward(text);
  if (auto adopted = Adopt(*std::move(text), name); !adopted) return Forward(adopted);
  if (std::ranges::none_of(entries_, holds))
    return Invalid("the file cannot hold this key and value as they are");
  return is_new;
}

Result<> FlatDocument::Remove(const std::string& name) {
  if (auto clear = CheckUnambiguous(name); !clear) return clear;
  std::string text = text_;
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (entry->Name() == name) text.erase(entry->begin, entry->end - entry->begin);
  }
  return text == text_ ? Result<>() : Adopt(std::move(text), name);
}

}  // namespace edgejobs::config_edit
