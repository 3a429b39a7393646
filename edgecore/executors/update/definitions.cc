#include "edgecore/executors/update/definitions.h"

#include <algorithm>

namespace edgejobs::update {

Result<> PrepareDefinitions(const Change& change, const std::string& version) {
  const std::string staged = FolderSwap(change.record.folders.at(0), change.workspace.Id()).SparePath();
  if (const auto tried = change.device.catalog.WithDefinitions(staged); !tried)
    return tried.error().In("the definitions were rejected");
  // An empty folder withdraws all, but this is more likely a mistake.
  const auto names = NamesIn(staged);
  if (!names) return Forward(names);
  if (!names->empty() && std::ranges::none_of(*names, targets::IsDropIn))
    return Invalid("the definitions were rejected: no file in /targets.d ends in .yaml or .yml");
  return ReplaceFile(fmt::format("{}/{}", staged, targets::kDefinitionsVersionFile), version, kPublicFile);
}

Result<SelfSwap> SwitchDefinitions(Change& change, bool new_tree) {
  Record& record = change.record;
  if (new_tree && record.undoing) return Invalid("the change was undone");
  if (!new_tree && record.phase == Phase::kPreparing) return SelfSwap::kDone;
  record.undoing = !new_tree;
  Result<> done = change.Enter(Phase::kSwapping);
  if (done) done = FolderSwap(record.folders.at(0), change.workspace.Id()).SwitchTo(new_tree);
  if (!done) return Forward(done);
  if (InodeOf(record.folders.at(0).path) != change.target.loaded_inode) return SelfSwap::kRestart;
  if (new_tree) done = change.Service().CheckHealth();
  if (done) done = change.Enter(Phase::kDone);
  return done ? Result<SelfSwap>(SelfSwap::kDone) : Forward(done);
}

}  // namespace edgejobs::update
