#include "broker-bridge/cli/views/frame.h"

#include <algorithm>

#include "broker-bridge/cli/views/phrases.h"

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

// In the order of Standing, and of ViewPhase.
constexpr std::array kStandingTones{Tone::kGood, Tone::kBad, Tone::kBusy, Tone::kFaint, Tone::kWarning};
constexpr std::array kPhaseTones{Tone::kWarning, Tone::kBusy, Tone::kGood, Tone::kBad};

Tone ToneOf(Standing standing) { return kStandingTones.at(static_cast<size_t>(standing)); }

// How much of each part is shown.
struct Shares {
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
        look_(options.look),
        width_(std::min(look_.width, kLayoutWidthMax)),
        running_(view.running) {
    std::stable_partition(running_.begin(), running_.end(),
                          [&](size_t place) { return QuietFor(view.nodes[place]).has_value(); });
  }

  Lines Lay(const Shares& shares) {
    shares_ = shares;
    lines_.clear();
    AddHeader();
    AddRunning();
    AddGroups(Standing::kFailed, "Failed", view_.failures, shares.failures);
    AddGroups(Standing::kWaiting, view_.HasVerdict() ? "Not started" : "Waiting", view_.waits, shares.waits);
    AddGroups(Standing::kSkipped, "Skipped", view_.skips, shares.waits);
    return std::move(lines_);
  }

 private:
  static size_t Less(size_t width, size_t taken) { return width > taken ? width - taken : 1; }

  std::optional<Duration> QuietFor(const NodeView& node) const {
    const Duration quiet = options_.now - node.unchanged_since.value_or(options_.now);
    return quiet >= kQuietTime ? std::optional(quiet) : std::nullopt;
  }

  Span Separator() const { return {look_.symbols ? " · " : ", ", Tone::kFaint}; }

  // Without colour, the characters alone tell a bar's parts apart.
  Span Cells(size_t count, Standing standing, Tone tone) const {
    constexpr EnumNames<Standing, 5> kAscii{{"#", "x", ">", "-", "~"}};
    std::string_view cell = kAscii.Of(standing);
    if (look_.symbols && (look_.colour || standing == Standing::kSucceeded)) cell = "━";
    if (look_.symbols && standing == Standing::kWaiting) cell = "─";
    Span span{.tone = tone};
    while (count-- > 0) span.text += cell;
    return span;
  }

  void AddText(std::string_view text, size_t indent, size_t lines_max, Tone tone) {
    for (const std::string& line : Wrap(text, Less(look_.width, indent), lines_max, look_))
      lines_.push_back({{std::string(indent, ' ') + line, tone}});
  }

  void AddHeader() {
    AddTitle();
    AddText(view_.work, 0, shares_.reason_lines, Tone::kFaint);
    if (!view_.nodes.empty()) AddTotals();
    const size_t lines_max = shares_.reason_lines + 1;
    const Tone tone = view_.phase == ViewPhase::kFailure ? Tone::kBad : Tone::kWarning;
    AddText(options_.warning, 0, lines_max, Tone::kBad);
    AddText(ReasonOf(view_, options_.now), 0, lines_max, tone);
    for (const std::string& note : view_.notes) AddText("note: " + note, 0, lines_max, Tone::kWarning);
  }

  void AddTitle() {
    Line line{
        {},
        {fmt::format("  {}", kViewPhases.Of(view_.phase)), kPhaseTones.at(static_cast<size_t>(view_.phase))}};
    const auto add = [&](std::string text) { line.insert(line.end(), {Separator(), {std::move(text)}}); };
    if (view_.run > 0) add(fmt::format("run {}", view_.run));
    if (view_.stage > 0) add(StageOf(view_));
    if (view_.start_time) add(FormatSpan(view_.completion_time.value_or(options_.now) - *view_.start_time));
    size_t taken = 0;
    for (const Span& span : line) taken += WidthOf(span.text, look_);
    const size_t room = std::max(Less(look_.width, taken), look_.width / 3);
    const std::string title = TitleOf(view_.job);
    line.front() = {Abridge(title.size() <= room ? title : view_.job.name, room, look_), Tone::kStrong};
    lines_.push_back(std::move(line));
  }

  void AddTotals() {
    const size_t total = view_.nodes.size();
    const std::string ended = fmt::format(
        "  {}/{} ended", total - view_.Count(Standing::kRunning) - view_.Count(Standing::kWaiting), total);
    // Each standing that occurs gets a cell, so that one failure among thousands shows.
    const size_t occurring = std::ranges::count_if(view_.counts, [](size_t count) { return count > 0; });
    const size_t shared = Less(width_, ended.size() + occurring);
    Line bar;
    Line counts;
    size_t nodes_before = 0;
    for (const Standing standing : {Standing::kSucceeded, Standing::kFailed, Standing::kSkipped,
                                    Standing::kRunning, Standing::kWaiting}) {
      const size_t count = view_.Count(standing);
      if (count == 0) continue;
      const size_t cells = 1 + (nodes_before + count) * shared / total - nodes_before * shared / total;
      bar.push_back(Cells(cells, standing, ToneOf(standing)));
      if (!counts.empty()) counts.push_back(Separator());
      counts.push_back(
          {CountOf(view_, standing), standing == Standing::kWaiting ? Tone::kPlain : ToneOf(standing)});
      nodes_before += count;
    }
    bar.push_back({ended});
    if (view_.bytes > 0) counts.insert(counts.end(), {Separator(), {FormatBytes(view_.bytes) + " pulled"}});
    lines_.insert(lines_.end(), {std::move(bar), std::move(counts)});
  }

  void AddHeading(std::string_view title, Standing standing) {
    lines_.resize(lines_.size() + shares_.gap_lines);
    lines_.push_back(
        {{std::string(title), Tone::kStrong}, {fmt::format(" ({})", view_.Count(standing)), Tone::kFaint}});
  }

  void AddRunning() {
    if (running_.empty()) return;
    AddHeading("Running", Standing::kRunning);
    size_t shown = 0;
    size_t name_width = 0;
    size_t action_width = 0;
    for (; shown < std::min(shares_.running, running_.size()); ++shown) {
      const NodeView& node = view_.nodes[running_[shown]];
      if (!node.action) break;
      name_width = std::max(name_width, WidthOf(node.status.name, look_));
      action_width =
          std::max({action_width, NameOf(*node.action).size(), NameOf(protocol::Action::kCheck).size()});
    }
    name_width = std::min({name_width, kNameWidthMax, width_ / 3});
    for (size_t i = 0; i < shown; ++i) AddNode(view_.nodes[running_[i]], name_width, action_width);
    if (shown == running_.size() || shares_.running == 0) return;
    const std::string rest = shown == 0 ? NamesOf(view_, running_, Less(width_, 2))
                                        : fmt::format("and {} more", running_.size() - shown);
    lines_.push_back({{"  " + rest, Tone::kFaint}});
  }

  void AddNode(const NodeView& node, size_t name_width, size_t action_width) {
    const std::string label = fmt::format("  {}  {:{}}  ", Fit(node.status.name, name_width, look_),
                                          NameOf(*node.action), action_width);
    const size_t cells =
        std::clamp(Less(width_, WidthOf(label, look_) + kFiguresWidth), kNodeBarWidthMin, kNodeBarWidthMax);
    const size_t filled = cells * node.percent / 100;
    const std::optional<Duration> quiet = QuietFor(node);
    Tone tone = quiet ? Tone::kWarning : Tone::kBusy;
    if (node.action == protocol::Action::kRollBack) tone = Tone::kBad;
    Line line{{label},
              Cells(filled, Standing::kSucceeded, tone),
              Cells(cells - filled, Standing::kWaiting, Tone::kFaint),
              {fmt::format("  {:2}%", node.percent)}};
    if (quiet) {
      line.push_back({"  quiet for " + FormatSpan(*quiet), Tone::kWarning});
    } else if (node.total_bytes > 0) {
      line.push_back({"  " + FormatBytes(node.bytes, node.total_bytes), Tone::kFaint});
    }
    lines_.push_back(std::move(line));
  }

  void AddGroups(Standing standing, std::string_view title, const std::vector<ReasonGroup>& groups,
                 size_t share) {
    if (groups.empty()) return;
    AddHeading(title, standing);
    const size_t shown = std::min(share, groups.size());
    size_t nodes_left = view_.Count(standing);
    for (size_t i = 0; i < shown; ++i) {
      AddGroup(groups[i], standing == Standing::kFailed ? Tone::kBad : Tone::kWarning);
      nodes_left -= groups[i].nodes.size();
    }
    if (shown == groups.size() || shown == 0) return;
    lines_.push_back({{fmt::format("  and {}, for {}", Counted(nodes_left, "more node"),
                                   Counted(groups.size() - shown, "other reason")),
                       Tone::kFaint}});
  }

  void AddGroup(const ReasonGroup& group, Tone tone) {
    const std::string label = fmt::format("  {} {}  ", group.nodes.size(), NameOf(group.reason_code));
    const size_t room = Less(width_, label.size());
    // These two codes say all that their stock reason does.
    const bool routine = (group.reason_code == api::ReasonCode::kQueued ||
                          group.reason_code == api::ReasonCode::kLaterStage) &&
                         group.reason == Explain(group.reason_code);
    lines_.push_back({{label, routine ? Tone::kFaint : tone},
                      {Abridge(NamesOf(view_, group.nodes, room), Less(look_.width, label.size()), look_)}});
    if (!routine) AddText(ReasonOf(view_, group), 4, shares_.reason_lines, Tone::kPlain);
  }

  const JobView& view_;
  const FrameOptions& options_;
  const Look& look_;
  const size_t width_;
  std::vector<size_t> running_;
  Shares shares_;
  Lines lines_;
};

}  // namespace

std::string DrawFrame(const JobView& view, const FrameOptions& options) {
  Frame frame(view, options);
  Shares shares;
  Shares most{view.failures.size(), std::max(view.waits.size(), view.skips.size()), view.running.size(),
              kReasonLinesMax, 1};
  // The parts take turns to grow, so that none crowds out another.
  for (bool grew = true; std::exchange(grew, false);) {
    for (const auto part :
         {&Shares::failures, &Shares::waits, &Shares::running, &Shares::reason_lines, &Shares::gap_lines}) {
      if (shares.*part >= most.*part) continue;
      ++(shares.*part);
      const bool fits = frame.Lay(shares).size() <= options.height;
      if (!fits) most.*part = --(shares.*part);
      grew = grew || fits;
    }
  }
  Lines lines = frame.Lay(shares);
  lines.resize(std::min(lines.size(), options.height));
  return Paint(lines, options.look);
}

}  // namespace edgejobs::cli
