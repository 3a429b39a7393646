#include "broker-bridge/cli/views/job_view.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <numeric>
#include <set>
#include <vector>

#include "broker-bridge/api/job.h"
#include "broker-bridge/api/kubeedge_status.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

using api::JobPhase;
using api::JobSnapshot;
using api::JobStatus;
using api::NodeStatus;
using api::ReasonCode;
using protocol::Action;
using protocol::Kind;

constexpr size_t kIdCharactersMin = 12;
constexpr int64_t kWhole = 100;

bool IsAlphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

// The start of `text` that is made of `characters`, without the punctuation that ends it.
std::string_view Leading(std::string_view text, std::string_view characters) {
  const std::string_view run = text.substr(0, text.find_first_not_of(characters));
  return run.substr(0, run.find_last_not_of(".:") + 1);
}

// The length of the time, address, ID, measurement or node name that `text` starts with, or zero. A whole
// number does not count, because 401 and 503 are different reasons.
size_t NodeSpecificLength(std::string_view text, std::string_view node) {
  if (const auto time = Leading(text, "0123456789-+:.TZ"); time.size() > kIdCharactersMin && ParseTime(time))
    return time.size();
  const std::string_view hex = Leading(text, "0123456789abcdefABCDEF.:");
  if (std::ranges::count(hex, ':') >= 2 || hex.size() >= kIdCharactersMin) return hex.size();
  if (const auto figure = Leading(text, "0123456789.:"); figure.find_first_of(".:") != std::string_view::npos)
    return figure.size();
  const bool names_node = text.starts_with(node) && (text == node || !IsAlphanumeric(text[node.size()]));
  return names_node ? node.size() : 0;
}

std::string GroupingKeyOf(std::string_view reason, std::string_view node) {
  std::string key;
  for (char before = ' '; !reason.empty();) {
    // What follows a colon or a dot continues a word, as the tag in "app:1.2" does.
    const bool starts_word = !IsAlphanumeric(before) && before != ':' && before != '.';
    const size_t specific = starts_word ? NodeSpecificLength(reason, node) : 0;
    const size_t length = std::max<size_t>(specific, 1);
    key += specific > 0 ? '*' : reason.front();
    before = reason[length - 1];
    reason.remove_prefix(length);
  }
  return key;
}

bool IsUninformative(const ReasonGroup& group, const NodeView& first) {
  if (group.reason_code == ReasonCode::kActionFailed || group.reason_code == ReasonCode::kRefused)
    return !first.detailed;
  return group.reason_code == ReasonCode::kQueued || group.reason_code == ReasonCode::kLaterStage;
}

// Groups the nodes in one state by reason code and reason, ignoring the parts of a reason that are specific
// to a node. Larger groups come first. Nodes that are only queued, and failures without detail, come last.
std::vector<ReasonGroup> GroupByReason(const std::vector<NodeView>& nodes, NodeState state) {
  std::vector<ReasonGroup> groups;
  std::map<std::pair<ReasonCode, std::string>, size_t> indexes;
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (nodes[index].state != state) continue;
    const api::NodeStatus& node = nodes[index].status;
    // The bridge words these reasons itself, alike for every node.
    const bool is_standard = !nodes[index].has_own_reason || node.reason_code == ReasonCode::kTimedOut ||
                             node.reason_code == ReasonCode::kUnhealthy;
    const auto [entry, added] = indexes.try_emplace(
        {node.reason_code, is_standard ? node.reason : GroupingKeyOf(node.reason, node.name)}, groups.size());
    if (added) groups.push_back({node.reason_code, node.reason});
    ReasonGroup& group = groups[entry->second];
    group.varies = group.varies || node.reason != group.reason;
    group.nodes.push_back(index);
  }
  std::ranges::stable_sort(groups, {}, [&](const ReasonGroup& group) {
    return std::pair(IsUninformative(group, nodes[group.nodes.front()]), -std::ssize(group.nodes));
  });
  return groups;
}

size_t CountDigits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

std::string DescribeWork(Kind kind, const protocol::TaskSpec& task) {
  const std::string target = task.target.empty() ? "the default target" : task.target;
  if (kind == Kind::kNodeUpgrade)
    return task.version.empty() ? "" : fmt::format("upgrade {} to {}", target, task.version);
  std::vector<std::string> parts;
  // A config's values may be secrets.
  std::vector<std::string> set;
  std::ranges::remove_copy_if(task.config.Parts(), std::back_inserter(set), [&](const std::string& part) {
    return std::ranges::count(task.config.remove_fields, part) > 0;
  });
  if (!set.empty()) parts.push_back("set " + Join(set, ", "));
  if (!task.config.remove_fields.empty()) parts.push_back("remove " + Join(task.config.remove_fields, ", "));
  if (!parts.empty()) return fmt::format("{} in the config of {}", Join(parts, " and "), target);
  if (task.restart) return "restart " + target;
  if (!task.images.empty()) parts.push_back("pull " + Join(task.images, ", "));
  if (!task.remove_images.empty()) parts.push_back("remove " + Join(task.remove_images, ", "));
  if (const protocol::Prune& prune = task.prune; !prune.repositories.empty())
    parts.push_back(fmt::format("prune {}, keeping {}", Join(prune.repositories, ", "), prune.keep));
  return Join(parts, "; ");
}

// Only nodes with detail can have one.
void AddFallbackNote(JobView& view) {
  const auto fell_back = [](const NodeView& node) { return !TrafficOf(node.status.progress).note.empty(); };
  const auto first = std::ranges::find_if(view.nodes, fell_back);
  if (first == view.nodes.end()) return;
  const auto others = std::ranges::count_if(view.nodes, fell_back) - 1;
  view.notes.push_back(fmt::format("{}: {}{}", first->status.name, first->status.progress.traffic->note,
                                   others > 0 ? fmt::format(" ({} more fell back too)", others) : ""));
}

// A mistyped repository would otherwise look like any success.
void AddPruningNote(JobView& view) {
  if (!view.HasEnded() || !std::ranges::all_of(view.nodes, &NodeView::detailed)) return;
  size_t removed = 0;
  for (const NodeView& node : view.nodes) {
    removed += std::ranges::count_if(node.status.progress.images, [](const protocol::ImageRecord& image) {
      return image.removed && image.succeeded && !image.absent;
    });
  }
  view.notes.push_back(removed == 0 ? "no node had an old image to remove"
                                    : fmt::format("images removed, on all nodes together: {}", removed));
}

NodeState StateOf(const NodeStatus& node) {
  if (node.phase == api::NodePhase::kSkipped) return NodeState::kSkipped;
  if (node.HasEnded()) return node.CountsAsFailed() ? NodeState::kFailed : NodeState::kSucceeded;
  return node.phase == api::NodePhase::kInProgress ? NodeState::kRunning : NodeState::kWaiting;
}

// An image's size is known only once its pull has begun, so the bytes stand for only those images.
int64_t PullPercent(const NodeView& node, const protocol::TaskSpec& task) {
  const auto& images = node.status.progress.images;
  const int64_t sized =
      std::ranges::count_if(images, [](const auto& image) { return image.ended || image.total_bytes > 0; });
  const int64_t percent = node.total_bytes == 0 ? kWhole : kWhole * node.bytes / node.total_bytes;
  return percent * sized / std::max({std::ssize(task.images), sized, std::ptrdiff_t{1}});
}

int64_t FlowPercent(Kind kind, Action action) {
  const auto flow = InfoOf(kind).flow;
  const int64_t done = std::ranges::find(flow, action, &protocol::Transition::action) - flow.begin();
  return kWhole * done / (std::ssize(flow) - 1);  // The last row is the rollback.
}

NodeView ViewOfNode(Kind kind, const protocol::TaskSpec& task, NodeStatus status, bool detailed) {
  NodeView node{.state = StateOf(status),
                .detailed = detailed,
                .has_own_reason = !status.reason.empty(),
                .bytes = BytesOf(status.progress)};
  for (const protocol::ImageRecord& image : status.progress.images)
    node.total_bytes += image.succeeded ? image.bytes : std::max(image.bytes, image.total_bytes);
  node.status = std::move(status);
  if (node.state != NodeState::kRunning || !detailed) return node;
  const Action next = NextAction(kind, node.status.progress.actions).value_or(Action::kCheck);
  node.action = node.status.hold ? std::max(next, node.status.hold->before) : next;
  const int64_t percent =
      InfoOf(kind).lists_images ? PullPercent(node, task) : FlowPercent(kind, *node.action);
  node.percent = static_cast<int>(std::min(percent, kWhole - 1));
  return node;
}

void FillInReasons(std::vector<NodeView>& nodes) {
  // All that time out get the same sentence, which a grouped status keeps only for some.
  const auto timed_out = std::ranges::find_if(nodes, [](const NodeView& node) {
    return node.status.reason_code == ReasonCode::kTimedOut && !node.status.reason.empty();
  });
  for (NodeView& node : nodes) {
    NodeStatus& status = node.status;
    if (!status.reason.empty()) continue;
    const bool as_others = status.reason_code == ReasonCode::kTimedOut && timed_out != nodes.end();
    status.reason = as_others ? timed_out->status.reason : Explain(status.reason_code);
    if (!node.detailed &&
        (status.reason_code == ReasonCode::kActionFailed || status.reason_code == ReasonCode::kRefused))
      status.reason += "; a job this large keeps the details of only its first nodes";
  }
}

void AddNodes(JobStatus& status, JsonView stored, JobView& view) {
  std::set<std::string> listed;
  for (const JsonView entry : stored["nodeStatus"].Items()) listed.insert(entry["nodeName"].String());
  std::vector<size_t> order(status.nodes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, NaturalLess,
                           [&](size_t index) { return std::string_view(status.nodes[index].name); });
  view.nodes.reserve(order.size());
  for (const size_t index : order) {
    const bool detailed = !view.grouped || listed.contains(status.nodes[index].name);
    NodeView node = ViewOfNode(view.job.kind, status.work.task, std::move(status.nodes[index]), detailed);
    ++view.counts.at(static_cast<size_t>(node.state));
    if (node.state == NodeState::kRunning) view.running.push_back(view.nodes.size());
    view.nodes.push_back(std::move(node));
  }
  FillInReasons(view.nodes);
  std::stable_partition(view.running.begin(), view.running.end(),
                        [&](size_t index) { return view.nodes[index].detailed; });
  view.failures = GroupByReason(view.nodes, NodeState::kFailed);
  view.waits = GroupByReason(view.nodes, NodeState::kWaiting);
  view.skips = GroupByReason(view.nodes, NodeState::kSkipped);
}

void AddPhase(const JobStatus& status, JobView& view) {
  if (status.phase != JobPhase::kInProgress && !view.up_to_date) {
    view.reason = "waiting for a bridge to act on the latest edit; the nodes below are from before that edit";
    return;
  }
  view.phase = status.phase == JobPhase::kCompleted ? ViewPhase::kCompleted : ViewPhase::kFailure;
  if (status.phase == JobPhase::kInProgress) view.phase = ViewPhase::kInProgress;
  if (view.phase != ViewPhase::kCompleted) view.reason = status.reason;
  if (!view.HasEnded()) view.waiting_until = status.waiting_until;
  if (status.start_time != WallTime()) view.start_time = status.start_time;
  view.completion_time = status.completion_time;
}

std::vector<std::string> NotesOn(const JobSnapshot& snapshot, const JobView& view) {
  std::vector<std::string> notes;
  if (snapshot.deleting) notes.emplace_back("it is being deleted");
  if (const auto& plan = snapshot.spec.policy.plan)
    notes.push_back(fmt::format("it belongs to revision {} of nodeplan/{}", plan->number, plan->plan));
  if (snapshot.spec.policy.cancelled && view.phase == ViewPhase::kInProgress)
    notes.emplace_back("it is cancelled, and ends once its running nodes have");
  if (snapshot.begun_by_kubeedge)
    notes.emplace_back("KubeEdge began this job; a bridge runs it only after `kubectl edgejobs retry`");
  if (view.restored && view.phase == ViewPhase::kCompleted) notes.push_back(snapshot.status->reason);
  if (snapshot.status && view.up_to_date && !snapshot.status->unapplied_edit.empty())
    notes.push_back("the latest edit is not applied: " + snapshot.status->unapplied_edit);
  if (view.HasEnded() && !view.restored && !snapshot.spec.policy.cancelled &&
      snapshot.spec.policy.continuous && snapshot.spec.run_spec && snapshot.status &&
      snapshot.status->stop_reason.empty()) {
    notes.emplace_back("it is continuous, and runs again for nodes that join or come back online");
  }
  return notes;
}

}  // namespace

// At the first difference, a shorter number comes before a longer one.
bool NaturalLess(std::string_view left, std::string_view right) {
  size_t same = std::ranges::mismatch(left, right).in1 - left.begin();
  while (same > 0 && CountDigits(left.substr(same - 1, 1)) == 1) --same;
  left.remove_prefix(same);
  right.remove_prefix(same);
  const size_t left_digits = CountDigits(left);
  const size_t right_digits = CountDigits(right);
  if (left_digits == right_digits || left_digits == 0 || right_digits == 0) return left < right;
  return left_digits < right_digits;
}

JobView ViewOf(Kind kind, JsonView job, api::NodeSetContents sets) {
  JobSnapshot snapshot = api::ReadJob(kind, job);
  const bool packed = snapshot.packed.has_value();
  api::Unpack(snapshot, std::move(sets));
  const JsonView stored = job["status"];
  JobView view{
      .job = snapshot.ref, .created = snapshot.created, .grouped = packed || stored["nodeGroups"].Exists()};
  if (snapshot.begun_by_kubeedge) snapshot.status = api::ReadKubeEdgeStatus(stored);
  if (!snapshot.status) snapshot.status.emplace();
  JobStatus& status = *snapshot.status;
  view.run = status.run;
  view.restored = status.restored;
  view.cancelled = status.cancelled;
  if (snapshot.spec.policy.plan) view.plan = snapshot.spec.policy.plan->plan;
  view.up_to_date = snapshot.begun_by_kubeedge || status.observed_generation >= snapshot.generation;
  if (snapshot.spec.run_spec && status.run == 0) status.work = snapshot.spec.run_spec->work;
  view.work = DescribeWork(kind, status.work.task);
  view.stage = status.stage.number;
  if (view.stage > 0) view.stages = std::max(view.stage, snapshot.spec.policy.stages.size() + 1);
  view.bytes = std::max<int64_t>(0, stored["summary"]["bytes"].Integer());
  view.traffic = protocol::ReadTraffic(stored["summary"]["transfer"]);
  if (snapshot.begun_by_kubeedge || stored["run"].Exists()) {
    AddPhase(status, view);
  } else {
    view.reason = "waiting for a bridge to pick the job up";
  }
  AddNodes(status, stored, view);
  view.notes = NotesOn(snapshot, view);
  AddFallbackNote(view);
  // A mistyped key would otherwise look like any success.
  if (!status.new_keys.empty())
    view.notes.push_back("keys that were new in the config: " + Join(status.new_keys, ", "));
  if (!status.work.task.prune.repositories.empty()) AddPruningNote(view);
  if (packed && !snapshot.damage.empty()) {
    view.damage = "not every node is shown or counted, because the status is damaged: " + snapshot.damage;
    view.notes.push_back(view.damage);
  }
  return view;
}

const NodeView* FindNode(const JobView& view, std::string_view name) {
  const auto found = std::ranges::lower_bound(
      view.nodes, name, NaturalLess, [](const NodeView& node) { return std::string_view(node.status.name); });
  return found != view.nodes.end() && found->status.name == name ? &*found : nullptr;
}

void TrackUnchangedNodes(const JobView& earlier, WallTime now, JobView& view) {
  for (const size_t index : view.running) {
    NodeView& node = view.nodes[index];
    if (!node.detailed) continue;
    const NodeView* before = earlier.run == view.run ? FindNode(earlier, node.status.name) : nullptr;
    const bool same = before != nullptr && before->unchanged_since && before->status == node.status;
    node.unchanged_since = same ? before->unchanged_since : now;
  }
}

}  // namespace edgejobs::cli
