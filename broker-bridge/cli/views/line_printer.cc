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

std::string DescribeState(const NodeView& node) {
  const std::string_view state = kNodeStates.Of(node.state);
  if (node.status.reason_code == api::ReasonCode::kNone) return std::string(state);
  return fmt::format("{} ({})", state, NameOf(node.status.reason_code));
}

}  // namespace

Lines LinePrinter::LinesFor(const JobView& view, WallTime now) {
  // A pending job's nodes are those of an earlier run.
  if (view.phase != ViewPhase::kPending) {
    if (std::exchange(run_, view.run) != view.run) node_states_.clear();
    const std::string run = view.run == 0 ? "" : fmt::format(", run {}", view.run);
    AddIfChanged("run",
                 fmt::format("{}{}: {}", TitleOf(view.job), run,
                             view.work.empty() ? "nothing to run" : Shorten(view.work, kWorkBytesMax)));
    AddIfChanged("stage", StageOf(view));
    AddNodeChanges(view);
  }
  AddIfChanged("notes", view.notes.empty() ? "" : "note: " + Join(view.notes, "; "));
  // A bridge answers at once, and if none does that gets a warning.
  if (view.phase == ViewPhase::kInProgress) AddIfChanged("reason", view.reason);
  if (view.phase != ViewPhase::kPending) AddTotals(view, now);
  Lines lines;
  for (std::string& line : std::exchange(lines_, {})) lines.push_back({{std::move(line)}});
  return lines;
}

void LinePrinter::AddIfChanged(const std::string& subject, const std::string& line) {
  if (std::exchange(last_lines_[subject], line) != line && !line.empty()) lines_.push_back(line);
}

bool LinePrinter::RecordState(const NodeView& node) {
  const PrintedState now{node.state, node.status.reason_code, node.action};
  const auto [entry, added] = node_states_.try_emplace(node.status.name, now);
  PrintedState& last = entry->second;
  // A grouped status may drop a node's action, and that is no change.
  const bool same = last.state == now.state && last.reason_code == now.reason_code &&
                    (!now.action || last.action == now.action);
  if (!same) last = now;
  return added || !same;
}

void LinePrinter::AddNodeChanges(const JobView& view) {
  size_t lines_left = every_node_ ? SIZE_MAX : kNodeLinesMax;
  size_t omitted = 0;
  const auto add = [&](std::vector<size_t> nodes, const std::string& state, const std::string& reason) {
    std::erase_if(nodes, [&](size_t index) { return !RecordState(view.nodes[index]); });
    if (lines_left == 0) omitted += nodes.size();
    if (nodes.empty() || lines_left == 0) return;
    --lines_left;
    lines_.push_back(fmt::format("{}: {}{}{}", NamesOf(view, nodes, every_node_ ? SIZE_MAX : kNamesBytesMax),
                                 state, reason.empty() ? "" : ": ", reason));
  };
  std::map<std::string, std::vector<size_t>, std::greater<>> by_state;  // "succeeded" before "running".
  for (size_t index = 0; index < view.nodes.size(); ++index) {
    const NodeView& node = view.nodes[index];
    if (node.state != NodeState::kSucceeded && node.state != NodeState::kRunning) continue;
    by_state[DescribeState(node) + (node.action ? fmt::format(" {}", NameOf(*node.action)) : "")].push_back(
        index);
  }
  for (auto& [state, nodes] : by_state) add(std::move(nodes), state, "");
  for (const auto* groups : {&view.waits, &view.skips, &view.failures}) {
    for (const ReasonGroup& group : *groups) {
      if (group.reason_code == api::ReasonCode::kQueued) continue;
      add(group.nodes, DescribeState(view.nodes[group.nodes.front()]), ReasonOf(view, group));
    }
  }
  if (omitted > 0)
    lines_.push_back(
        fmt::format("and {}, which `kubectl edgejobs status -o wide` lists", Counted(omitted, "more node")));
}

void LinePrinter::AddTotals(const JobView& view, WallTime now) {
  std::vector<std::string> parts;
  for (size_t state = 0; state < view.counts.size(); ++state) {
    if (view.counts.at(state) > 0) parts.push_back(CountOf(view, static_cast<NodeState>(state)));
  }
  const std::string counts = Join(parts, ", ");
  const bool counts_changed = std::exchange(counts_, counts) != counts;
  if (!counts_changed && !view.HasEnded() && now < totals_printed_at_ + kBytesInterval) return;
  totals_printed_at_ = now;
  std::ranges::copy(DescribeBytes(view), std::back_inserter(parts));
  std::string phase(kViewPhases.Of(view.phase));
  if (view.start_time && view.completion_time)
    phase += " after " + FormatSpan(*view.completion_time - *view.start_time);
  AddIfChanged("totals", parts.empty() ? phase : fmt::format("{}: {}", phase, Join(parts, ", ")));
}

}  // namespace edgejobs::cli
