#include "edgecore/containerd/sockets.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/base/yaml.h"

namespace edgejobs::containerd {
namespace {

constexpr size_t kPathBytesMax = sizeof(sockaddr_un::sun_path) - 1;

}  // namespace

std::vector<std::string> UsualSockets() {
  return {"/run/k3s/containerd/containerd.sock", "/run/k0s/containerd.sock",
          "/var/snap/microk8s/common/run/containerd.sock", "/run/containerd/containerd.sock"};
}

std::optional<std::string> SocketOfEdgeCore(const std::string& config_path) {
  const Json config = ParseYaml(ReadFile(config_path).value_or("")).value_or(Json());
  const JsonView edged = config["modules"]["edged"];
  if (edged["enable"].IsBool() && !edged["enable"].Bool()) return std::nullopt;
  // The second is the key of older releases.
  for (const JsonView endpoint :
       {edged["tailoredKubeletConfig"]["containerRuntimeEndpoint"], edged["remoteRuntimeEndpoint"]}) {
    if (auto socket = ReadSocketAddress(endpoint.String())) return *std::move(socket);
  }
  return std::nullopt;
}

bool IsOfAnotherRuntime(std::string_view socket) {
  constexpr std::array kNames{"/crio.sock", "/cri-dockerd.sock", "/dockershim.sock", "/isulad.sock"};
  return std::ranges::any_of(kNames, [&](const char* name) { return socket.ends_with(name); });
}

Descriptor Connect(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, kPathBytesMax);
  Descriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (connect(connection.Get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
    return Descriptor();
  return connection;
}

Result<std::string> FindSocket(const std::vector<std::string>& candidates) {
  const std::string* denied = nullptr;
  for (const std::string& path : candidates) {
    const int refusal = Connect(path) ? 0 : errno;
    // EAGAIN comes from a server that is only busy.
    if (refusal == 0 || refusal == EAGAIN) return path;
    if (refusal == EACCES && denied == nullptr) denied = &path;
  }
  if (denied != nullptr) {
    return Fail(ErrorKind::kDenied, "the agent may not use {}; run it as root, or grant its user the socket",
                *denied);
  }
  return Fail(ErrorKind::kUnavailable,
              "containerd is not listening at {}; start it, or name its socket with --runtime-socket",
              Join(candidates, " or "));
}

Result<std::string> ReadSocketAddress(std::string_view address) {
  constexpr std::string_view kScheme = "unix://";
  if (address.starts_with(kScheme)) address.remove_prefix(kScheme.size());
  if (address.empty() || address.find("://") != std::string_view::npos) {
    return Invalid("it must be the path of a Unix socket");
  }
  if (address.size() > kPathBytesMax) return Invalid("a socket's path has at most {} bytes", kPathBytesMax);
  return std::string(address);
}

}  // namespace edgejobs::containerd
