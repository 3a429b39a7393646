#include "edgecore/executors/update/change.h"

#include "edgecore/executors/update/staging.h"

namespace edgejobs::update {

Result<Change> Change::Load(const Node& node, Workspace workspace, std::stop_token stop) {
  const auto unsaved = node.unsaved_records.find(workspace.Id());
  const bool is_unsaved = unsaved != node.unsaved_records.end();
  auto record = is_unsaved ? Result<Record>(unsaved->second) : workspace.Load();
  if (is_unsaved && workspace.Save(*record)) node.unsaved_records.erase(unsaved);
  if (!record) return Forward(record);
  const auto target = node.catalog.Find(record->target);
  if (!target) return Forward(target);
  return Change{node, **target, std::move(workspace), *std::move(record), std::move(stop)};
}

Result<> Change::Enter(Phase phase) {
  if (stop.stop_requested()) return Fail(ErrorKind::kUnavailable, "the agent is stopping");
  Record next = record;
  next.phase = phase;
  if (auto saved = workspace.Save(next)) {
    node.unsaved_records.erase(workspace.Id());
  } else if (record.undoing && !target.IsSelf()) {
    // A service is brought back even if the state folder's disk has failed. Doing that a second time would
    // discard what it has written since.
    node.unsaved_records[workspace.Id()] = next;
  } else {
    return saved;
  }
  record = std::move(next);
  return {};
}

Result<> Change::BackUpFiles() const {
  for (const std::string& path : record.covered) {
    if (auto copied = Mirror(path, workspace.BackupOf(path)); !copied) return copied.error().In("backup");
  }
  return {};
}

void Change::UnstageAll() const {
  for (const std::string& path : record.covered) Unstage(path);
}

}  // namespace edgejobs::update
