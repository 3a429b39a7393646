#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "common/async/event_loop.h"
#include "common/async/worker.h"
#include "edgecore/containerd/client.h"
#include "edgecore/runner/effects.h"
#include "edgecore/runner/events.h"
#include "edgecore/targets/target.h"

namespace edgejobs::edgecore {

// Looks at what the device has: first its targets, by their own commands, and then containerd. It leaves out
// whatever it cannot find.
class InventoryTaker {
 public:
  InventoryTaker(EventLoop& loop, containerd::Client& runtime, targets::Catalog catalog,
                 std::string state_directory, const PrivateKey& node_key,
                 std::function<void(runner::InventoryTaken)> on_taken);

  void Take(const runner::TakeInventory& look);
  void Abandon();

 private:
  void ListImages();
  void FindRuntimeVersion();
  void MeasureImageDisk();
  void End();

  containerd::Client& runtime_;
  const targets::Catalog catalog_;
  const std::string state_directory_;
  const PrivateKey& node_key_;
  const std::function<void(runner::InventoryTaken)> on_taken_;
  protocol::Inventory found_;
  std::unique_ptr<pull::Pending> call_;
  std::optional<std::stop_source> stop_;  // Of the latest look.
  Worker commands_;                       // Last, so that its thread ends before anything that it uses.
};

}  // namespace edgejobs::edgecore
