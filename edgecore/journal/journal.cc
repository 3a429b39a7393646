#include "edgecore/journal/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "common/base/enum_names.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"

namespace edgejobs::journal {
namespace {

constexpr EnumNames<protocol::Outcome, 4> kOutcomes{{"InProgress", "Successful", "Failure", "Cancelled"}};

bool IsSound(const protocol::TaskResult& result) {
  const protocol::JobRef& job = result.run.job;
  return IsObjectName(job.name) && !job.uid.empty() && result.run.number > 0 && !result.attempt.empty() &&
         protocol::FollowsFlow(job.kind, result.progress.actions) &&
         (result.IsFinal() || protocol::NextAction(job.kind, result.progress.actions));
}

bool IsFromNewerAgent(JsonView object) {
  const auto is_unknown = [](JsonView name, auto parse) { return name.IsString() && !parse(name.String()); };
  return is_unknown(object["kind"], protocol::ParseKind) ||
         std::ranges::any_of(object["actionFlow"].Items(), [&](JsonView record) {
           return is_unknown(record["action"], protocol::ParseAction);
         });
}

// Zero for a file that nothing has been written to yet.
Result<int64_t> ReadVersion(Database& database) {
  int64_t version = 0;
  auto read = database.Run("PRAGMA user_version", {}, [&](const Row& row) { version = row.Integer(0); });
  if (!read) return Forward(read);
  if (version > kFormatVersion) {
    return Fail(ErrorKind::kConflict,
                "its format is version {}, and this agent reads up to {}; run the newer agent that wrote it, "
                "or move the file away",
                version, kFormatVersion);
  }
  return version;
}

Result<> EnsureTables(Database& database) {
  const auto version = ReadVersion(database);
  if (!version) return Forward(version);
  if (*version != 0) return {};
  const std::string set_version = fmt::format("PRAGMA user_version = {}", kFormatVersion);
  // `closed` is null while a run is open, and then gives the order of closing.
  constexpr const char* kCreateRuns =
      "CREATE TABLE runs (uid TEXT NOT NULL, number INTEGER NOT NULL, closed INTEGER, entry TEXT NOT NULL,"
      " PRIMARY KEY (uid, number))";
  for (const char* statement : {kCreateRuns, "CREATE INDEX runs_by_closed ON runs (closed)",
                                "CREATE TABLE node (bytes_pulled INTEGER NOT NULL)",
                                "INSERT INTO node VALUES (0)", set_version.c_str()}) {
    if (auto done = database.Run(statement); !done) return done;
  }
  return {};
}

Result<> CheckPages(Database& database) {
  std::string finding;
  auto checked =
      database.Run("PRAGMA integrity_check(1)", {}, [&](const Row& row) { finding = row.Text(0); });
  if (checked && finding != "ok") return Invalid("{}", finding);
  return checked;
}

Result<> ReadMemory(Database& database, runner::Memory& memory) {
  const auto version = ReadVersion(database);
  if (!version) return Forward(version);
  if (*version == 0) return {};
  if (auto sound = CheckPages(database); !sound) return sound;

  Result<> parsed;
  auto read = database.Run("SELECT entry FROM runs WHERE closed IS NULL", {}, [&](const Row& row) {
    if (auto entry = ReadEntry(row.Text(0))) {
      memory.open.push_back(*std::move(entry));
    } else if (entry.error().kind == ErrorKind::kConflict) {
      log::Warning("the journal has a run that only a newer agent can read; it is left alone");
    } else {
      parsed = Forward(entry);
    }
  });
  if (!read) return read;
  if (!parsed) return parsed;
  read = database.Run("SELECT uid, number FROM runs WHERE closed IS NOT NULL ORDER BY closed", {},
                      [&](const Row& row) {
                        memory.closed.push_back({std::string(row.Text(0)), row.Integer(1)});
                      });
  if (!read) return read;
  return database.Run("SELECT bytes_pulled FROM node", {},
                      [&](const Row& row) { memory.bytes_pulled = row.Integer(0); });
}

bool IsDamage(const Result<>& result) { return !result && result.error().kind == ErrorKind::kInvalid; }

std::string PathIn(const std::string& directory) { return directory + "/journal.db"; }

// Calls `read` if anything has been written to the journal.
Result<> Peek(const std::string& directory, const std::function<Result<>(Database&)>& read) {
  const std::string path = PathIn(directory);
  if (access(path.c_str(), R_OK) != 0) return errno == ENOENT ? Result<>() : SystemError("read", path);
  auto database = Database::OpenToRead(path);
  const Result<int64_t> version = database ? ReadVersion(*database) : Forward(database);
  if (!version) return version.error().In(path);
  if (*version == 0) return {};
  if (auto done = read(*database); !done) return done.error().In(path);
  return {};
}

}  // namespace

std::string WriteEntry(const runner::Entry& entry) {
  const protocol::TaskResult& result = entry.result;
  Json object = Json::Object({{"kind", protocol::InfoOf(result.run.job.kind).name},
                              {"job", result.run.job.name},
                              {"uid", result.run.job.uid},
                              {"run", result.run.number},
                              {"attempt", result.attempt},
                              {"outcome", kOutcomes.Of(result.outcome)}});
  object.SetIfAny("reason", result.reason).SetIfAny("spec", protocol::ToJson(entry.spec));
  object.SetIfAny("credentials", ToBase64(entry.sealed_credentials)).SetIfAny("starts", entry.starts);
  object.SetIfAny("released", entry.has_go_ahead).SetIfAny("confirmed", entry.confirmed);
  object.SetIfAny("lapses", entry.lapses).SetIfAny("requires", result.requirements_met);
  protocol::WriteProgress(result.progress, protocol::kReasonBytesMax, object);
  return object.Dump();
}

Result<runner::Entry> ReadEntry(std::string_view text) {
  const auto parsed = Json::Parse(text);
  if (!parsed) return Invalid("an entry is not JSON");
  const JsonView object = *parsed;
  const auto kind = protocol::ParseKind(object["kind"].String());
  const auto outcome = kOutcomes.Parse(object["outcome"].String());
  if (IsFromNewerAgent(object)) return Fail(ErrorKind::kConflict, "an entry is of a newer agent");
  auto progress = protocol::ReadProgress(object);
  auto spec = protocol::ReadTaskSpec(object["spec"]);
  auto credentials = FromBase64(object["credentials"].String());
  if (!kind || !outcome || !progress || !spec || !credentials) return Invalid("an entry has a bad field");

  runner::Entry entry{
      .result = {.run = {{*kind, object["job"].String(), object["uid"].String()}, object["run"].Integer()},
                 .attempt = object["attempt"].String(),
                 .outcome = *outcome,
                 .reason = object["reason"].String(),
                 .progress = *std::move(progress),
                 .requirements_met = object["requires"].Strings()},
      .spec = *std::move(spec),
      .sealed_credentials = *std::move(credentials),
      .starts = object["starts"].Integer(),
      .has_go_ahead = object["released"].Bool(),
      .confirmed = object["confirmed"].Bool(),
      .lapses = object["lapses"].Integer()};
  if (!IsSound(entry.result)) return Invalid("an entry contradicts itself");
  return entry;
}

Result<runner::Memory> PeekAtMemory(const std::string& directory) {
  runner::Memory memory;
  const auto read = Peek(directory, [&](Database& database) { return ReadMemory(database, memory); });
  if (!read) return Forward(read);
  return memory;
}

Result<std::vector<protocol::TaskResult>> PeekAtClosed(const std::string& directory, size_t count_max) {
  std::vector<protocol::TaskResult> results;
  const auto read = Peek(directory, [&](Database& database) {
    return database.Run("SELECT entry FROM runs WHERE closed IS NOT NULL ORDER BY closed DESC LIMIT ?",
                        {static_cast<int64_t>(count_max)}, [&](const Row& row) {
                          if (auto entry = ReadEntry(row.Text(0)))
                            results.push_back(std::move(entry->result));
                        });
  });
  if (!read) return Forward(read);
  return results;
}

bool WasCutShort(const std::string& directory) {
  struct stat undo {};
  return stat((PathIn(directory) + "-journal").c_str(), &undo) == 0 && undo.st_size > 0;
}

std::string SetAsidePath(const std::string& directory) { return PathIn(directory) + ".corrupt"; }

Result<Journal> Journal::Open(const std::string& directory) {
  if (auto made = MakeDirectory(directory, kPrivateDirectory); !made) return Forward(made);
  // The lock is on the directory itself: it needs no write, and goes with the process.
  Descriptor lock(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock) return SystemError("open", directory);
  if (flock(lock.Get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return SystemError("lock", directory);
    return Fail(ErrorKind::kConflict,
                "another agent is using {}; stop it, or give this one its own --state-dir", directory);
  }
  return Journal(PathIn(directory), std::move(lock));
}

Result<runner::Memory> Journal::Load() {
  runner::Memory memory;
  if (!Exists(path_)) return memory;
  const auto read = Use([&](Database& database) { return ReadMemory(database, memory); });
  if (read) return memory;
  if (!IsDamage(read)) return read.error().In(path_);
  if (auto moved = SetAside(read.error()); !moved) log::Error("{}", moved.error().message);
  return runner::Memory{};
}

Result<> Journal::Save(const runner::Entry& entry, int64_t bytes_pulled) {
  const protocol::RunRef& run = entry.result.run;
  return Write([&](Database& database) {
    auto done = database.Run("REPLACE INTO runs VALUES (?, ?, NULL, ?)",
                             {run.job.uid, run.number, WriteEntry(entry)});
    if (!done) return done;
    return database.Run("UPDATE node SET bytes_pulled = ?1 WHERE bytes_pulled < ?1", {bytes_pulled});
  });
}

Result<> Journal::Archive(const runner::Entry& entry) {
  const protocol::RunRef& run = entry.result.run;
  return Write([&](Database& database) {
    auto done =
        database.Run("REPLACE INTO runs VALUES (?, ?, (SELECT ifnull(max(closed), 0) + 1 FROM runs), ?)",
                     {run.job.uid, run.number, WriteEntry(entry)});
    if (!done) return done;
    return database.Run("DELETE FROM runs WHERE closed <= (SELECT max(closed) FROM runs) - ?",
                        {int64_t{runner::kClosedRunsMax}});
  });
}

Result<protocol::TaskResult> Journal::Recall(const runner::RunKey& run) {
  Result<runner::Entry> entry = Fail(ErrorKind::kNotFound, "the run is missing");
  const auto read = Use([&](Database& database) {
    return database.Run("SELECT entry FROM runs WHERE uid = ? AND number = ?", {run.uid, run.number},
                        [&](const Row& row) { entry = ReadEntry(row.Text(0)); });
  });
  if (!read) return read.error().In(path_);
  if (!entry) return entry.error().In(path_);
  return std::move(entry->result);
}

Result<> Journal::Write(const Work& work) {
  const Work transaction = [&](Database& database) {
    return database.Transact([&] {
      const auto ready = EnsureTables(database);
      return ready ? work(database) : ready;
    });
  };
  auto written = Use(transaction);
  if (IsDamage(written)) {
    if (auto moved = SetAside(written.error()); !moved) return moved;
    written = Use(transaction);
  }
  if (!written) return written.error().In(path_);
  return {};
}

Result<> Journal::Use(const Work& work) {
  // Writes to a file that was deleted under us would be lost with the process.
  if (!Exists(path_)) {
    database_.reset();
    if (auto created = Create(); !created) return created;
  }
  if (!database_) {
    auto opened = Database::Open(path_);
    if (!opened) return Forward(opened);
    database_ = *std::move(opened);
  }
  auto done = work(*database_);
  if (!done) database_.reset();
  return done;
}

// SQLite would make the file readable by all, and would not say why it could not make it.
Result<> Journal::Create() const {
  const Descriptor file(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, kPrivateFile));
  const Result<> created = file ? SyncDirectoryOf(path_) : SystemError("create", "the file");
  if (!created) return Fail(ErrorKind::kUnavailable, "{}", created.error().message);
  return {};
}

Result<> Journal::SetAside(const Error& damage) const {
  const std::string aside = SetAsidePath(DirectoryOf(path_));
  if (std::rename(path_.c_str(), aside.c_str()) != 0)
    return SystemError("set aside the corrupt journal", path_);
  unlink((path_ + "-journal").c_str());
  log::Error(
      "the journal is corrupt ({}); it is now {}, and the node continues with an empty one. Check the disk",
      damage.message, aside);
  return {};
}

}  // namespace edgejobs::journal
