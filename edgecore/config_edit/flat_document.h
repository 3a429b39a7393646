#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"

// Reads and edits INI and env files, which are lists of names with texts. Neither has a standard, so a value
// is written only in a way that the usual readers agree on.
namespace edgejobs::config_edit {

class FlatDocument {
 public:
  enum class Dialect { kIni, kEnv };

  static Result<FlatDocument> Parse(std::string text, Dialect dialect);

  const std::string& Text() const { return text_; }

  // In an INI file, `name` begins with its section and a dot. These leave the text alone if it is as they
  // ask, and parse it again if not. Set gives whether the name is new.
  Result<bool> Set(const std::string& name, const std::string& value);
  Result<> Remove(const std::string& name);

 private:
  struct Entry {
    std::string section;
    std::string key;
    std::string value;
    // Offsets. The first two take in its whole lines, and the value's take in its quotes.
    size_t begin = 0;
    size_t end = 0;
    size_t key_begin = 0;
    size_t key_end = 0;
    size_t value_begin = 0;
    size_t value_end = 0;
    bool is_literal = true;  // If not, readers expand it or join its lines, each in its own way.

    std::string Name() const { return section.empty() ? key : section + "." + key; }
    bool HasSeparator() const { return value_begin > key_end; }
  };
  struct Section {
    std::string name;
    size_t header_end = 0;
  };

  FlatDocument(std::string text, Dialect dialect) : text_(std::move(text)), dialect_(dialect) {}

  // Each reads what begins on this line, and gives where the next line begins.
  Result<size_t> ReadIniLine(size_t line);
  Result<size_t> ReadEnvLine(size_t line);

  Result<> CheckUnambiguous(const std::string& name) const;
  std::string SectionFor(const std::string& name) const;
  Result<std::string> Write(const std::string& value, const Entry* old) const;
  Result<std::string> WithNewEntry(const std::string& name, const std::string& written) const;
  // Takes the text, if all its entries but those of `name` are as before.
  Result<> Adopt(std::string text, const std::string& name);

  std::string text_;
  Dialect dialect_;
  std::vector<Entry> entries_;
  std::vector<Section> sections_;
};

}  // namespace edgejobs::config_edit
