#pragma once

#include <map>
#include <vector>

#include "broker-bridge/core/context.h"
#include "broker-bridge/core/run/status_tracker.h"
#include "broker-bridge/core/schedule.h"

namespace edgejobs::core {

// The status's run, as messages name it.
protocol::RunRef RunOf(const protocol::JobRef& job, const JobStatus& status);

// Tells a run's nodes what the run has decided: never before the API server has stored it, and only as fast
// as the link takes it. It repeats a task while its node is silent.
class Dispatcher {
 public:
  enum class Command { kTask, kGoAhead, kCancel, kClose };

  Dispatcher(Context& context, const StatusTracker& tracker, protocol::JobRef job);

  // These replace the node's pending command. A command waits until the node's phase is stored.
  void Enqueue(size_t node, Command command) { Enqueue(node, {command, tracker_.PhaseRevision(node)}); }
  void EnqueueAfterLatest(size_t node, Command command) { Enqueue(node, {command, tracker_.Latest()}); }
  // A go-ahead waits for the tracker's latest change, which must be later than the nonce's arrival.
  void EnqueueGoAhead(size_t node, std::string nonce, bool confirmed) {
    Enqueue(node, {Command::kGoAhead, tracker_.Latest(), std::move(nonce), confirmed});
  }
  void Forget(size_t node);

  std::optional<Command> Pending(size_t node) const;
  // The node has its task, and repeats its result by itself.
  void OnHeardFrom(size_t node);
  void OnStored();
  // Once the tracker's latest change is stored, a cancel goes in place of each task and go-ahead. It is
  // repeated and timed as they are.
  void CancelTasks() { cancels_from_ = tracker_.Latest(); }
  // Tasks tell the nodes to follow this from now on. True if those that have theirs must get it again.
  bool SetTransfer(const api::Transfer& transfer);
  bool HasAskedForGrants() const { return has_asked_for_grants_; }
  // What had not reached the broker may never do so.
  void OnInterrupted() { leaving_.clear(); }

  // Offers the outbox what is due. Returns the nodes whose task or go-ahead has reached the broker since the
  // last call.
  std::vector<size_t> Advance();
  // How long a thin line takes to carry the task.
  Duration TransferTime() const;

  // Call one of these before the run is dropped. With the first, the outbox sends the cancels and closes that
  // are due. With the second the job is gone, and whoever may have a task is told to drop it.
  void HandOver();
  void Dismiss();

  bool IsIdle() const { return unstored_.empty() && due_.empty() && closes_.Earliest() == kNever; }
  Instant NextWake() const { return repeat_at_.Earliest(); }

 private:
  struct PendingCommand {
    Command command = Command::kTask;
    StatusTracker::Revision needs = 0;  // It is sent once this is stored.
    std::string nonce;
    bool confirmed = false;
    bool is_repeat = false;  // It is needed only while the node is silent.
    Instant close_by;        // A close gives way to other messages until then.
  };
  using Commands = std::map<size_t, PendingCommand>;

  // A task or a go-ahead that the broker does not have yet.
  struct Leaving {
    Outbox::Ticket ticket = 0;
    bool awaits_answer = true;
  };

  void Enqueue(size_t node, PendingCommand pending);
  void MakeDue(size_t node, PendingCommand pending);
  std::vector<size_t> TakeLeft();
  // These are false if there is none.
  bool SendDue();
  bool SendClose(Instant due_by);
  protocol::TaskSpec SpecToSend() const;
  std::string DeliveryFor(const std::string& node);
  void Send(size_t node, const PendingCommand& pending);

  Context& context_;
  const StatusTracker& tracker_;
  const protocol::JobRef job_;
  size_t spec_bytes_ = 0;      // Measured once the run has its digests.
  size_t delivery_bytes_ = 0;  // Of the largest so far.
  bool needs_grants_ = false;
  bool requires_transfer_ = false;
  bool has_asked_for_grants_ = false;
  std::optional<StatusTracker::Revision> cancels_from_;
  Commands unstored_;
  Commands due_;  // All but the closes.
  // Where `due_` goes on, so that tasks which are sent again cannot keep later nodes from their first.
  size_t next_due_ = 0;
  Schedule<size_t> closes_;
  std::map<size_t, Leaving> leaving_;
  Schedule<size_t> repeat_at_;
  std::vector<int> repeats_;
};

}  // namespace edgejobs::core
