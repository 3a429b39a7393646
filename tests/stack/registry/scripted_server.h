#pragma once

#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <mutex>
#include <thread>

#include "tests/support/free_port.h"
#include "tests/support/socket.h"

namespace edgejobs::test {

inline std::string HttpReply(int status, std::string_view header = "Server: test",
                             std::string_view body = {}) {
  return fmt::format("HTTP/1.1 {} -\r\n{}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}", status,
                     header, body.size(), body);
}

// Plain HTTP on 127.0.0.1, for what the stack's registries do not do: tokens, redirects and nonsense.
class ScriptedServer {
 public:
  using Script = std::function<std::string(const std::string& request)>;

  explicit ScriptedServer(Script script) : script_(std::move(script)), thread_([this] { Serve(); }) {}
  ~ScriptedServer() {
    shutdown(listener_.Get(), SHUT_RDWR);
    thread_.join();
  }

  std::string Address() const { return fmt::format("127.0.0.1:{}", port_); }

  // Every request so far.
  std::string Heard() const {
    const std::lock_guard lock(mutex_);
    return heard_;
  }

 private:
  static constexpr char kTlsHandshake = 0x16;

  static bool IsWhole(const std::string& request) {
    constexpr std::string_view kLength = "Content-Length: ";
    const size_t head = request.find("\r\n\r\n");
    if (head == std::string::npos) return request.starts_with(kTlsHandshake);
    const size_t length = request.find(kLength);
    return length > head || request.size() >= head + 4 + std::stoul(request.substr(length + kLength.size()));
  }

  // Empty if the client leaves first.
  static std::string ReadRequest(const Descriptor& client) {
    std::string request;
    while (!IsWhole(request)) {
      std::array<char, 16384> buffer{};
      const ssize_t count = read(client.Get(), buffer.data(), buffer.size());
      if (count <= 0) return "";
      request.append(buffer.data(), count);
    }
    return request;
  }

  void Serve() {
    while (const Descriptor client{accept(listener_.Get(), nullptr, nullptr)}) {
      const std::string request = ReadRequest(client);
      if (request.empty()) continue;
      if (request[0] == kTlsHandshake) {
        // As a real registry answers. containerd 1.7 turns to plain HTTP only on such an answer.
        SendAll(client, HttpReply(400));
        continue;
      }
      const std::lock_guard lock(mutex_);
      heard_ += request;
      SendAll(client, script_(request));
    }
  }

  const int port_ = FreePort();
  const Descriptor listener_ = ListenOn(port_);
  const Script script_;
  mutable std::mutex mutex_;
  std::string heard_;
  std::thread thread_;
};

}  // namespace edgejobs::test
