#pragma once

#include <string>
#include <vector>

#include "common/base/result.h"
#include "edgecore/runner/memory.h"

namespace edgejobs::update {

// How far a change, or its undoing, has come. Each is saved before its work begins.
enum class Phase { kPreparing, kStopping, kSwapping, kStarting, kWatching, kDone };

struct Record {
  // One that an upgrade replaces whole.
  struct Folder {
    std::string source;  // In the image.
    std::string path;
    std::vector<std::string> kept;  // Relative to it.
    uint64_t new_id = 0;            // It tells the new tree from the old, wherever a crash has left them.
  };

  std::string target;
  std::string from_version;          // Empty if the target could not tell.
  std::vector<std::string> covered;  // What the backup stands for. One that has no copy was missing.
  std::vector<std::string> staged;   // The destinations that the change replaces.
  Phase phase = Phase::kPreparing;
  bool undoing = false;
  std::string failure;  // Why a service's change is undone.
  std::string undo_failure;
  std::vector<Folder> folders;
  std::string boot_id;  // For a target that reboots: that of the boot in which kStarting began.
  std::vector<std::string> new_keys;

  // Whether the target may be neither as it was nor new and healthy.
  bool IsMidway() const { return phase != Phase::kPreparing && phase != Phase::kDone; }
};

// One run's directory under <state>/changes: the files from its image, its backup and its record. Readers of
// the record ignore fields that they do not know.
class Workspace {
 public:
  Workspace(std::string state_directory, std::string id)
      : state_directory_(std::move(state_directory)), id_(std::move(id)) {}

  static std::string IdOf(const runner::RunKey& run);
  static Result<std::vector<Workspace>> All(const std::string& state_directory);

  const std::string& Id() const { return id_; }

  // Makes it anew, empty but for the record.
  Result<> Create(const Record& record) const;
  Result<Record> Load() const;
  Result<> Save(const Record& record) const;

  std::string NewFileFor(const std::string& destination) const;
  std::string BackupOf(const std::string& path) const;
  // Where the target's backups go once their runs have ended.
  std::string ArchiveOf(const std::string& target) const;

  // Moves the backup to the archive, and keeps the newest `keep` there.
  Result<> Archive(const Record& record, size_t keep) const;
  Result<> Remove() const;

 private:
  std::string Path(std::string_view relative) const;

  std::string state_directory_;
  std::string id_;
};

}  // namespace edgejobs::update
