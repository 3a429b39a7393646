#include "broker-bridge/cli/views/phrases.h"

#include <algorithm>
#include <utility>

#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

// Allows for a status write, and for clocks that disagree a little.
constexpr Duration kOverdue = 30s;

struct Unit {
  std::string_view name;
  int64_t bytes;
};
constexpr auto kUnits = std::to_array<Unit>({{"B", 1},
                                             {"KiB", int64_t{1} << 10},
                                             {"MiB", int64_t{1} << 20},
                                             {"GiB", int64_t{1} << 30},
                                             {"TiB", int64_t{1} << 40}});

Unit UnitFor(int64_t bytes) {
  // Three digits are enough, and the next unit's "1.0" is as true as "1000.0".
  return *std::find_if(kUnits.begin(), kUnits.end() - 1,
                       [&](const Unit& unit) { return bytes / unit.bytes < 1000; });
}

std::string In(const Unit& unit, int64_t bytes) {
  return fmt::format("{:.{}f}", static_cast<double>(bytes) / static_cast<double>(unit.bytes),
                     unit.bytes == 1 ? 0 : 1);
}

}  // namespace

std::string FormatBytes(int64_t bytes) {
  return fmt::format("{} {}", In(UnitFor(bytes), bytes), UnitFor(bytes).name);
}

std::string FormatBytes(int64_t bytes, int64_t total_bytes) {
  if (bytes >= total_bytes) return FormatBytes(bytes);
  return fmt::format("{}/{}", In(UnitFor(total_bytes), bytes), FormatBytes(total_bytes));
}

std::vector<std::string> DescribeTraffic(const protocol::Traffic& traffic) {
  std::vector<std::string> parts;
  for (const auto& [bytes, what] :
       {std::pair(traffic.registry_bytes, "from the registry"), std::pair(traffic.peer_bytes, "from peers"),
        std::pair(traffic.saved_bytes, "saved")}) {
    if (bytes > 0) parts.push_back(fmt::format("{} {}", FormatBytes(bytes), what));
  }
  return parts;
}

std::vector<std::string> DescribeBytes(const JobView& view) {
  std::vector<std::string> parts = DescribeTraffic(view.traffic);
  // Old agents count only their total.
  if (view.bytes > view.traffic.registry_bytes + view.traffic.peer_bytes)
    parts.insert(parts.begin(), FormatBytes(view.bytes) + " pulled");
  return parts;
}

std::string FormatSpan(Duration span) {
  const int64_t seconds = std::max<int64_t>(WholeSeconds(span), 0);
  if (span < 1min) return fmt::format("{}s", seconds);
  if (span < 1h) return fmt::format("{}m{:02}s", seconds / 60, seconds % 60);
  if (span < 24h) return fmt::format("{}h{:02}m", span / 1h, span % 1h / 1min);
  return fmt::format("{}d{:02}h", span / 24h, span % 24h / 1h);
}

std::string NamesOf(const JobView& view, const std::vector<size_t>& nodes, size_t bytes_max) {
  const auto rest = [&](size_t shown) {
    return shown == nodes.size() ? "" : fmt::format(" and {} more", nodes.size() - shown);
  };
  std::string names;
  size_t shown = 0;
  for (; shown < nodes.size(); ++shown) {
    const std::string next = (shown == 0 ? "" : ", ") + view.nodes[nodes[shown]].status.name;
    if (shown > 0 && names.size() + next.size() + rest(shown + 1).size() > bytes_max) break;
    names += next;
  }
  return names + rest(shown);
}

std::string FirstNames(const std::vector<std::string>& names, size_t total) {
  const auto shown = std::min<ptrdiff_t>(std::ssize(names), 5);
  const std::string first = Join({names.begin(), names.begin() + shown}, ", ");
  return std::cmp_less(shown, total) ? fmt::format("{} and {} more", first, total - shown) : first;
}

std::string TitleOf(const protocol::JobRef& job) {
  return fmt::format("{} {}", InfoOf(job.kind).name, job.name);
}

std::string_view StateName(const JobView& view, NodeState state) {
  return state == NodeState::kWaiting && view.HasEnded() ? "not started" : kNodeStates.Of(state);
}

std::string CountOf(const JobView& view, NodeState state) {
  return fmt::format("{} {}", view.Count(state), StateName(view, state));
}

std::string StageOf(const JobView& view) {
  return view.stage == 0 ? "" : fmt::format("stage {} of {}", view.stage, view.stages);
}

std::string ReasonOf(const JobView& view, const ReasonGroup& group) {
  if (!group.varies) return group.reason;
  return fmt::format("as on {}: {}", view.nodes[group.nodes.front()].status.name, group.reason);
}

std::string ReasonOf(const JobView& view, WallTime now) {
  if (!view.waiting_until) return view.reason;
  const Duration left = *view.waiting_until - now;
  if (left > -kOverdue) return fmt::format("{} (in {})", view.reason, FormatSpan(left));
  return fmt::format("{} ({} ago: is a bridge running?)", view.reason, FormatSpan(-left));
}

}  // namespace edgejobs::cli
