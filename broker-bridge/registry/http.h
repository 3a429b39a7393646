#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "common/base/time.h"

// The adapter for libcurl.
namespace edgejobs::registry {

inline constexpr Duration kRequestTimeMax = 20s;
inline constexpr size_t kReplyBytesMax = size_t{4} << 20;

struct Request {
  std::string url;
  bool head_only = false;
  std::string accept;
  std::string authorization;
  std::string form;  // If any, the body of a POST.
};

struct Reply {
  int status = 0;
  std::string body;
  std::string digest;
  std::vector<std::string> challenges;
  std::string redirect;    // A whole URL.
  Duration retry_after{};  // Zero if the reply names none.
  std::string rate_limit;  // The header RateLimit-Limit, such as "100;w=21600".
};

// Blocking requests that share connections and follow no redirect. Errors never quote what was sent.
class Http {
 public:
  // `ca_file`, if given, holds CAs to trust beside the system's. `stop` ends a request within a
  // second.
  Http(std::string ca_file, std::stop_token stop);
  Http(const Http&) = delete;
  Http& operator=(const Http&) = delete;
  ~Http();

  // A whole reply is a success, whatever its status. ErrorKind::kUnavailable means that there was none.
  Result<Reply> Send(const Request& request);

 private:
  std::string ca_file_;
  std::string ca_pem_;  // PEM. Read at the first request.
  std::stop_token stop_;
  void* easy_;  // libcurl's CURL.
};

}  // namespace edgejobs::registry
