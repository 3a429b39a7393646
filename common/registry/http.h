#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "common/base/result.h"
#include "common/base/time.h"

// The adapter for libcurl.
namespace edgejobs::registry {

inline constexpr Duration kRequestTimeMax = 20s;
inline constexpr size_t kReplyBytesMax = size_t{4} << 20;

// How a program reaches registries, and how its errors name those settings. The defaults are the bridge's.
struct Settings {
  std::vector<std::string> insecure_registries;  // HOST or HOST:PORT. These may speak plain HTTP.
  std::string ca_file;                           // CAs to trust beside the system's.
  bool follows_plain_http = false;               // Wherever a registry points, as containerd does.
  std::string_view program = "the bridge";
  std::string_view ca_advice = "give the bridge the registry's CA with --registry-ca";
  std::string_view insecure_list = "the bridge's --insecure-registries";
  std::string_view credentials = "the job's credentials";
};

struct Tls {
  std::string ca_pem;  // Further CAs.
  bool skips_verification = false;
  std::string certificate_file;
  std::string key_file;
  std::string pinned_key;  // "sha256//BASE64". The server must have it, whatever its certificate says.
};

struct Request {
  std::string url;
  std::string method;  // Empty for GET.
  std::string accept;
  std::string authorization;
  std::string content_type;
  std::string_view body;
  std::string range;  // "FIRST-" or "FIRST-LAST".
  std::vector<std::string> headers;
  Tls tls;
  bool is_local = false;  // It goes through no proxy, and has seconds to connect.

  // If set, this takes the body of a 2xx reply, of any size. False ends the request.
  std::function<bool(int status, std::string_view piece)> sink;
  // If set, it is asked at least every second. False ends the request.
  std::function<bool()> goes_on;
  // If set, the request may take any time, unless it is slower than this for kRequestTimeMax.
  int64_t bytes_per_second_min = 0;
};

struct Reply {
  int status = 0;
  std::string url;  // That was asked.
  std::string body;
  std::string content_type;
  std::string digest;
  std::vector<std::string> challenges;
  std::string redirect;    // A whole URL.
  std::string location;    // The same, in a reply that is no redirect.
  Duration retry_after{};  // Zero if the reply names none.
  std::string rate_limit;  // The header RateLimit-Limit, such as "100;w=21600".
};

// Blocking requests that share connections and follow no redirect. Errors never quote what was sent.
class Http {
 public:
  // `stop` ends a request within a second.
  Http(Settings settings, std::stop_token stop);
  Http(const Http&) = delete;
  Http& operator=(const Http&) = delete;
  ~Http();

  // A whole reply is a success, whatever its status. ErrorKind::kUnavailable means that there was none.
  Result<Reply> Send(const Request& request);

  const Settings& Configured() const { return settings_; }
  // Of headers and bodies, in all replies so far. A sink may ask.
  int64_t BytesReceived() const { return bytes_received_; }

 private:
  struct Exchange;

  Settings settings_;
  std::string ca_pem_;  // Read at the first request that needs it.
  std::stop_token stop_;
  int64_t bytes_received_ = 0;
  void* easy_;  // libcurl's CURL.
};

}  // namespace edgejobs::registry
