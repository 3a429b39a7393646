#include "broker-bridge/cli/views/reason_groups.h"

#include <algorithm>
#include <cctype>
#include <map>

namespace edgejobs::cli {
namespace {

using api::ReasonCode;

constexpr size_t kIdCharactersMin = 12;

bool IsAlphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

// The start of `text` that is made of `characters`, without the punctuation that ends it.
std::string_view Leading(std::string_view text, std::string_view characters) {
  const std::string_view run = text.substr(0, text.find_first_not_of(characters));
  return run.substr(0, run.find_last_not_of(".:") + 1);
}

// How much at the start of `text` is particular to one node. A whole number is not, as 401 and 503 differ.
size_t ParticularLength(std::string_view text, std::string_view node) {
  if (const auto time = Leading(text, "0123456789-+:.TZ"); time.size() > kIdCharactersMin && ParseTime(time))
    return time.size();
  const std::string_view hex = Leading(text, "0123456789abcdefABCDEF.:");
  if (std::ranges::count(hex, ':') >= 2 || hex.size() >= kIdCharactersMin) return hex.size();
  if (const auto figure = Leading(text, "0123456789.:"); figure.find_first_of(".:") != std::string_view::npos)
    return figure.size();
  const bool names_node = text.starts_with(node) && (text == node || !IsAlphanumeric(text[node.size()]));
  return names_node ? node.size() : 0;
}

std::string GistOf(std::string_view reason, std::string_view node) {
  std::string gist;
  for (char before = ' '; !reason.empty();) {
    // What follows a colon or a dot continues a word, as the tag in "app:1.2" does.
    const bool starts_word = !IsAlphanumeric(before) && before != ':' && before != '.';
    const size_t particular = starts_word ? ParticularLength(reason, node) : 0;
    const size_t length = std::max<size_t>(particular, 1);
    gist += particular > 0 ? '*' : reason.front();
    before = reason[length - 1];
    reason.remove_prefix(length);
  }
  return gist;
}

bool SaysLittle(const ReasonGroup& group, const NodeView& first) {
  if (group.reason_code == ReasonCode::kActionFailed || group.reason_code == ReasonCode::kRefused)
    return !first.detailed;
  return group.reason_code == ReasonCode::kQueued || group.reason_code == ReasonCode::kLaterStage;
}

}  // namespace

std::vector<ReasonGroup> GroupByReason(const std::vector<NodeView>& nodes, Standing standing) {
  std::vector<ReasonGroup> groups;
  std::map<std::pair<ReasonCode, std::string>, size_t> places;
  for (size_t place = 0; place < nodes.size(); ++place) {
    if (nodes[place].standing != standing) continue;
    const api::NodeStatus& node = nodes[place].status;
    const bool is_stock =
        node.reason.starts_with(Explain(node.reason_code)) && node.reason_code != ReasonCode::kNone;
    const auto [entry, added] = places.try_emplace(
        {node.reason_code, is_stock ? node.reason : GistOf(node.reason, node.name)}, groups.size());
    if (added) groups.push_back({node.reason_code, node.reason});
    ReasonGroup& group = groups[entry->second];
    group.varies = group.varies || node.reason != group.reason;
    group.nodes.push_back(place);
  }
  std::ranges::stable_sort(groups, {}, [&](const ReasonGroup& group) {
    return std::pair(SaysLittle(group, nodes[group.nodes.front()]), -std::ssize(group.nodes));
  });
  return groups;
}

}  // namespace edgejobs::cli
