#pragma once

#include <string>
#include <string_view>

#include "common/base/result.h"
#include "edgecore/config_edit/splice.h"
#include "edgecore/config_edit/value.h"

// Reads and edits YAML text.
namespace edgejobs::config_edit {

// The one document in `text`, which is UTF-8 without a byte order mark. Aliases stay unexpanded. Text without
// a document is an empty null.
Result<Value> ParseYamlDocument(std::string_view text);

// Makes one change to a document's text, with the file's own line ends and indentation. The caller must parse
// the result, since YAML has rare layouts, such as `? key`, in which a splice goes wrong.
class Splicer {
 public:
  // `root` is what ParseYamlDocument made of `text`, which must outlive the splicer.
  Splicer(std::string_view text, const Value& root);

  std::string Replace(const Value& parent, const Value& old, const Value& fresh) const;
  // Adds a last member to a map, or a last item to a list.
  std::string Append(const Value& parent, const Value& fresh) const;
  std::string Remove(const Value& map, const Value& member) const;
  // Adds the first member to a document that holds nothing.
  std::string Begin(const Value& member) const;

 private:
  std::string Put(size_t begin, size_t end, std::string_view piece) const {
    return Splice(text_, begin, end, piece);
  }
  size_t LineEnd(size_t at) const { return config_edit::LineEnd(text_, at); }
  size_t Column(size_t at) const;
  size_t DashColumn(const Value& list) const;
  size_t ContentEnd(const Value& value) const;
  std::string CommentAfter(size_t at) const;
  std::string NewLine(size_t column) const;
  std::string WriteMembers(const Value& map, size_t column) const;
  std::string WriteMember(const Value& member, size_t column) const;
  std::string WriteItem(const Value& item, size_t column) const;
  std::string ReplaceBlockMember(const Value& old, const Value& fresh) const;

  std::string_view text_;
  std::string_view line_break_;
  size_t indent_;
};

}  // namespace edgejobs::config_edit
