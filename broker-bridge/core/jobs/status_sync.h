#pragma once

#include <optional>
#include <set>
#include <string>

#include "broker-bridge/core/api_types.h"
#include "broker-bridge/core/context.h"
#include "broker-bridge/core/run/status_tracker.h"

namespace edgejobs::core {

// Keeps one job's stored status in step with its tracker: one request at a time, paced, and fenced by the
// resource version. After a write that failed it reads the job, whose write id tells whether the write
// landed after all, was merely overtaken by an edit, or lost to another bridge. A job that needs its
// annotation gets that before any status, and so before any node acts. NodeSets come before the status that
// refers to them.
class StatusSync {
 public:
  struct ReadOutcome {
    bool foreign = false;  // Someone else wrote the status, so the tracker is void.
    std::optional<StatusTracker::Revision> stored;
  };

  StatusSync(Context& context, const JobSnapshot& snapshot);

  // When the tracker's changes may be written: never if there are none, or while a request is open.
  Instant WriteDueAt(const StatusTracker& tracker) const;
  // For the status that the next Write stores.
  std::string NextWriteId() const { return fmt::format("{}-{}", writer_, writes_ + 1); }
  // Writes the annotation if that is needed, else a NodeSet that is missing, else the status. Returns the
  // bytes that this costs etcd.
  size_t Write(const StatusTracker& tracker);
  bool NeedsAnnotating() const { return needs_annotation_; }

  // The status is to have these sets in place of the `earlier`. Those that are new must be created.
  void OnNodeSetsPlanned(const std::vector<api::NodeSetRef>& sets,
                         const std::vector<api::NodeSetRef>& earlier);
  void OnNodeSetDeleted(const std::string& name) { missing_sets_.insert(name); }
  // The revision that is now stored, if the write succeeded.
  std::optional<StatusTracker::Revision> OnWritten(const Result<Written>& written);

  // Reads the job, if that is needed and due.
  void Advance();
  // Whether OnRead would find that someone else wrote the status.
  bool IsForeign(const JobSnapshot& snapshot) const;
  ReadOutcome OnRead(const JobSnapshot& snapshot);
  void OnReadFailed();
  // A snapshot from the watch, which may be older than what we know.
  void OnSeen(const JobSnapshot& snapshot);

  Instant NextWake() const;
  bool IsIdle() const { return state_ == State::kIdle; }
  // Whether the last request failed for another reason than a conflict.
  bool IsFailing() const { return failing_; }
  // Whether the watch has shown our last write, so that no older status can follow.
  bool IsSeenByWatch() const { return seen_id_ == stored_id_; }

  size_t StatusBytesMax() const;
  // What a write costs etcd, going by the last one.
  size_t ObjectBytes(const StatusTracker& tracker) const;

 private:
  enum class State { kIdle, kWriting, kMustRead, kReading };

  struct PendingWrite {
    std::string id;
    StatusTracker::Revision revision = 0;
    Instant began;
    Duration gap_after;
  };

  std::optional<size_t> CreateMissingSet(const JobStatus& status);
  void ReadAfterBackoff();
  void BecomeIdle();
  void ExamineSeen();

  Context& context_;
  const protocol::JobRef job_;
  const std::string writer_;  // Begins each of our write ids.
  int64_t writes_ = 0;

  State state_ = State::kIdle;
  std::string resource_version_;
  std::string stored_id_;
  std::string seen_id_;
  bool seen_unexamined_ = false;
  std::optional<PendingWrite> pending_;  // A status that is in flight, or in doubt.
  std::string pending_set_;              // Likewise a NodeSet.
  std::set<std::string> missing_sets_;
  size_t bytes_without_status_;
  size_t status_bytes_ = 0;

  Instant next_write_at_;
  Instant retry_at_;
  int failures_ = 0;
  bool failing_ = false;
  bool needs_annotation_;
};

}  // namespace edgejobs::core
