#include "broker-bridge/cli/views/plan_text.h"

#include <algorithm>

#include "broker-bridge/cli/views/details.h"
#include "broker-bridge/cli/views/phrases.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

using api::PlanNodeState;

constexpr size_t kPlanTextLinesMax = 3;
constexpr size_t kContentBytesMax = 500;

Style StyleOfPlan(const PlanView& view) {
  if (view.IsReady()) return Style::kGood;
  if (view.HasFailed()) return Style::kBad;
  return view.up_to_date && view.status.phase == api::PlanPhase::kProgressing ? Style::kBusy
                                                                              : Style::kWarning;
}

Style StyleOfPlanNode(PlanNodeState state) {
  // In the order of PlanNodeState.
  constexpr std::array kStyles{Style::kGood, Style::kBusy, Style::kWarning, Style::kBad,
                               Style::kBad,  Style::kBad,  Style::kFaint};
  return kStyles.at(static_cast<size_t>(state));
}

// "1 of 2 online nodes match, 1 updating, 1 offline".
std::string DescribeCounts(const api::PlanCounts& counts) {
  if (counts.Total() == 0) return "it selects no nodes";
  std::string text =
      fmt::format("{}/{} online nodes match", counts[PlanNodeState::kMatching], counts.Online());
  for (size_t index = 0; index < counts.by_state.size(); ++index) {
    const auto state = static_cast<PlanNodeState>(index);
    if (state == PlanNodeState::kMatching || counts[state] == 0) continue;
    text += fmt::format(
        ", {} {}", counts[state],
        state == PlanNodeState::kConflict ? "in conflict" : ToLower(api::kPlanNodeStates.Of(state)));
  }
  return text;
}

std::string DescribeJobs(const PlanView& view) {
  std::vector<std::string> names;
  names.reserve(view.status.jobs.size());
  for (const api::PlanJob& job : view.status.jobs) names.push_back(job.name);
  return names.empty() ? "" : fmt::format("job{}: {}", names.size() == 1 ? "" : "s", Join(names, ", "));
}

void AddWrapped(std::string_view text, size_t indent, Style style, const Display& display, Lines& lines) {
  const size_t width = display.width > indent ? display.width - indent : 1;
  for (const std::string& line : Wrap(text, width, kPlanTextLinesMax, display))
    lines.push_back({{std::string(indent, ' ') + line, style}});
}

void AddPlanGroups(const PlanView& view, const FrameOptions& options, Lines& lines) {
  if (view.groups.empty()) return;
  const bool is_cut = view.status.differing.size() >= api::kPlanNodesListedMax;
  size_t nodes_left = view.status.differing.size();
  lines.emplace_back();
  lines.push_back({{"Differing", Style::kBold},
                   {fmt::format(" ({}{})", is_cut ? "the first " : "", nodes_left), Style::kFaint}});
  for (const PlanNodeGroup& group : view.groups) {
    Lines entry{{{fmt::format("  {} {}  ", group.names.size(), api::kPlanNodeStates.Of(group.state)),
                  StyleOfPlanNode(group.state)},
                 {FirstNames(group.names, group.names.size())}}};
    AddWrapped(group.reason, 4, Style::kPlain, options.display, entry);
    const size_t closing_lines = nodes_left > group.names.size() ? 1 : 0;
    if (lines.size() + entry.size() + closing_lines > options.height) break;
    lines.insert(lines.end(), entry.begin(), entry.end());
    nodes_left -= group.names.size();
  }
  if (nodes_left > 0) lines.push_back({{"  and " + Counted(nodes_left, "more node"), Style::kFaint}});
}

}  // namespace

std::string DrawPlan(const PlanView& view, const FrameOptions& options) {
  const Display& display = options.display;
  Lines lines{{{fmt::format("{} {}", api::kPlanKind, view.plan.name), Style::kBold},
               {fmt::format("  {}", view.PhaseName()), StyleOfPlan(view)}}};
  if (view.up_to_date && view.Revision() > 0) {
    lines.back().push_back({display.symbols ? " · " : ", ", Style::kFaint});
    lines.back().push_back({fmt::format("revision {}", view.Revision())});
  }
  AddWrapped(view.content, 0, Style::kFaint, display, lines);
  if (view.Revision() > 0) AddWrapped(DescribeCounts(view.status.counts), 0, Style::kPlain, display, lines);
  AddWrapped(options.warning, 0, Style::kBad, display, lines);
  AddWrapped(view.reason, 0, StyleOfPlan(view), display, lines);
  for (const std::string& note : view.notes) AddWrapped("note: " + note, 0, Style::kWarning, display, lines);
  AddWrapped(DescribeJobs(view), 0, Style::kFaint, display, lines);
  AddPlanGroups(view, options, lines);
  lines.resize(std::min(lines.size(), options.height));
  return Render(lines, display);
}

std::string ListDifferingNodes(const PlanView& view, const Display& display) {
  if (view.status.differing.empty()) return "";
  Table rows{{"NODE", "STATE", "REASON"}};
  for (const api::DifferingNode& node : view.status.differing)
    rows.push_back({node.name, std::string(api::kPlanNodeStates.Of(node.state)), node.reason});
  return "\n" + DrawTable(std::move(rows), display);
}

std::string ListRevisions(const PlanView& view, WallTime now, const Display& display) {
  Table rows{{"REVISION", "AGE", "AUTHOR", "STATE", "CONTENT"}};
  for (const api::Revision& revision : view.status.revisions) {
    rows.push_back({std::to_string(revision.number), FormatSpan(now - revision.time), revision.author,
                    DescribeRevision(revision, revision.number == view.Revision()),
                    Shorten(DescribeContent(ContentOf(revision)), kContentBytesMax)});
  }
  return DrawTable(std::move(rows), display);
}

Lines PlanLinePrinter::LinesFor(const PlanView& view) {
  Lines lines;
  // All that a pending plan's status says is from an earlier spec.
  if (!view.up_to_date) return lines;
  const auto add_if_changed = [&](const std::string& subject, const std::string& line) {
    if (std::exchange(last_lines_[subject], line) != line && !line.empty()) lines.push_back({{line}});
  };
  add_if_changed("revision", fmt::format("{} {}, revision {}: {}", api::kPlanKind, view.plan.name,
                                         view.Revision(), Shorten(view.content, kContentBytesMax)));
  add_if_changed("jobs", DescribeJobs(view));
  std::map<std::string, std::string> earlier = std::exchange(node_states_, {});
  for (const PlanNodeGroup& group : view.groups) {
    const std::string state =
        fmt::format("{}: {}", ToLower(api::kPlanNodeStates.Of(group.state)), group.reason);
    std::vector<std::string> changed;
    for (const std::string& name : group.names) {
      node_states_[name] = state;
      if (earlier[name] != state) changed.push_back(name);
    }
    if (!changed.empty())
      lines.push_back({{fmt::format("{}: {}", FirstNames(changed, changed.size()), state)}});
  }
  add_if_changed("notes", view.notes.empty() ? "" : "note: " + Join(view.notes, "; "));
  if (!view.IsReady()) add_if_changed("reason", view.reason);
  add_if_changed("totals", fmt::format("{}: {}", view.PhaseName(), DescribeCounts(view.status.counts)));
  return lines;
}

}  // namespace edgejobs::cli
