#include "broker-bridge/cli/views/line_printer.h"

#include <algorithm>

#include "broker-bridge/cli/views/phrases.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

constexpr size_t kNodeLinesMax = 20;
constexpr size_t kNamesBytesMax = 60;
constexpr size_t kWorkBytesMax = 500;
// How often the bytes alone are worth a line.
constexpr Duration kBytesInterval = 10s;

// Only what a grouped status keeps for every node, so that losing its detail is no news.
std::string StateOf(const NodeView& node) {
  const std::string_view standing = kStandings.Of(node.standing);
  if (node.status.reason_code == api::ReasonCode::kNone) return std::string(standing);
  return fmt::format("{} ({})", standing, NameOf(node.status.reason_code));
}

}  // namespace

Lines LinePrinter::Tell(const JobView& view, WallTime now) {
  // A pending job's nodes are those of an earlier run.
  if (view.phase != ViewPhase::kPending) {
    if (std::exchange(run_, view.run) != view.run) node_states_.clear();
    const std::string run = view.run == 0 ? "" : fmt::format(", run {}", view.run);
    TellIfNew("run", fmt::format("{}{}: {}", TitleOf(view.job), run,
                                 view.work.empty() ? "nothing to run" : Shorten(view.work, kWorkBytesMax)));
    TellIfNew("stage", StageOf(view));
    TellNodes(view);
  }
  TellIfNew("notes", view.notes.empty() ? "" : "note: " + Join(view.notes, "; "));
  // A bridge answers at once, and if none does that gets a warning.
  if (view.phase == ViewPhase::kInProgress) TellIfNew("reason", view.reason);
  if (view.phase != ViewPhase::kPending) TellTotals(view, now);
  Lines lines;
  for (std::string& line : std::exchange(lines_, {})) lines.push_back({{std::move(line)}});
  return lines;
}

void LinePrinter::TellIfNew(const std::string& subject, const std::string& line) {
  if (std::exchange(told_[subject], line) != line && !line.empty()) lines_.push_back(line);
}

void LinePrinter::TellNodes(const JobView& view) {
  size_t lines_left = every_node_ ? SIZE_MAX : kNodeLinesMax;
  size_t untold = 0;
  const auto tell = [&](std::vector<size_t> nodes, const std::string& state, const std::string& reason) {
    const auto told = [&](size_t place) -> std::string& {
      return node_states_[view.nodes[place].status.name];
    };
    // "running" is no news after "running Pull".
    std::erase_if(nodes, [&](size_t place) { return told(place).starts_with(state); });
    for (const size_t place : nodes) told(place) = state;
    if (lines_left == 0) untold += nodes.size();
    if (nodes.empty() || lines_left == 0) return;
    --lines_left;
    lines_.push_back(fmt::format("{}: {}{}{}", NamesOf(view, nodes, every_node_ ? SIZE_MAX : kNamesBytesMax),
                                 state, reason.empty() ? "" : ": ", reason));
  };
  std::map<std::string, std::vector<size_t>, std::greater<>> untroubled;  // "succeeded" before "running".
  for (size_t place = 0; place < view.nodes.size(); ++place) {
    const NodeView& node = view.nodes[place];
    if (node.standing != Standing::kSucceeded && node.standing != Standing::kRunning) continue;
    untroubled[StateOf(node) + (node.action ? fmt::format(" {}", NameOf(*node.action)) : "")].push_back(
        place);
  }
  for (auto& [state, nodes] : untroubled) tell(std::move(nodes), state, "");
  for (const auto* groups : {&view.waits, &view.skips, &view.failures}) {
    for (const ReasonGroup& group : *groups) {
      if (group.reason_code == api::ReasonCode::kQueued) continue;
      tell(group.nodes, StateOf(view.nodes[group.nodes.front()]), ReasonOf(view, group));
    }
  }
  if (untold > 0)
    lines_.push_back(
        fmt::format("and {}, which `kubectl edgejobs status -o wide` lists", Counted(untold, "more node")));
}

void LinePrinter::TellTotals(const JobView& view, WallTime now) {
  std::vector<std::string> parts;
  for (size_t standing = 0; standing < view.counts.size(); ++standing) {
    if (view.counts.at(standing) > 0) parts.push_back(CountOf(view, static_cast<Standing>(standing)));
  }
  const std::string counts = Join(parts, ", ");
  const bool counts_changed = std::exchange(counts_, counts) != counts;
  if (!counts_changed && !view.HasVerdict() && now < totals_told_at_ + kBytesInterval) return;
  totals_told_at_ = now;
  if (view.bytes > 0) parts.push_back(FormatBytes(view.bytes) + " pulled");
  std::string phase(kViewPhases.Of(view.phase));
  if (view.start_time && view.completion_time)
    phase += " after " + FormatSpan(*view.completion_time - *view.start_time);
  TellIfNew("totals", parts.empty() ? phase : fmt::format("{}: {}", phase, Join(parts, ", ")));
}

}  // namespace edgejobs::cli
