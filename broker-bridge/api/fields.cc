#include "broker-bridge/api/fields.h"

#include <set>

#include "common/base/text.h"

namespace edgejobs::api {
namespace {

constexpr size_t kQuotedBytesMax = 200;

}  // namespace

std::string Quoted(std::string_view value) { return fmt::format("\"{}\"", Shorten(value, kQuotedBytesMax)); }

std::vector<std::string> WithoutRepeats(JsonView list) {
  std::vector<std::string> kept;
  std::set<std::string, std::less<>> seen;
  for (const std::string& item : list.Strings()) {
    if (const auto [entry, added] = seen.emplace(Trim(item)); added) kept.push_back(*entry);
  }
  return kept;
}

}  // namespace edgejobs::api
