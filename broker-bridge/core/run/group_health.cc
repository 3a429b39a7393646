#include "broker-bridge/core/run/group_health.h"

#include <algorithm>

namespace edgejobs::core {
namespace {

constexpr Duration kHealthLifetime = 30s;
constexpr Backoff kGroupAskBackoff{2s, 15s};
constexpr Duration kFirstAnswersWait = 5s;
// A large group is asked a few nodes at a time.
constexpr size_t kSpareQuestions = 4;

}  // namespace

// A group has all enrolled nodes with its label, whether or not they are in the job.
const std::vector<std::string>& GroupHealth::MembersOf(const std::string& group) {
  const NodeCache& cache = run_.nodes.cache;
  if (std::exchange(members_as_of_, cache.LabelChanges()) != cache.LabelChanges()) {
    members_.clear();
    for (const auto& [name, node] : cache.Enrolled())
      members_[cache.GroupOf(name, run_.policy.per_group.label_key)].push_back(name);
  }
  return members_[group];
}

bool GroupHealth::IsFresh(Instant asked_at) const {
  return run_.context.now.instant < asked_at + kHealthLifetime;
}

void GroupHealth::DropOutdated(size_t node, Inquiry& inquiry) {
  const Instant now = run_.context.now.instant;
  const std::string& label_key = run_.policy.per_group.label_key;
  const std::string group = run_.GroupOf(node);
  bool is_busy = false;
  for (const auto& [job, names] : run_.nodes.busy.InGroup(label_key, group)) {
    if (!InfoOf(job.kind).changes_target) continue;
    is_busy = true;
    for (const std::string& name : names) inquiry.changed_at[name] = now;
  }
  const bool was_busy = std::exchange(inquiry.group_was_busy, is_busy);
  if (is_busy || was_busy) inquiry.blocked_since = now;
  if (was_busy && !is_busy) inquiry.ask_at = now;

  std::erase_if(inquiry.healthy, [&](const auto& answer) {
    const auto& [name, asked_at] = answer;
    const auto changed = inquiry.changed_at.find(name);
    return !IsFresh(asked_at) || (changed != inquiry.changed_at.end() && changed->second >= asked_at) ||
           !run_.nodes.presence_tracker.IsOnline(name) || run_.nodes.cache.GroupOf(name, label_key) != group;
  });
  if (inquiry.own_failure && !IsFresh(*inquiry.own_failure)) inquiry.own_failure.reset();
}

bool GroupHealth::Passes(const Inquiry& inquiry) const {
  return inquiry.own_failure || inquiry.healthy.size() >= run_.policy.per_group.min_healthy;
}

bool GroupHealth::Admits(size_t node) {
  if (run_.policy.per_group.min_healthy == 0) return true;
  Inquiry& inquiry = inquiries_[node];
  DropOutdated(node, inquiry);
  if (Passes(inquiry)) return true;
  inquiry.blocks = true;
  inquiry.asks = 0;
  inquiry.began = inquiry.blocked_since = run_.context.now.instant;
  if (const auto before = blocked_before_.extract(node)) inquiry.blocked_since -= before.mapped();
  Ask(node, inquiry);
  return false;
}

void GroupHealth::Ask(size_t node, Inquiry& inquiry) {
  Context& context = run_.context;
  const std::string& own = run_.tracker.Node(node).name;
  const std::vector<std::string>& members = MembersOf(run_.GroupOf(node));
  const size_t wanted = run_.policy.per_group.min_healthy + kSpareQuestions;
  inquiry.unanswered = {own};
  const size_t first = members.empty() ? 0 : context.random.Below(members.size());
  for (size_t step = 0; step < members.size() && inquiry.unanswered.size() <= wanted; ++step) {
    const std::string& member = members[(first + step) % members.size()];
    if (run_.nodes.presence_tracker.IsOnline(member)) inquiry.unanswered.insert(member);
  }

  const protocol::HealthCheck check{context.random.Id(), run_.tracker.Status().work.task.target};
  questions_[check.nonce] = {node, context.now.instant};
  for (const std::string& member : inquiry.unanswered) context.SendTo(member, check);
  inquiry.ask_at = context.now.instant + kGroupAskBackoff.Wait(inquiry.asks++, context.random);
}

bool GroupHealth::OnReport(const std::string& from, const protocol::HealthReport& report) {
  const auto question = questions_.find(report.nonce);
  if (question == questions_.end()) return false;
  const auto [node, asked_at] = question->second;
  const auto found = inquiries_.find(node);
  if (found == inquiries_.end()) return false;
  Inquiry& inquiry = found->second;
  inquiry.unanswered.erase(from);
  if (from == run_.tracker.Node(node).name) {
    if (asked_at < inquiry.own_answer_to) return false;
    inquiry.own_answer_to = asked_at;
    inquiry.own_failure = report.healthy ? std::nullopt : std::optional(asked_at);
  } else if (report.healthy) {
    inquiry.healthy[from] = std::max(inquiry.healthy[from], asked_at);
  } else {
    // An earlier answer may still be replayed.
    inquiry.changed_at[from] = std::max(inquiry.changed_at[from], asked_at);
  }
  return true;
}

GroupHealth::News GroupHealth::Advance() {
  const Context& context = run_.context;
  std::erase_if(questions_, [&](const auto& question) { return !IsFresh(question.second.time); });
  News news;
  for (auto& [node, inquiry] : inquiries_) {
    DropOutdated(node, inquiry);
    if (!inquiry.blocks) continue;
    if (Passes(inquiry)) {
      inquiry.blocks = false;
      news.cleared.push_back(node);
    } else if (context.heard_until >= inquiry.blocked_since + run_.policy.OfflineWait()) {
      news.expired.push_back(node);
    } else if (context.now.instant >= inquiry.ask_at && context.outbox.HasSpace()) {
      Ask(node, inquiry);
    }
  }
  return news;
}

size_t GroupHealth::CountAsking() const {
  return std::ranges::count_if(inquiries_, [&](const auto& entry) {
    const Inquiry& inquiry = entry.second;
    return inquiry.blocks && !inquiry.unanswered.empty() &&
           run_.context.now.instant < inquiry.began + kFirstAnswersWait;
  });
}

std::string GroupHealth::Describe(size_t node) const {
  const size_t healthy = inquiries_.at(node).healthy.size();
  return fmt::format("{} other {} of its group {}={} {} healthy, and minHealthy is {}", healthy,
                     healthy == 1 ? "node" : "nodes", run_.policy.per_group.label_key, run_.GroupOf(node),
                     healthy == 1 ? "is" : "are", run_.policy.per_group.min_healthy);
}

void GroupHealth::Forget(size_t node) {
  inquiries_.erase(node);
  blocked_before_.erase(node);
}

void GroupHealth::Suspend(size_t node) {
  const auto inquiry = inquiries_.extract(node);
  if (inquiry && inquiry.mapped().blocks)
    blocked_before_[node] = run_.context.now.instant - inquiry.mapped().blocked_since;
}

void GroupHealth::ForgetAll() {
  inquiries_.clear();
  blocked_before_.clear();
  questions_.clear();
  members_as_of_.reset();
}

Instant GroupHealth::NextWake() const {
  const Context& context = run_.context;
  Instant wake = kNever;
  for (const auto& [node, inquiry] : inquiries_) {
    if (!inquiry.blocks) continue;
    wake = std::min({wake, inquiry.blocked_since + run_.policy.OfflineWait(),
                     context.outbox.HasSpace() ? inquiry.ask_at : kNever});
    if (const Instant end = inquiry.began + kFirstAnswersWait; end > context.now.instant)
      wake = std::min(wake, end);
  }
  return wake;
}

}  // namespace edgejobs::core
