#include "edgecore/control/socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <future>

namespace edgejobs::control {
namespace {

constexpr const char* kSocketName = "agent.sock";
constexpr size_t kMessageBytesMax = size_t{4} << 20;
constexpr int kBacklog = 8;
constexpr Duration kRequestPatience = 1s;
constexpr Duration kPollInterval = 20ms;

void SetPatience(const Descriptor& end, Duration patience) {
  const timeval limit{.tv_sec = static_cast<time_t>(WholeSeconds(patience))};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(end.Get(), SOL_SOCKET, option, &limit, sizeof limit);
}

// An address holds only 107 bytes, so it names the folder by a descriptor.
Result<Descriptor> OpenSocket(const std::string& state_folder, std::string_view verb, Duration patience,
                              int (*attach)(int, const sockaddr*, socklen_t)) {
  const std::string path = fmt::format("{}/{}", state_folder, kSocketName);
  const Descriptor folder(open(state_folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!folder) return SystemError(verb, path);
  Descriptor end(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  SetPatience(end, patience);
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("/proc/self/fd/{}/{}", folder.Get(), kSocketName)
      .copy(address.sun_path, sizeof address.sun_path - 1);
  // On Linux, the file that bind makes takes this mode.
  if (!end || fchmod(end.Get(), kPrivateFile) != 0 ||
      attach(end.Get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return SystemError(verb, path);
  }
  return end;
}

void SendAndClose(const Descriptor& end, JsonView message) {
  const std::string text = message.Dump();
  send(end.Get(), text.data(), text.size(), MSG_NOSIGNAL);
  shutdown(end.Get(), SHUT_WR);
}

Result<Json> Receive(const Descriptor& end) {
  std::string text;
  std::array<char, 4096> chunk{};
  while (text.size() <= kMessageBytesMax) {
    const ssize_t count = recv(end.Get(), chunk.data(), chunk.size(), 0);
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

Result<std::unique_ptr<Server>> Server::Open(EventLoop& loop, const std::string& state_folder,
                                             Handler handler) {
  unlink(fmt::format("{}/{}", state_folder, kSocketName).c_str());
  auto listener = OpenSocket(state_folder, "listen on", /*patience=*/0s, bind);
  if (!listener) return Forward(listener);
  if (listen(listener->Get(), kBacklog) != 0) return SystemError("listen on", kSocketName);
  return std::unique_ptr<Server>(new Server(loop, *std::move(listener), std::move(handler)));
}

Server::Server(EventLoop& loop, Descriptor listener, Handler handler)
    : loop_(loop),
      listener_(std::move(listener)),
      handler_(std::make_shared<Handler>(std::move(handler))),
      thread_([this](const std::stop_token& stop) { Serve(stop); }) {}

Server::~Server() {
  thread_.request_stop();
  shutdown(listener_.Get(), SHUT_RDWR);
}

void Server::Serve(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const Descriptor client(accept4(listener_.Get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!client) {
      if (!stop.stop_requested()) std::this_thread::sleep_for(kPollInterval);
      continue;
    }
    SetPatience(client, kRequestPatience);
    const auto reply = Answer(client, stop);
    SendAndClose(client, reply ? *reply : Json::Object({{"error", reply.error().message}}));
  }
}

Result<Json> Server::Answer(const Descriptor& client, const std::stop_token& stop) {
  if (!IsTrusted(client)) return Fail(ErrorKind::kDenied, "only root may ask the agent");
  const auto request = Receive(client);
  if (!request) return Forward(request);
  const auto promise = std::make_shared<std::promise<Result<Json>>>();
  auto answer = promise->get_future();
  loop_.Post([promise, request = *request, weak = std::weak_ptr(handler_)] {
    if (const auto handler = weak.lock()) promise->set_value((*handler)(request));
  });
  while (answer.wait_for(kPollInterval) != std::future_status::ready) {
    if (stop.stop_requested()) return Fail(ErrorKind::kUnavailable, "the agent is stopping");
  }
  return answer.get();
}

Result<Json> Ask(const std::string& state_folder, JsonView request, Duration patience) {
  const auto agent = OpenSocket(state_folder, "connect to", patience, connect);
  if (!agent && agent.error().kind == ErrorKind::kDenied)
    return Fail(ErrorKind::kDenied, "{}; run this as root", agent.error().message);
  if (!agent) {
    return Fail(ErrorKind::kNotFound, "{}; see that the agent runs, and give its --state-dir",
                agent.error().message);
  }
  SendAndClose(*agent, request);
  auto reply = Receive(*agent);
  if (!reply)
    return Fail(ErrorKind::kUnavailable, "the agent did not answer within {} s", WholeSeconds(patience));
  if ((*reply)["error"].Exists()) return Invalid("{}", (*reply)["error"].String());
  return reply;
}

}  // namespace edgejobs::control
