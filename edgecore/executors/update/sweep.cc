#include "edgecore/executors/update/sweep.h"

#include "common/base/log.h"
#include "edgecore/executors/update/service_swap.h"

namespace edgejobs::update {
namespace {

Result<> ClearAway(const Node& node, const Workspace& workspace, const std::stop_token& stop) {
  auto change = Change::Load(node, workspace, stop);
  if (!change) {
    // Whatever a change left midway is the operator's only way back.
    const auto record = workspace.Load();
    const bool needed = record ? record->IsMidway() : record.error().kind != ErrorKind::kNotFound;
    return needed ? Forward(change) : workspace.Remove();
  }
  if (change->record.IsMidway() && !change->target.IsSelf()) {
    log::Warning("rolling back a change of {} that no job accounts for", change->target.name);
    if (auto restored = RestoreService(*change); !restored) {
      if (change->record.IsMidway()) return restored;
      log::Error("{}", restored.error().message);
    }
  }
  change->UnstageAll();
  // An older record must never be found without its backup.
  if (node.unsaved_records.contains(workspace.Id())) return Invalid("its record cannot be saved");
  // A run that changed nothing must not push out a backup that differs from what is there.
  if (change->record.phase != Phase::kPreparing) {
    if (auto kept = workspace.Archive(change->record, change->target.keep_backups); !kept) return kept;
  }
  return workspace.Remove();
}

}  // namespace

void Sweep(const Node& node, const std::set<std::string>& unfinished, const std::stop_token& stop) {
  const auto all = Workspace::All(node.state_folder);
  if (!all) return log::Warning("cannot clear away ended changes: {}", all.error().message);
  for (const Workspace& workspace : *all) {
    if (unfinished.contains(workspace.Id())) continue;
    if (const auto cleared = ClearAway(node, workspace, stop); !cleared) {
      log::Warning("cannot clear away the change {}: {}", workspace.Id(), cleared.error().message);
    }
  }
}

}  // namespace edgejobs::update
