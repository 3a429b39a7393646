#include "broker-bridge/core/jobs/status_sync.h"

#include <algorithm>

#include "broker-bridge/api/job.h"
#include "broker-bridge/api/limits.h"
#include "common/base/invariant.h"

namespace edgejobs::core {
namespace {

constexpr Duration kWriteGapMin = 1s;
// The API server's work for a write grows with the job, so a large job shows its progress less often. Its
// nodes' closes wait for that, and must still come before the nodes repeat their results.
constexpr int64_t kNodesPerGapMillisecond = 3;
constexpr Duration kLargeJobWriteGap = 3s;
constexpr int kWriteGapInDurations = 4;
constexpr size_t kBytesPerNodeGuess = 32;
// A watch that never showed a job will not show its deletion either, so the job is read if the watch has not
// shown a write by then.
constexpr Duration kWatchWait = 1min;

}  // namespace

StatusSync::StatusSync(Context& context, const JobSnapshot& snapshot)
    : context_(context),
      job_(snapshot.ref),
      writer_(context.random.Id()),
      resource_version_(snapshot.resource_version),
      stored_id_(WriteIdOf(snapshot)),
      seen_id_(stored_id_),
      bytes_without_status_(snapshot.bytes_without_status),
      next_write_at_(context.now.instant + kWriteGapMin),
      needs_annotation_(NeedsAnnotation(snapshot)) {}

Instant StatusSync::WriteDueAt(const StatusTracker& tracker) const {
  if (state_ != State::kIdle || (tracker.IsStored() && !needs_annotation_)) return kNever;
  return tracker.IsUrgent() ? Instant() : next_write_at_;
}

size_t StatusSync::Write(const StatusTracker& tracker) {
  Invariant(state_ == State::kIdle, "a job has one request in flight");
  state_ = State::kWriting;
  if (needs_annotation_) {
    context_.Emit(AnnotateJob{context_.RequestFor(job_), resource_version_});
    return ObjectBytes(tracker);
  }
  if (const auto bytes = CreateMissingSet(tracker.Status())) return *bytes;

  const Duration gap(static_cast<int64_t>(tracker.Size()) / kNodesPerGapMillisecond);
  pending_ = {NextWriteId(), tracker.Latest(), context_.now.instant,
              std::clamp(gap, kWriteGapMin, kLargeJobWriteGap)};
  ++writes_;
  const Settings& settings = context_.settings;
  std::string body = api::StatusUpdate(
      job_, resource_version_, tracker.Status(),
      {settings.statuses.listed_nodes_max, std::min(StatusBytesMax(), settings.statuses.detailed_bytes_max),
       job_.kind, settings.v1alpha1});
  status_bytes_ = body.size();
  context_.Emit(WriteStatus{context_.RequestFor(job_), std::move(body)});
  return ObjectBytes(tracker);
}

// Its size, if there is one.
std::optional<size_t> StatusSync::CreateMissingSet(const JobStatus& status) {
  std::span<const NodeStatus> nodes = status.nodes;
  for (const api::NodeSetRef& set : status.node_sets) {
    const std::span<const NodeStatus> members = nodes.first(set.nodes);
    nodes = nodes.subspan(set.nodes);
    if (!missing_sets_.contains(set.name)) continue;
    pending_set_ = set.name;
    context_.Emit(
        CreateNodeSet{context_.RequestFor(job_),
                      api::WriteNodeSet({.name = set.name, .job = job_, .follows = stored_id_}, members)});
    size_t bytes = 0;
    for (const NodeStatus& node : members) bytes += api::StoredNameBytes(node);
    return bytes;
  }
  return std::nullopt;
}

void StatusSync::OnNodeSetsPlanned(const std::vector<api::NodeSetRef>& sets,
                                   const std::vector<api::NodeSetRef>& earlier) {
  const std::set<std::string> were_missing = std::exchange(missing_sets_, {});
  for (const api::NodeSetRef& set : sets) {
    if (were_missing.contains(set.name) || std::ranges::count(earlier, set) == 0)
      missing_sets_.insert(set.name);
  }
}

std::optional<StatusTracker::Revision> StatusSync::OnWritten(const Result<Written>& written) {
  if (state_ != State::kWriting) return std::nullopt;
  if (!written) {
    failing_ = written.error().kind != ErrorKind::kConflict;
    ReadAfterBackoff();
    return std::nullopt;
  }
  const Instant now = context_.now.instant;
  BecomeIdle();
  failures_ = 0;
  failing_ = false;
  if (!pending_set_.empty()) {
    missing_sets_.erase(std::exchange(pending_set_, {}));
    ExamineSeen();
    return std::nullopt;
  }
  resource_version_ = written->resource_version;
  if (!pending_) {
    needs_annotation_ = false;
    ExamineSeen();
    return std::nullopt;
  }
  const PendingWrite pending = *std::exchange(pending_, std::nullopt);
  stored_id_ = pending.id;
  next_write_at_ = now + std::max(pending.gap_after, kWriteGapInDurations * (now - pending.began));
  ExamineSeen();
  return pending.revision;
}

void StatusSync::BecomeIdle() {
  state_ = State::kIdle;
  retry_at_ = context_.now.instant + kWatchWait;
}

Instant StatusSync::NextWake() const {
  return state_ == State::kMustRead || (IsIdle() && !IsSeenByWatch()) ? retry_at_ : kNever;
}

void StatusSync::ReadAfterBackoff() {
  state_ = State::kMustRead;
  // A conflict is retried at once. A backoff would only let a job that is edited often conflict again.
  retry_at_ = context_.now.instant + (failing_ ? kApiBackoff.Wait(failures_++, context_.random) : 0ms);
}

void StatusSync::Advance() {
  if (context_.now.instant < NextWake()) return;
  // The watch may have shown this status before the job was loaded, so the read ends the wait for it.
  if (state_ == State::kIdle) seen_id_ = stored_id_;
  state_ = State::kReading;
  context_.Emit(ReadJob{context_.RequestFor(job_), ReadJob::Purpose::kSync});
}

bool StatusSync::IsForeign(const JobSnapshot& snapshot) const {
  const std::string id = WriteIdOf(snapshot);
  return state_ == State::kReading && id != stored_id_ && !(pending_ && id == pending_->id);
}

StatusSync::ReadOutcome StatusSync::OnRead(const JobSnapshot& snapshot) {
  if (state_ != State::kReading) return {};
  ReadOutcome outcome{.foreign = IsForeign(snapshot)};
  const bool was_writing = !std::exchange(pending_set_, {}).empty() || pending_;
  const std::optional<PendingWrite> pending = std::exchange(pending_, std::nullopt);
  const std::string id = WriteIdOf(snapshot);
  if (pending && id == pending->id) outcome.stored = pending->revision;
  needs_annotation_ = NeedsAnnotation(snapshot);
  // If the write is still to be made, only its success shows that the failures are over.
  if (!needs_annotation_ && (!was_writing || id != stored_id_)) failing_ = false;
  BecomeIdle();
  stored_id_ = id;
  resource_version_ = snapshot.resource_version;
  bytes_without_status_ = snapshot.bytes_without_status;
  ExamineSeen();
  return outcome;
}

void StatusSync::OnReadFailed() {
  if (state_ != State::kReading) return;
  failing_ = true;
  ReadAfterBackoff();
}

void StatusSync::OnSeen(const JobSnapshot& snapshot) {
  seen_id_ = WriteIdOf(snapshot);
  seen_unexamined_ = true;
  needs_annotation_ = NeedsAnnotation(snapshot);
  if (state_ == State::kIdle && seen_id_ == stored_id_) {
    resource_version_ = snapshot.resource_version;
    bytes_without_status_ = snapshot.bytes_without_status;
  }
  ExamineSeen();
}

// What the watch showed during a request may be newer than that request's answer, and is not shown again.
void StatusSync::ExamineSeen() {
  if (state_ != State::kIdle || !std::exchange(seen_unexamined_, false)) return;
  if (seen_id_ != stored_id_ && !seen_id_.starts_with(writer_)) ReadAfterBackoff();
}

size_t StatusSync::StatusBytesMax() const {
  return api::kObjectBytesMax - std::min(api::kObjectBytesMax, bytes_without_status_);
}

size_t StatusSync::ObjectBytes(const StatusTracker& tracker) const {
  const size_t guess = std::min(kBytesPerNodeGuess * tracker.Size(), StatusBytesMax());
  return bytes_without_status_ + (status_bytes_ > 0 ? status_bytes_ : guess);
}

}  // namespace edgejobs::core
