#include "common/mqtt/paho/socket.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <map>

#include "common/base/text.h"

namespace edgejobs::mqtt {
namespace {

template <typename Value>
bool ReadOption(int socket, int level, int name, Value& value) {
  socklen_t size = sizeof value;
  return getsockopt(socket, level, name, &value, &size) == 0;
}

void TurnOn(int socket, int tcp_option) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, tcp_option, &on, sizeof on);
}

// By its path, since another thread may open or close the descriptor meanwhile, and ThreadSanitizer forbids
// fstat then.
ino_t InodeOf(int descriptor) {
  struct stat status {};
  return stat(("/proc/self/fd/" + std::to_string(descriptor)).c_str(), &status) == 0 ? status.st_ino : 0;
}

bool IsCandidate(int descriptor, uint16_t port) {
  // Unlike getpeername, SO_PEERNAME answers while the handshake lasts. IPv6 has its port in the same place.
  sockaddr_in peer{};
  int no_delay = 0;
  return ReadOption(descriptor, SOL_SOCKET, SO_PEERNAME, peer) && ntohs(peer.sin_port) == port &&
         ReadOption(descriptor, IPPROTO_TCP, TCP_NODELAY, no_delay) && no_delay == 0;
}

std::map<ino_t, int> Candidates(uint16_t port) {
  std::map<ino_t, int> found;
  DIR* folder = opendir("/proc/self/fd");
  if (folder == nullptr) return found;
  while (const dirent* entry = readdir(folder)) {
    const auto descriptor = static_cast<int>(ParseInteger(entry->d_name).value_or(-1));
    if (!IsCandidate(descriptor, port)) continue;
    const ino_t inode = InodeOf(descriptor);
    // The number may have passed to another file just before we read the inode.
    if (IsCandidate(descriptor, port)) found.emplace(inode, descriptor);
  }
  closedir(folder);
  return found;
}

}  // namespace

PahoSocket::Finder::Finder(uint16_t port) : port_(port) {
  for (const auto& [inode, descriptor] : Candidates(port)) earlier_.insert(inode);
}

PahoSocket PahoSocket::Finder::Look() const {
  PahoSocket found;
  for (const auto& [inode, descriptor] : Candidates(port_)) {
    if (earlier_.contains(inode)) continue;
    // A copy stays this socket when Paho closes its own and the number is used again.
    Descriptor copy(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
    if (!copy || InodeOf(copy.Get()) != inode) continue;
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    TurnOn(copy.Get(), TCP_NODELAY);
    found.socket_ = std::move(copy);
    break;
  }
  return found;
}

PahoSocket::PahoSocket(const Descriptor& socket) : socket_(fcntl(socket.Get(), F_DUPFD_CLOEXEC, 0)) {}

void PahoSocket::AcknowledgeNow() const {
  if (socket_) TurnOn(socket_.Get(), TCP_QUICKACK);
}

bool PahoSocket::HasMoved() {
  tcp_info info{};
  if (!socket_ || !ReadOption(socket_.Get(), IPPROTO_TCP, TCP_INFO, info)) return false;
  const bool received = std::exchange(bytes_received_, info.tcpi_bytes_received) != info.tcpi_bytes_received;
  const bool sent = std::exchange(bytes_acknowledged_, info.tcpi_bytes_acked) != info.tcpi_bytes_acked;
  // The kernel of a frozen broker acknowledges too, so a finished upload proves nothing.
  return received || (sent && info.tcpi_unacked > 0);
}

bool PahoSocket::HasUnread() const {
  int bytes = 0;
  return socket_ && ioctl(socket_.Get(), FIONREAD, &bytes) == 0 && bytes > 0;
}

void PahoSocket::Abort() const {
  if (socket_) shutdown(socket_.Get(), SHUT_RDWR);
}

}  // namespace edgejobs::mqtt
