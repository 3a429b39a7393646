#include "broker-bridge/cli/dashboard/gate.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/crypto/keys.h"

namespace edgejobs::cli::dashboard {
namespace {

constexpr const char* kContentPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri "
    "'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

std::string NewSecret() { return Random::From(RandomSeed).Id() + Random::From(RandomSeed).Id(); }

// The time that this takes tells nothing of the secret.
bool IsSecret(std::string_view given, const std::string& secret) {
  return Sha256Hex(given) == Sha256Hex(secret);
}

bool IsOwnConnection(uint16_t client_port, uint16_t server_port) {
  const auto written = [](uint16_t port) {
    return fmt::format("{:08X}:{:04X}", htonl(INADDR_LOOPBACK), port);
  };
  std::ifstream sockets("/proc/net/tcp");
  for (std::string line; std::getline(sockets, line);) {
    std::istringstream row(line);
    std::array<std::string, 10> cells;
    for (std::string& cell : cells) row >> cell;
    // One that its owner has closed has no inode, and shows as root's.
    if (cells[1] == written(client_port) && cells[2] == written(server_port) && cells[9] != "0")
      return cells[7] == std::to_string(getuid());
  }
  return false;
}

}  // namespace

Gate::Gate(Site site) : site_(std::move(site)), token_(NewSecret()), one_time_code_(NewSecret()) {}

std::string Gate::AddressOf(const std::string& path) const {
  return fmt::format("http://127.0.0.1:{}/{}", port_.load(), path);
}

http::Page Gate::Answer(const http::Request& request) {
  http::Page page = Decide(request);
  page.headers.insert({{"Content-Security-Policy", kContentPolicy},
                       {"Cache-Control", "no-store"},
                       {"Cross-Origin-Opener-Policy", "same-origin"},
                       {"Cross-Origin-Resource-Policy", "same-origin"},
                       {"Referrer-Policy", "same-origin"},
                       {"X-Content-Type-Options", "nosniff"}});
  return page;
}

http::Page Gate::Decide(const http::Request& request) {
  const uint16_t port = port_;
  if (request.host != fmt::format("127.0.0.1:{}", port) && request.host != fmt::format("localhost:{}", port))
    return {http::kForbidden, fmt::format("The dashboard answers only as 127.0.0.1:{}.\n", port)};
  if ((request.is_post || !request.origin.empty()) && request.origin != "http://" + request.host)
    return {http::kForbidden, "The dashboard answers only its own pages.\n"};

  const std::string_view path = std::string_view(request.path).substr(request.path.empty() ? 0 : 1);
  const size_t slash = path.find('/');
  const bool has_token = IsSecret(path.substr(0, slash), token_);
  if (has_token && slash != std::string_view::npos) return site_(request, path.substr(slash + 1));
  if (has_token || (IsSecret(path, one_time_code_) && IsOwnConnection(request.client_port, port) &&
                    !is_code_used_.exchange(true)))
    return {.status = http::kSeeOther, .headers = {{"Location", fmt::format("/{}/", token_)}}};
  return {http::kForbidden, "Open the address that `kubectl edgejobs dashboard` has printed.\n"};
}

}  // namespace edgejobs::cli::dashboard
