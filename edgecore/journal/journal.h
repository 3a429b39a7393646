#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/files.h"
#include "common/base/result.h"
#include "edgecore/journal/database.h"
#include "edgecore/runner/memory.h"

// The node's journal, and the format of its entries.
namespace edgejobs::journal {

// An entry as the journal stores it: a JSON object. Readers ignore fields that they do not know.
std::string WriteEntry(const runner::Entry& entry);

// Refuses an entry that the runner could not have written, or with kConflict one that only a newer agent
// knows the kind or an action of.
Result<runner::Entry> ReadEntry(std::string_view text);

// After a failed upgrade the earlier agent reads what the newer one wrote. So a release only adds tables,
// columns with defaults, and fields, and leaves this number alone.
inline constexpr int64_t kFormatVersion = 1;

// A node's runs, in journal.db in its state directory. A write that succeeds survives a power cut. Whenever
// the file proves damaged, it is renamed to journal.db.corrupt, an error is logged, and a new one is begun.
class Journal {
 public:
  // Makes the directory if it is missing, and locks it for as long as the Journal lives.
  static Result<Journal> Open(const std::string& directory);

  // Works on a full or read-only disk. Fails for a newer format, and for a file that cannot be read, since
  // going on without it could repeat a run.
  Result<runner::Memory> Load();

  Result<> Save(const runner::Entry& entry, int64_t bytes_pulled);
  Result<> Archive(const runner::Entry& entry);
  Result<protocol::TaskResult> Recall(const runner::RunKey& run);

 private:
  using Work = std::function<Result<>(Database&)>;

  Journal(std::string path, Descriptor lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  Result<> Write(const Work& work);
  Result<> Use(const Work& work);
  Result<> Create() const;
  Result<> SetAside(const Error& damage) const;

  std::string path_;
  Descriptor lock_;
  std::optional<Database> database_;  // Dropped after any failure, so that a repaired disk is noticed.
};

// These read the journal in a state directory without its lock, and change nothing. A missing one is empty,
// and a damaged one gives kInvalid.
Result<runner::Memory> PeekAtMemory(const std::string& directory);
// Newest first.
Result<std::vector<protocol::TaskResult>> PeekAtClosed(const std::string& directory, size_t count_max);

// Whether a crash has left a write that only an agent can take back. Until it has, peeking fails.
bool WasCutShort(const std::string& directory);

// Where a corrupt journal is put.
std::string SetAsidePath(const std::string& directory);

}  // namespace edgejobs::journal
