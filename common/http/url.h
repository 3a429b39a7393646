#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/json.h"

// URLs, as libcurl reads and writes them.
namespace edgejobs::http {

// Call it before a request is made. Only the first call does anything.
void StartCurl();

struct Origin {
  bool is_plain = false;
  std::string host;  // In lower case. An IPv6 address has its brackets.
  std::string port;

  bool IsLoopback() const;
  bool operator==(const Origin&) const = default;
};

// Nothing unless `url` is an HTTP or HTTPS one without a user name.
std::optional<Origin> OriginOf(const std::string& url);

// "a=1&b=2", escaped.
std::string FormOf(const StringMap& fields);

// `url` with another host, if that is a valid one.
std::optional<std::string> WithHost(const std::string& url, const std::string& host);

// Where `reference`, which may be relative, leads from `base`. Empty if that is no URL.
std::string Resolve(const std::string& base, const std::string& reference);

// Percent-encodes all but letters, digits and "-._~".
std::string Escape(std::string_view text);

}  // namespace edgejobs::http
