#include "edgecore/control/socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>

namespace edgejobs::control {
namespace {

constexpr const char* kSocketName = "agent.sock";
constexpr size_t kMessageBytesMax = size_t{4} << 20;
constexpr int kBacklog = 8;
constexpr Duration kClientSilenceMax = 1s;
constexpr Duration kAcceptRetryWait = 20ms;

// Each call on the socket blocks for `timeout` at most. An address holds only 107 bytes, so it names the
// directory by a descriptor.
Result<Descriptor> OpenSocket(const std::string& state_directory, std::string_view verb, Duration timeout,
                              int (*attach)(int, const sockaddr*, socklen_t)) {
  const std::string path = fmt::format("{}/{}", state_directory, kSocketName);
  const Descriptor directory(open(state_directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!directory) return SystemError(verb, path);
  Descriptor end(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (timeout == 0s ? SOCK_NONBLOCK : 0), 0));
  const timeval limit{.tv_sec = static_cast<time_t>(WholeSeconds(timeout))};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(end.Get(), SOL_SOCKET, option, &limit, sizeof limit);
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("/proc/self/fd/{}/{}", directory.Get(), kSocketName)
      .copy(address.sun_path, sizeof address.sun_path - 1);
  // On Linux, the file that bind makes takes this mode.
  if (!end || fchmod(end.Get(), kPrivateFile) != 0 ||
      attach(end.Get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return SystemError(verb, path);
  }
  return end;
}

// Adds what has arrived to `text`. Gives nothing if the rest of the message has yet to come.
std::optional<Result<Json>> Receive(const Descriptor& end, std::string& text) {
  std::array<char, 4096> chunk{};
  while (text.size() <= kMessageBytesMax) {
    const ssize_t count = recv(end.Get(), chunk.data(), chunk.size(), 0);
    if (count < 0 && errno == EAGAIN) return std::nullopt;
    if (count < 0) return SystemError("read", kSocketName);
    if (count == 0) return Json::Parse(text);
    text.append(chunk.data(), count);
  }
  return Invalid("the message is over the limit of {} KiB", kMessageBytesMax >> 10);
}

bool IsTrusted(const Descriptor& client) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(client.Get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == 0 || peer.uid == geteuid());
}

}  // namespace

Result<std::unique_ptr<Server>> Server::Open(EventLoop& loop, const std::string& state_directory,
                                             Handler handler) {
  unlink(fmt::format("{}/{}", state_directory, kSocketName).c_str());
  auto listener = OpenSocket(state_directory, "listen on", /*timeout=*/0s, bind);
  if (!listener) return Forward(listener);
  if (listen(listener->Get(), kBacklog) != 0) return SystemError("listen on", kSocketName);
  return std::unique_ptr<Server>(new Server(loop, *std::move(listener), std::move(handler)));
}

Server::Server(EventLoop& loop, Descriptor listener, Handler handler)
    : listener_(std::move(listener)),
      handler_(std::move(handler)),
      watch_(loop, [this] { OnReady(); }),
      timeout_(loop, [this] { OnTimeout(); }) {
  AwaitClient();
}

void Server::AwaitClient() {
  watch_.Set(listener_.Get(), DescriptorWatch::For::kReading);
  timeout_.Cancel();
  client_ = Descriptor();
  request_ = std::string();
  unsent_ = std::string();
}

void Server::OnReady() {
  timeout_.SetAfter(kClientSilenceMax);
  if (!client_) return Accept();
  unsent_.empty() ? ReadRequest() : WriteReply();
}

void Server::OnTimeout() {
  // If the socket is ready, it is the loop that was slow, and OnReady comes next.
  pollfd client{client_.Get(), static_cast<short>(unsent_.empty() ? POLLIN : POLLOUT), 0};
  if (poll(&client, 1, 0) > 0) return;
  if (!client_ || !unsent_.empty()) return AwaitClient();
  errno = EAGAIN;
  Reply(SystemError("read", kSocketName));
}

void Server::Accept() {
  client_ = Descriptor(accept4(listener_.Get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!client_) {
    // The agent may be out of descriptors, and the listener would stay ready.
    watch_.Cancel();
    return timeout_.SetAfter(kAcceptRetryWait);
  }
  if (!IsTrusted(client_)) return Reply(Fail(ErrorKind::kDenied, "only root may ask the agent"));
  watch_.Set(client_.Get(), DescriptorWatch::For::kReading);
  ReadRequest();
}

void Server::ReadRequest() {
  if (const auto request = Receive(client_, request_)) Reply(*request ? handler_(**request) : *request);
}

void Server::Reply(const Result<Json>& reply) {
  unsent_ = (reply ? *reply : Json::Object({{"error", reply.error().message}})).Dump();
  watch_.Set(client_.Get(), DescriptorWatch::For::kWriting);
  timeout_.SetAfter(kClientSilenceMax);
  WriteReply();
}

void Server::WriteReply() {
  const ssize_t count = send(client_.Get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  if (count < 0 ? errno != EAGAIN : unsent_.erase(0, count).empty()) AwaitClient();
}

Result<Json> Ask(const std::string& state_directory, JsonView request, Duration timeout) {
  const auto agent = OpenSocket(state_directory, "connect to", timeout, connect);
  if (!agent && agent.error().kind == ErrorKind::kDenied)
    return Fail(ErrorKind::kDenied, "{}; run this as root", agent.error().message);
  if (!agent) {
    return Fail(ErrorKind::kNotFound, "{}; check that the agent is running, and give its --state-dir",
                agent.error().message);
  }
  const std::string text = request.Dump();
  send(agent->Get(), text.data(), text.size(), MSG_NOSIGNAL);
  shutdown(agent->Get(), SHUT_WR);
  std::string received;
  Result<Json> reply = Receive(*agent, received).value_or(Invalid("no reply"));
  if (!reply)
    return Fail(ErrorKind::kUnavailable, "the agent did not answer within {} s", WholeSeconds(timeout));
  if ((*reply)["error"].Exists()) return Invalid("{}", (*reply)["error"].String());
  return reply;
}

}  // namespace edgejobs::control
