// How long a bridge must have waited before it gives up on a node.

#include "tests/simulation/checks/checks.h"
#include "tests/simulation/parts/process.h"

namespace edgejobs::simulation {
namespace {

constexpr Duration kDocumentedTimeout = 300s;
constexpr Duration kDocumentedPlanOfflineWait = 10s;
// A wide task on the thinnest line that the timers allow for.
constexpr Duration kWideTaskTime = 2s;
// A bridge that has just connected has heard from nobody, so it cannot yet call anybody offline.
constexpr Duration kTimeToAnswerAPing = 1s;

}  // namespace

void Checks::OnReach(const std::string& bridge, bool reaches) {
  std::vector<Span>& spans = reach_[bridge];
  const bool reached = !spans.empty() && spans.back().to == kNever;
  if (reaches && !reached) spans.push_back({timeline_.Time()});
  if (reached && !reaches) spans.back().to = timeline_.Time();
}

void Checks::OnClockRead(const std::string& bridge, WallTime time) {
  readings_[bridge].push_back({timeline_.Time(), time});
  if (time != kTrueWallAtStart + timeline_.Time().time_since_epoch()) clocks_are_true_ = false;
}

bool Checks::AnyReading(const std::string& bridge, Instant from,
                        const std::function<bool(WallTime)>& holds) const {
  return std::ranges::any_of(readings_.at(bridge), [&](const Now& reading) {
    return reading.instant >= from && holds(reading.wall);
  });
}

// Only what no bridge has heard before is sure to be news to this one.
void Checks::OnResultHeard(const std::string& bridge, const std::string& node,
                           const protocol::TaskResult& result) {
  Part& part = PartOf(node, result.run);
  if (result.hold) part.nonces[result.hold->nonce].first_heard_by.try_emplace(bridge, timeline_.Time());
  if (result.progress.actions.size() > part.actions_heard) {
    part.actions_heard = result.progress.actions.size();
    part.progress_heard_by.emplace(bridge, timeline_.Time());
  }
  if (result.bytes_pulled > bytes_heard_[node]) {
    bytes_heard_[node] = result.bytes_pulled;
    download_heard_[{bridge, node}].push_back(timeline_.Time());
  }
}

void Checks::OnAcknowledged(const std::string& bridge, const protocol::Message& order) {
  const auto* task = std::get_if<protocol::Task>(&order.body);
  const auto* go_ahead = std::get_if<protocol::GoAhead>(&order.body);
  // In a cancelled job, it stands in for either.
  const auto* cancel = std::get_if<protocol::Cancel>(&order.body);
  if (task == nullptr && go_ahead == nullptr && (cancel == nullptr || !JobOf(cancel->run).status.cancelled))
    return;
  PartOf(order.node, task != nullptr       ? task->run
                     : go_ahead != nullptr ? go_ahead->run
                                           : cancel->run)
      .first_tasked_by.try_emplace(bridge, timeline_.Time());
}

void Checks::OnBacklog(const std::string& bridge, bool has_backlog) {
  if (has_backlog) behind_since_.try_emplace(bridge, timeline_.Time());
  if (!has_backlog) behind_since_.erase(bridge);
}

bool Checks::MayHaveTimedOut(const Write& write, const std::string& node) {
  const Part& part = PartOf(node, write.run);
  const auto tasked = part.first_tasked_by.find(write.bridge);
  if (tasked == part.first_tasked_by.end()) return false;
  std::vector<Instant> restarts;
  for (const auto& [bridge, time] : part.progress_heard_by) {
    if (bridge == write.bridge) restarts.push_back(time);
  }
  if (std::ranges::none_of(write.job.manifests,
                           [](const Manifest& manifest) { return manifest.timeout.has_value(); })) {
    std::ranges::copy(download_heard_[{write.bridge, node}], std::back_inserter(restarts));
  }
  const Duration waited = LongestWait(write.bridge, tasked->second, std::move(restarts));
  return std::ranges::any_of(write.job.RecentManifests(), [&](const Manifest& manifest) {
    return waited >= manifest.timeout.value_or(kDocumentedTimeout) + (manifest.is_wide ? kWideTaskTime : 0s);
  });
}

bool Checks::MayHaveStayedOffline(const Write& write) const {
  const Duration waited = LongestWait(write.bridge, write.job.applied_at.front(), {});
  if (waited < kTimeToAnswerAPing) return false;
  if (write.job.IsOfPlan() && waited >= kDocumentedPlanOfflineWait) return true;
  return std::ranges::any_of(write.job.RecentManifests(), [&](const Manifest& manifest) {
    return waited >= manifest.offline_wait.value_or(manifest.timeout.value_or(kDocumentedTimeout));
  });
}

Duration Checks::LongestWait(const std::string& bridge, Instant from, std::vector<Instant> restarts) const {
  std::ranges::sort(restarts);
  const auto behind = behind_since_.find(bridge);
  const Instant heard_until = behind != behind_since_.end() ? behind->second : timeline_.Time();
  Duration longest = Duration::min();
  for (const Span& span : reach_.at(bridge)) {
    Instant began = std::max(span.from, from);
    const Instant end = std::min(span.to, heard_until);
    for (const Instant restart : restarts) {
      if (restart > began && restart <= end)
        longest = std::max(longest, restart - std::exchange(began, restart));
    }
    longest = std::max(longest, end - began);
  }
  return longest;
}

}  // namespace edgejobs::simulation
