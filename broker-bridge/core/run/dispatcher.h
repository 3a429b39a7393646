#pragma once

#include <map>
#include <vector>

#include "broker-bridge/core/context.h"
#include "broker-bridge/core/run/status_tracker.h"
#include "broker-bridge/core/schedule.h"

namespace edgejobs::core {

// The answer to a result that nobody wants any more.
protocol::Body DismissalOf(const protocol::TaskResult& result);

// The status's run, as messages name it.
protocol::RunRef RunOf(const protocol::JobRef& job, const JobStatus& status);

// Tells a run's nodes what the run has decided, and never before the API server has stored it. It repeats
// a task while its node is silent.
class Dispatcher {
 public:
  enum class Command { kTask, kGoAhead, kCancel, kClose };

  Dispatcher(Context& context, const StatusTracker& tracker, protocol::JobRef job)
      : context_(context), tracker_(tracker), job_(std::move(job)), repeats_(tracker.Size()) {}

  // These replace the node's pending command. A command waits until the node's phase is stored.
  void Enqueue(size_t node, Command command) { Enqueue(node, {command, tracker_.PhaseRevision(node)}); }
  // A go-ahead waits for the tracker's latest change, which must be later than the nonce's arrival.
  void EnqueueGoAhead(size_t node, std::string nonce, bool confirmed) {
    Enqueue(node, {Command::kGoAhead, tracker_.Latest(), std::move(nonce), confirmed});
  }
  void Forget(size_t node);

  std::optional<Command> Pending(size_t node) const;
  // The node has its task, and repeats its result by itself.
  void OnHeardFrom(size_t node);
  void OnStored();

  // Sends what is due, and returns the nodes that were sent a task or a go-ahead.
  std::vector<size_t> Deliver();
  // The job is gone: whoever may have a task is told to drop it.
  void Dismiss();

  bool IsIdle() const { return due_.empty() && unstored_.empty(); }
  Instant NextWake() const { return repeat_at_.Earliest(); }

 private:
  struct PendingCommand {
    Command command = Command::kTask;
    StatusTracker::Revision needs = 0;  // It is sent once this is stored.
    std::string nonce;
    bool confirmed = false;
  };

  void Enqueue(size_t node, PendingCommand pending);
  void Send(size_t node, const PendingCommand& pending);

  Context& context_;
  const StatusTracker& tracker_;
  protocol::JobRef job_;
  std::map<size_t, PendingCommand> unstored_;
  std::map<size_t, PendingCommand> due_;
  Schedule<size_t> repeat_at_;
  std::vector<int> repeats_;
};

}  // namespace edgejobs::core
