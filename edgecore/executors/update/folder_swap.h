#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/base/files.h"
#include "edgecore/executors/update/workspace.h"
#include "edgecore/targets/target.h"

namespace edgejobs::update {

// The target's folders in the order of its `directories`, with nothing staged.
Result<std::vector<Record::Folder>> FoldersOf(const targets::Target& target);

// Replaces one folder with a tree from an image. The tree waits in a private directory beside the folder, and
// one rename exchanges the two. Kept paths are linked into the waiting tree first, so the folder never lacks
// them. Each call is safe to repeat, and what it did survives a power cut once it returns.
class FolderSwap {
 public:
  // `folder` must outlive it.
  FolderSwap(const Record::Folder& folder, const std::string& run_id);

  Result<> CheckSwappable() const;
  // Copies the tree beside the folder, and gives its id for the record. `shown` is its path in the image.
  Result<uint64_t> Stage(const Descriptor& tree, const std::string& shown) const;
  Result<> CheckStaged() const;
  // Whether the folder has all that the staged tree has, and nothing else but what it keeps.
  Result<bool> IsAlreadySame() const;

  const std::string& SparePath() const { return spare_; }
  bool HasNewTree() const;
  // Puts the new tree in the folder's place, or the old one back.
  Result<> SwitchTo(bool new_tree) const;
  // A tree that was replaced stays beside the folder, in place of the one before. One that was not used goes.
  Result<> CleanUp() const;

 private:
  Result<> MakeHolder() const;

  const Record::Folder& folder_;
  std::string holder_;
  std::string spare_;  // The tree that is not in the folder's place.
};

// Stops at the first failure.
Result<> ForEachFolder(const Record& record, const Workspace& workspace,
                       const std::function<Result<>(const FolderSwap&)>& act);

}  // namespace edgejobs::update
