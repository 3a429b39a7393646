#include "broker-bridge/core/nodes/inventory_pool.h"

namespace edgejobs::core {
namespace {

constexpr size_t kUnusedInventoriesMin = 64;
constexpr size_t kRecentInventoriesMax = 32;

size_t HashOfList(const protocol::ImageList& images) {
  std::string text;
  for (const protocol::ListedImage& image : images)
    text += image.name + image.digest + (image.pinned ? '+' : ' ');
  return std::hash<std::string>()(text);
}

}  // namespace

Shared<protocol::Inventory> InventoryPool::Share(const Shared<protocol::Inventory>& inventory) {
  const auto known = by_hash_.find(inventory->hash);
  if (known != by_hash_.end() && known->second == inventory) return known->second;
  if (by_hash_.size() + lists_.size() >= drop_at_size_) DropUnused();

  protocol::Inventory copy = *inventory;
  if (copy.images) {
    const Shared<protocol::ImageList>& list =
        lists_.try_emplace(HashOfList(*copy.images), copy.images).first->second;
    if (list == copy.images) copy.images = list;
  }
  Shared<protocol::Inventory> shared(std::move(copy));
  by_hash_.try_emplace(shared->hash, shared);
  return shared;
}

Shared<api::NodeInventory> InventoryPool::Share(api::NodeInventory inventory) {
  for (const Shared<api::NodeInventory>& known : recent_) {
    if (known->content.Get() == inventory.content.Get() && *known == inventory) return known;
  }
  if (recent_.size() == kRecentInventoriesMax) recent_.pop_back();
  return recent_.emplace_front(std::move(inventory));
}

void InventoryPool::DropUnused() {
  const auto is_unused = [](const auto& entry) { return entry.second.IsLastCopy(); };
  std::erase_if(by_hash_, is_unused);
  std::erase_if(lists_, is_unused);
  drop_at_size_ = (by_hash_.size() + lists_.size()) * 5 / 4 + kUnusedInventoriesMin;
}

}  // namespace edgejobs::core
