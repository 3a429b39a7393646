#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <utility>

namespace edgejobs {

enum class ErrorKind {
  kInvalid,      // The input is wrong; a retry cannot help.
  kNotFound,     // The thing does not exist.
  kDenied,       // Credentials or permissions are missing.
  kConflict,     // Someone else changed it first; read it again.
  kUnavailable,  // A retry may help. A write may or may not have happened.
};

struct Error {
  ErrorKind kind = ErrorKind::kInvalid;
  std::string message;

  // The same error with "<context>: " in front, ready to return.
  [[nodiscard]] tl::unexpected<Error> In(std::string_view context) const {
    return tl::unexpected(Error{kind, fmt::format("{}: {}", context, message)});
  }
};

template <typename T = void>
class [[nodiscard]] Result : public tl::expected<T, Error> {
 public:
  using tl::expected<T, Error>::expected;
};

template <typename... Args>
[[nodiscard]] tl::unexpected<Error> Fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(Error{kind, fmt::format(format, std::forward<Args>(args)...)});
}

template <typename... Args>
[[nodiscard]] tl::unexpected<Error> Invalid(fmt::format_string<Args...> format, Args&&... args) {
  return Fail(ErrorKind::kInvalid, format, std::forward<Args>(args)...);
}

// Hands a failed result's error to the caller: `if (!file) return Forward(file);`.
template <typename T>
[[nodiscard]] tl::unexpected<Error> Forward(const Result<T>& failed) {
  return tl::unexpected(failed.error());
}

template <typename T>
Result<> WithoutValue(const Result<T>& result) {
  return result ? Result<>() : Forward(result);
}

template <typename T>
bool IsNotFound(const Result<T>& result) {
  return !result && result.error().kind == ErrorKind::kNotFound;
}

}  // namespace edgejobs
