#include "edgecore/journal/database.h"

#include <sqlite3.h>

#include <system_error>

#include "common/base/overloaded.h"

namespace edgejobs::journal {
namespace {

constexpr int kBusyWaitMilliseconds = 500;

}  // namespace

int64_t Row::Integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Row::Text(int column) const {
  const auto* text = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {text, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

void Database::Closer::operator()(sqlite3* handle) const { sqlite3_close(handle); }

Result<Database> Database::OpenWith(const std::string& path, int flags) {
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(path.c_str(), &handle, flags, nullptr);
  Database database;
  database.handle_.reset(handle);
  if (code != SQLITE_OK) return database.LastError();
  sqlite3_busy_timeout(handle, kBusyWaitMilliseconds);
  return database;
}

Result<Database> Database::OpenToRead(const std::string& path) {
  return OpenWith(path, SQLITE_OPEN_READONLY);
}

Result<Database> Database::Open(const std::string& path) {
  auto database = OpenWith(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  if (!database) return database;
  // Unlike a write-ahead log, a rollback journal leaves the file readable on a disk that has become
  // read-only. The cache is 64 KiB.
  for (const char* setting :
       {"PRAGMA journal_mode = TRUNCATE", "PRAGMA synchronous = FULL", "PRAGMA cache_size = -64"}) {
    if (auto set = database->Run(setting); !set) return Forward(set);
  }
  return database;
}

Result<> Database::Run(const char* sql, Parameters parameters,
                       const std::function<void(const Row&)>& on_row) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(handle_.get(), sql, -1, &statement, nullptr) != SQLITE_OK) return LastError();
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> owner(statement, sqlite3_finalize);

  int place = 0;
  const Overloaded bind{[&](int64_t number) { return sqlite3_bind_int64(statement, place, number); },
                        [&](std::string_view text) {
                          return sqlite3_bind_text64(statement, place, text.data(), text.size(),
                                                     SQLITE_STATIC, SQLITE_UTF8);
                        }};
  for (const auto& parameter : parameters) {
    ++place;
    if (std::visit(bind, parameter) != SQLITE_OK) return LastError();
  }
  int code = sqlite3_step(statement);
  for (; code == SQLITE_ROW; code = sqlite3_step(statement)) {
    if (on_row) on_row(Row(statement));
  }
  if (code != SQLITE_DONE) return LastError();
  return {};
}

Result<> Database::Transact(const std::function<Result<>()>& work) {
  Result<> done = Run("BEGIN IMMEDIATE");
  if (done) done = work();
  if (done) done = Run("COMMIT");
  // After some errors SQLite has rolled back already, so this one may fail.
  if (!done) static_cast<void>(Run("ROLLBACK"));
  return done;
}

tl::unexpected<Error> Database::LastError() const {
  const int code = sqlite3_errcode(handle_.get());
  const char* message = sqlite3_errmsg(handle_.get());
  // Our statements are fixed, so a plain error means that the tables are not ours.
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR) return Invalid("{}", message);
  if (code == SQLITE_FULL) return Fail(ErrorKind::kUnavailable, "the disk is full");
  if (code == SQLITE_READONLY) return Fail(ErrorKind::kUnavailable, "the file or its disk is read-only");
  const int cause = sqlite3_system_errno(handle_.get());
  if (cause == 0) return Fail(ErrorKind::kUnavailable, "{}", message);
  return Fail(ErrorKind::kUnavailable, "{} ({})", message, std::generic_category().message(cause));
}

}  // namespace edgejobs::journal
