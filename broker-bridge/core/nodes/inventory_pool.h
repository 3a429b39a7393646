#pragma once

#include <deque>
#include <string>
#include <unordered_map>

#include "broker-bridge/api/edge_node.h"

namespace edgejobs::core {

// Lets equal inventories, and equal lists of images, share their memory. Most nodes of a fleet have one of a
// few.
class InventoryPool {
 public:
  Shared<protocol::Inventory> Share(const Shared<protocol::Inventory>& inventory);
  // Nodes that change together also agree on when, so the latest few are worth comparing.
  Shared<api::NodeInventory> Share(api::NodeInventory inventory);

 private:
  void DropUnused();

  // A device chooses its hash, so one that is taken by another inventory is not shared.
  std::unordered_map<std::string, Shared<protocol::Inventory>> by_hash_;
  std::unordered_map<size_t, Shared<protocol::ImageList>> lists_;
  std::deque<Shared<api::NodeInventory>> recent_;
  size_t drop_at_size_ = 0;
};

}  // namespace edgejobs::core
