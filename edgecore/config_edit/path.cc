#include "edgecore/config_edit/path.h"

#include <algorithm>
#include <cstdint>

#include "common/base/text.h"
#include "edgecore/config_edit/value.h"

namespace edgejobs::config_edit {
namespace {

Result<std::string> TakeName(std::string_view& rest) {
  std::string name;
  while (!rest.empty() && rest.front() != '.' && rest.front() != '[') {
    if (rest.front() == '\\') rest.remove_prefix(1);
    if (rest.empty()) return Invalid("the path ends in a backslash; write \\\\ for one in a name");
    name += rest.front();
    rest.remove_prefix(1);
  }
  if (name.empty()) return Invalid("the path has an empty name; write \\. for a dot in a name");
  if (name == kMergeKey) return Invalid("the merge key << cannot be edited");
  return name;
}

Result<size_t> TakeIndex(std::string_view& rest) {
  const size_t close = rest.find(']');
  const auto index = close == std::string_view::npos ? std::nullopt : ParseInteger(rest.substr(1, close - 1));
  if (!index || *index < 0) return Invalid("a list's index must be a whole number from 0, as in name[0]");
  rest.remove_prefix(close + 1);
  // Where size_t has 32 bits, a huge index must not wrap around to an item.
  return static_cast<size_t>(std::min<uint64_t>(*index, SIZE_MAX));
}

}  // namespace

Result<Path> ParsePath(std::string_view text) {
  if (text.size() > kPathBytesMax) return Invalid("the path is over the limit of {} bytes", kPathBytesMax);
  Path path;
  while (true) {
    auto name = TakeName(text);
    if (!name) return Forward(name);
    path.emplace_back(std::move(*name));
    while (text.starts_with('[')) {
      const auto index = TakeIndex(text);
      if (!index) return Forward(index);
      path.emplace_back(*index);
    }
    if (text.empty()) break;
    if (!text.starts_with('.')) return Invalid("a dot must follow the index, as in name[0].key");
    text.remove_prefix(1);
  }
  if (path.size() > kPathStepsMax) return Invalid("the path is over the limit of {} levels", kPathStepsMax);
  return path;
}

}  // namespace edgejobs::config_edit
