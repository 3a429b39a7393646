#pragma once

#include <map>
#include <vector>

#include "broker-bridge/rollout/context.h"
#include "broker-bridge/rollout/ledger.h"
#include "broker-bridge/rollout/schedule.h"

namespace edgejobs::rollout {

// The answer to a result that nobody wants any more.
protocol::Body DismissalOf(const protocol::TaskResult& result);

// The status's run, as messages name it.
protocol::RunRef RunOf(const protocol::JobRef& job, const JobStatus& status);

// Tells a run's nodes what the ledger has decided, and never before the API server has stored it. It repeats
// a task while its node is silent.
class Courier {
 public:
  enum class Order { kTask, kRelease, kCancel, kClose };

  Courier(Context& context, const Ledger& ledger, protocol::JobRef job)
      : context_(context), ledger_(ledger), job_(std::move(job)), repeats_(ledger.Size()) {}

  // These replace whatever the node is still owed. An order waits until the node's phase is stored.
  void Owe(size_t node, Order order) { Owe(node, {order, ledger_.PhaseRevision(node)}); }
  // A release waits for the ledger's latest change, which must be later than the nonce's arrival.
  void OweRelease(size_t node, std::string nonce, bool confirmed) {
    Owe(node, {Order::kRelease, ledger_.Latest(), std::move(nonce), confirmed});
  }
  void Forget(size_t node);

  std::optional<Order> Owed(size_t node) const;
  // The node has its task, and repeats its result by itself.
  void OnHeardFrom(size_t node);
  void OnStored();

  // Sends what is due, and returns the nodes that were sent a task or a release.
  std::vector<size_t> Deliver();
  // The job is gone: whoever may have a task is told to drop it.
  void Dismiss();

  bool IsIdle() const { return due_.empty() && unstored_.empty(); }
  Instant NextWake() const { return repeat_at_.Earliest(); }

 private:
  struct Letter {
    Order order = Order::kTask;
    Ledger::Revision needs = 0;
    std::string nonce;
    bool confirmed = false;
  };

  void Owe(size_t node, Letter letter);
  void Send(size_t node, const Letter& letter);

  Context& context_;
  const Ledger& ledger_;
  protocol::JobRef job_;
  std::map<size_t, Letter> unstored_;
  std::map<size_t, Letter> due_;
  Schedule<size_t> repeat_at_;
  std::vector<int> repeats_;
};

}  // namespace edgejobs::rollout
