#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "common/base/result.h"

struct sqlite3;
struct sqlite3_stmt;

// The adapter for SQLite. A damaged file gives ErrorKind::kInvalid, and any other failure kUnavailable.
namespace edgejobs::journal {

// Valid only during the call that it is passed to.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  int64_t Integer(int column) const;
  std::string_view Text(int column) const;

 private:
  sqlite3_stmt* statement_;
};

class Database {
 public:
  using Parameters = std::initializer_list<std::variant<int64_t, std::string_view>>;

  // Creates the file if it is missing, and opens it only for reading if it cannot be written.
  static Result<Database> Open(const std::string& path);

  // Never changes the file, not even to take back a write that a crash cut short.
  static Result<Database> OpenToRead(const std::string& path);

  // Runs one statement.
  Result<> Run(const char* sql, Parameters parameters = {},
               const std::function<void(const Row&)>& on_row = nullptr);

  // On success, all that `work` wrote is on the disk. On failure, all of it or none is.
  Result<> Transact(const std::function<Result<>()>& work);

 private:
  struct Closer {
    void operator()(sqlite3* handle) const;
  };

  Database() = default;
  static Result<Database> OpenWith(const std::string& path, int flags);
  tl::unexpected<Error> LastError() const;

  std::unique_ptr<sqlite3, Closer> handle_;
};

}  // namespace edgejobs::journal
