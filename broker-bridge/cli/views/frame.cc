#include "broker-bridge/cli/views/frame.h"

#include <algorithm>

#include "broker-bridge/cli/views/phrases.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

// Bars and lists of names stop growing here.
constexpr size_t kLayoutWidthMax = 100;
constexpr size_t kNameWidthMax = 40;
constexpr size_t kNodeBarWidthMin = 5;
constexpr size_t kNodeBarWidthMax = 40;
constexpr size_t kFiguresWidth = std::string_view("  99%  999.9/999.9 MiB").size();
constexpr size_t kReasonLinesMax = 16;
// A node that downloads reports several times within this.
constexpr Duration kQuietTime = 15s;

// In the order of NodeState, and of ViewPhase.
constexpr std::array kStateStyles{Style::kGood, Style::kBad, Style::kBusy, Style::kFaint, Style::kWarning};
constexpr std::array kPhaseStyles{Style::kWarning, Style::kBusy, Style::kGood, Style::kBad};

Style StyleOf(NodeState state) { return kStateStyles.at(static_cast<size_t>(state)); }

// How many entries or lines each part of the frame may show.
struct Budget {
  size_t failures = 0;
  size_t waits = 0;
  size_t running = 0;
  size_t reason_lines = 1;
  size_t gap_lines = 0;
};

class Frame {
 public:
  Frame(const JobView& view, const FrameOptions& options)
      : view_(view),
        options_(options),
        display_(options.display),
        width_(std::min(display_.width, kLayoutWidthMax)),
        running_(view.running) {
    std::stable_partition(running_.begin(), running_.end(),
                          [&](size_t index) { return QuietFor(view.nodes[index]).has_value(); });
  }

  Lines LayOut(const Budget& budget) {
    budget_ = budget;
    lines_.clear();
    AddHeader();
    AddRunning();
    AddGroups(NodeState::kFailed, "Failed", view_.failures, budget.failures);
    AddGroups(NodeState::kWaiting, view_.HasEnded() ? "Not started" : "Waiting", view_.waits, budget.waits);
    AddGroups(NodeState::kSkipped, "Skipped", view_.skips, budget.waits);
    return std::move(lines_);
  }

 private:
  static size_t WidthLeft(size_t width, size_t taken) { return width > taken ? width - taken : 1; }

  std::optional<Duration> QuietFor(const NodeView& node) const {
    const Duration quiet = options_.now - node.unchanged_since.value_or(options_.now);
    return quiet >= kQuietTime ? std::optional(quiet) : std::nullopt;
  }

  Span Separator() const { return {display_.symbols ? " · " : ", ", Style::kFaint}; }

  // Without colour, the characters alone tell a bar's parts apart.
  Span Cells(size_t count, NodeState state, Style style) const {
    constexpr EnumNames<NodeState, 5> kAscii{{"#", "x", ">", "-", "~"}};
    std::string_view cell = kAscii.Of(state);
    if (display_.symbols && (display_.colour || state == NodeState::kSucceeded)) cell = "━";
    if (display_.symbols && state == NodeState::kWaiting) cell = "─";
    Span span{.style = style};
    while (count-- > 0) span.text += cell;
    return span;
  }

  void AddText(std::string_view text, size_t indent, size_t lines_max, Style style) {
    for (const std::string& line : Wrap(text, WidthLeft(display_.width, indent), lines_max, display_))
      lines_.push_back({{std::string(indent, ' ') + line, style}});
  }

  void AddHeader() {
    AddTitle();
    AddText(view_.work, 0, budget_.reason_lines, Style::kFaint);
    if (!view_.nodes.empty()) AddTotals();
    const size_t lines_max = budget_.reason_lines + 1;
    const Style style = view_.phase == ViewPhase::kFailure ? Style::kBad : Style::kWarning;
    AddText(options_.warning, 0, lines_max, Style::kBad);
    AddText(ReasonOf(view_, options_.now), 0, lines_max, style);
    for (const std::string& note : view_.notes) AddText("note: " + note, 0, lines_max, Style::kWarning);
  }

  void AddTitle() {
    Line line{{},
              {fmt::format("  {}", kViewPhases.Of(view_.phase)),
               kPhaseStyles.at(static_cast<size_t>(view_.phase))}};
    const auto add = [&](std::string text) { line.insert(line.end(), {Separator(), {std::move(text)}}); };
    if (view_.run > 0) add(fmt::format("run {}", view_.run));
    if (view_.stage > 0) add(StageOf(view_));
    if (view_.start_time) add(FormatSpan(view_.completion_time.value_or(options_.now) - *view_.start_time));
    size_t taken = 0;
    for (const Span& span : line) taken += WidthOf(span.text, display_);
    const size_t room = std::max(WidthLeft(display_.width, taken), display_.width / 3);
    const std::string title = TitleOf(view_.job);
    line.front() = {Ellipsize(title.size() <= room ? title : view_.job.name, room, display_), Style::kBold};
    lines_.push_back(std::move(line));
  }

  void AddTotals() {
    const size_t total = view_.nodes.size();
    const std::string ended = fmt::format(
        "  {}/{} ended", total - view_.Count(NodeState::kRunning) - view_.Count(NodeState::kWaiting), total);
    // Each state that occurs gets a cell, so that one failure among thousands shows.
    const size_t occurring = std::ranges::count_if(view_.counts, [](size_t count) { return count > 0; });
    const size_t shared = WidthLeft(width_, ended.size() + occurring);
    Line bar;
    Line counts;
    size_t nodes_before = 0;
    for (const NodeState state : {NodeState::kSucceeded, NodeState::kFailed, NodeState::kSkipped,
                                  NodeState::kRunning, NodeState::kWaiting}) {
      const size_t count = view_.Count(state);
      if (count == 0) continue;
      const size_t cells = 1 + (nodes_before + count) * shared / total - nodes_before * shared / total;
      bar.push_back(Cells(cells, state, StyleOf(state)));
      if (!counts.empty()) counts.push_back(Separator());
      counts.push_back(
          {CountOf(view_, state), state == NodeState::kWaiting ? Style::kPlain : StyleOf(state)});
      nodes_before += count;
    }
    bar.push_back({ended});
    const std::vector<std::string> bytes = DescribeBytes(view_);
    if (bytes.size() == 1) counts.insert(counts.end(), {Separator(), {bytes.front()}});
    lines_.insert(lines_.end(), {std::move(bar), std::move(counts)});
    if (bytes.size() > 1) lines_.push_back({{Join(bytes, ", ")}});
  }

  void AddHeading(std::string_view title, NodeState state) {
    lines_.resize(lines_.size() + budget_.gap_lines);
    lines_.push_back(
        {{std::string(title), Style::kBold}, {fmt::format(" ({})", view_.Count(state)), Style::kFaint}});
  }

  void AddRunning() {
    if (running_.empty()) return;
    AddHeading("Running", NodeState::kRunning);
    size_t shown = 0;
    size_t name_width = 0;
    size_t action_width = 0;
    for (; shown < std::min(budget_.running, running_.size()); ++shown) {
      const NodeView& node = view_.nodes[running_[shown]];
      if (!node.action) break;
      name_width = std::max(name_width, WidthOf(node.status.name, display_));
      action_width =
          std::max({action_width, NameOf(*node.action).size(), NameOf(protocol::Action::kCheck).size()});
    }
    name_width = std::min({name_width, kNameWidthMax, width_ / 3});
    for (size_t i = 0; i < shown; ++i) AddNode(view_.nodes[running_[i]], name_width, action_width);
    if (shown == running_.size() || budget_.running == 0) return;
    const std::string rest = shown == 0 ? NamesOf(view_, running_, WidthLeft(width_, 2))
                                        : fmt::format("and {} more", running_.size() - shown);
    lines_.push_back({{"  " + rest, Style::kFaint}});
  }

  void AddNode(const NodeView& node, size_t name_width, size_t action_width) {
    const std::string label = fmt::format("  {}  {:{}}  ", Fit(node.status.name, name_width, display_),
                                          NameOf(*node.action), action_width);
    const size_t cells = std::clamp(WidthLeft(width_, WidthOf(label, display_) + kFiguresWidth),
                                    kNodeBarWidthMin, kNodeBarWidthMax);
    const size_t filled = cells * node.percent / 100;
    const std::optional<Duration> quiet = QuietFor(node);
    Style style = quiet ? Style::kWarning : Style::kBusy;
    if (node.action == protocol::Action::kRollBack) style = Style::kBad;
    Line line{{label},
              Cells(filled, NodeState::kSucceeded, style),
              Cells(cells - filled, NodeState::kWaiting, Style::kFaint),
              {fmt::format("  {:2}%", node.percent)}};
    if (!node.status.reason.empty()) {
      line.push_back({"  " + node.status.reason, Style::kWarning});
    } else if (quiet) {
      line.push_back({"  quiet for " + FormatSpan(*quiet), Style::kWarning});
    } else if (node.total_bytes > 0) {
      line.push_back({"  " + FormatBytes(node.bytes, node.total_bytes), Style::kFaint});
    }
    lines_.push_back(std::move(line));
  }

  void AddGroups(NodeState state, std::string_view title, const std::vector<ReasonGroup>& groups,
                 size_t groups_max) {
    if (groups.empty()) return;
    AddHeading(title, state);
    const size_t shown = std::min(groups_max, groups.size());
    size_t nodes_left = view_.Count(state);
    for (size_t i = 0; i < shown; ++i) {
      AddGroup(groups[i], state == NodeState::kFailed ? Style::kBad : Style::kWarning);
      nodes_left -= groups[i].nodes.size();
    }
    if (shown == groups.size() || shown == 0) return;
    lines_.push_back({{fmt::format("  and {}, for {}", Counted(nodes_left, "more node"),
                                   Counted(groups.size() - shown, "other reason")),
                       Style::kFaint}});
  }

  void AddGroup(const ReasonGroup& group, Style style) {
    const std::string label = fmt::format("  {} {}  ", group.nodes.size(), NameOf(group.reason_code));
    const size_t room = WidthLeft(width_, label.size());
    // These two codes explain themselves.
    const bool routine = (group.reason_code == api::ReasonCode::kQueued ||
                          group.reason_code == api::ReasonCode::kLaterStage) &&
                         !view_.nodes[group.nodes.front()].has_own_reason;
    lines_.push_back(
        {{label, routine ? Style::kFaint : style},
         {Ellipsize(NamesOf(view_, group.nodes, room), WidthLeft(display_.width, label.size()), display_)}});
    if (!routine) AddText(ReasonOf(view_, group), 4, budget_.reason_lines, Style::kPlain);
  }

  const JobView& view_;
  const FrameOptions& options_;
  const Display& display_;
  const size_t width_;
  std::vector<size_t> running_;
  Budget budget_;
  Lines lines_;
};

}  // namespace

std::string DrawFrame(const JobView& view, const FrameOptions& options) {
  Frame frame(view, options);
  Budget budget;
  Budget most{view.failures.size(), std::max(view.waits.size(), view.skips.size()), view.running.size(),
              kReasonLinesMax, 1};
  // Each part grows by one in every round, so that none crowds out another.
  for (bool grew = true; std::exchange(grew, false);) {
    for (const auto part :
         {&Budget::failures, &Budget::waits, &Budget::running, &Budget::reason_lines, &Budget::gap_lines}) {
      if (budget.*part >= most.*part) continue;
      ++(budget.*part);
      const bool fits = frame.LayOut(budget).size() <= options.height;
      if (!fits) most.*part = --(budget.*part);
      grew = grew || fits;
    }
  }
  Lines lines = frame.LayOut(budget);
  lines.resize(std::min(lines.size(), options.height));
  return Render(lines, options.display);
}

}  // namespace edgejobs::cli
