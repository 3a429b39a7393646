#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "common/base/files.h"
#include "common/base/json.h"

struct MHD_Daemon;

// The adapter for libmicrohttpd.
namespace edgejobs::http {

// One client cannot take all connections, or it could make the kubelet's probes fail.
inline constexpr unsigned kConnectionsMax = 128;
inline constexpr unsigned kConnectionsPerClientMax = 16;

inline constexpr unsigned kOk = 200;
inline constexpr unsigned kSeeOther = 303;
inline constexpr unsigned kForbidden = 403;
inline constexpr unsigned kNotFound = 404;
inline constexpr unsigned kUnavailable = 503;

// No body is ever read.
struct Request {
  bool is_post = false;
  std::string path;
  StringMap query;
  std::string host;
  std::string origin;
  uint16_t client_port = 0;
};

struct Page {
  unsigned status = kOk;
  std::string body;
  const char* content_type = "text/plain; charset=utf-8";
  StringMap headers;
};

// Takes HOST:PORT, or :PORT for every interface. It looks up no name.
Result<> CheckListenAddress(std::string_view address);

// Calls the handler from threads of its own, for which destruction waits. Call one of the two Listen
// functions, once.
class Server {
 public:
  using Handler = std::function<Page(const Request&)>;

  explicit Server(Handler handler) : handler_(std::move(handler)) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // Answers GET and HEAD, one request at a time.
  Result<> Listen(std::string_view address);
  // Answers POST too, and several requests at once. It gives the port, which is a free one if `port` is zero.
  Result<uint16_t> ListenOnLoopback(uint16_t port);

 private:
  Result<> Start(const Descriptor& listener, std::string_view address, unsigned flags);

  friend struct ServerCallback;
  Handler handler_;
  bool takes_posts_ = false;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace edgejobs::http
