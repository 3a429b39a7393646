#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "broker-bridge/http/server.h"

namespace edgejobs::cli::dashboard {

// Keeps out other users of the machine, and other sites in the user's browser. Every path begins with a
// random token. A cookie would not do, since a browser sends that to every port of the host.
class Gate {
 public:
  // It gets the path without the token and its slashes.
  using Site = std::function<http::Page(const http::Request&, std::string_view path)>;

  explicit Gate(Site site);

  // Until then, it refuses all.
  void SetPort(uint16_t port) { port_ = port; }

  std::string Address() const { return AddressOf(token_ + "/"); }
  // For a command line, which others can read: it leads to Address once, and only for a process of this user.
  std::string OneTimeAddress() const { return AddressOf(one_time_code_); }

  // Safe from any thread.
  http::Page Answer(const http::Request& request);

 private:
  std::string AddressOf(const std::string& path) const;
  http::Page Decide(const http::Request& request);

  const Site site_;
  const std::string token_;
  const std::string one_time_code_;
  std::atomic<uint16_t> port_ = 0;
  std::atomic<bool> is_code_used_ = false;
};

}  // namespace edgejobs::cli::dashboard
