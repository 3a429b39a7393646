#include "broker-bridge/core/jobs/newer_jobs.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "common/crypto/keys.h"

namespace edgejobs::core {
namespace {

// The names themselves would not fit in the status of a large job a second time.
std::string NameHash(const std::string& node) { return Sha256Hex(node).substr(0, api::kNameHashBytes); }

// Setting `servers` also sets `servers[1]` and `servers.port`.
bool FieldCovers(std::string_view outer, std::string_view inner) {
  if (!inner.starts_with(outer)) return false;
  return inner.size() == outer.size() || inner[outer.size()] == '.' || inner[outer.size()] == '[';
}

Fields Overlapping(Fields own, const Fields& others) {
  std::erase_if(own, [&](const std::string& field) {
    return std::ranges::none_of(others, [&](const std::string& other) {
      return FieldCovers(field, other) || FieldCovers(other, field);
    });
  });
  return own;
}

void AddLoss(Superseded& superseded, const std::string& hash, Fields fields) {
  for (auto& [lost, nodes] : superseded) {
    if (nodes.erase(hash) > 0) fields.insert(lost.begin(), lost.end());
  }
  superseded[fields].insert(hash);
}

}  // namespace

Fields FieldsSetBy(const protocol::TaskSpec& task) {
  if (!task.version.empty()) return {"version"};
  return task.config.Parts();
}

Fields FieldsLost(const Superseded& superseded, const std::string& node, const protocol::TaskSpec& task) {
  if (superseded.empty()) return {};
  const std::string hash = NameHash(node);
  Fields lost;
  for (const auto& [fields, nodes] : superseded) {
    if (nodes.contains(hash))
      std::ranges::set_intersection(fields, FieldsSetBy(task), std::inserter(lost, lost.end()));
  }
  return lost;
}

int64_t NewerJobs::NextOrder(WallTime created) {
  return highest_order_ = std::max<int64_t>(highest_order_ + 1, created.time_since_epoch().count());
}

void NewerJobs::Note(const protocol::JobRef& job, const protocol::TaskSpec& task,
                     const StatusTracker& tracker) {
  const JobStatus& status = tracker.Status();
  highest_order_ = std::max(highest_order_, std::min(status.order, INT64_MAX / 2));
  if (tracker.Count(NodePhase::kSuccessful) == 0) return;
  Success& success = jobs_[job];
  if (success.change > 0 && success.run == status.run && success.order == status.order) return;
  success = {status.order, status.run, task.target, FieldsSetBy(task), "", ++changes_};
  for (const NodeStatus& node : status.nodes) success.node_hashes += NameHash(node.name);
}

void NewerJobs::Purge() {
  for (const protocol::JobRef& job : std::exchange(deleted_, {})) jobs_.erase(job);
}

Superseded NewerJobs::Extend(protocol::Kind kind, const protocol::TaskSpec& task, const JobStatus& status,
                             uint64_t seen) const {
  Superseded superseded = status.superseded;
  for (const auto& [job, newer] : jobs_) {
    if (newer.change <= seen || newer.order <= status.order || job.kind != kind ||
        newer.target != task.target)
      continue;
    const Fields fields = Overlapping(FieldsSetBy(task), newer.fields);
    for (size_t at = 0; !fields.empty() && at < newer.node_hashes.size(); at += api::kNameHashBytes)
      AddLoss(superseded, newer.node_hashes.substr(at, api::kNameHashBytes), fields);
  }
  std::erase_if(superseded, [](const auto& entry) { return entry.second.empty(); });
  return superseded;
}

}  // namespace edgejobs::core
