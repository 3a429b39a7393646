#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/result.h"

struct MHD_Daemon;

// The adapter for libmicrohttpd.
namespace edgejobs::metrics {

// One client cannot take all connections, or it could make the kubelet's probes fail.
inline constexpr unsigned kConnectionsMax = 128;
inline constexpr unsigned kConnectionsPerClientMax = 16;

inline constexpr unsigned kHttpOk = 200;
inline constexpr unsigned kHttpNotFound = 404;
inline constexpr unsigned kHttpUnavailable = 503;

struct Page {
  unsigned status = kHttpOk;
  std::string body;
  const char* content_type = "text/plain; charset=utf-8";
};

// Takes HOST:PORT, or :PORT for every interface. It looks up no name.
Result<> CheckListenAddress(std::string_view address);

// Answers GET and HEAD, one request at a time, from a thread of its own. Destruction waits for that thread.
class HttpServer {
 public:
  using Handler = std::function<Page(std::string_view path)>;

  explicit HttpServer(Handler handler) : handler_(std::move(handler)) {}
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  // Call it once.
  Result<> Listen(std::string_view address);

 private:
  Handler handler_;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace edgejobs::metrics
