#include "tests/stack/mqtt/brokers.h"

#include <sys/socket.h>
#include <unistd.h>

#include <stdexcept>

#include "tests/support/socket.h"

namespace edgejobs::test {
namespace {

enum PacketType { kConnect = 1, kConnAck = 2, kPublish = 3, kSubscribe = 8, kSubAck = 9 };

std::string Packet(PacketType type, const std::string& body) {
  std::string packet{static_cast<char>(type << 4)};
  size_t size = body.size();
  for (; size > 127; size >>= 7) packet += static_cast<char>(size % 128 + 128);
  return packet + static_cast<char>(size) + body;
}

bool Receive(const Descriptor& socket, void* bytes, size_t count) {
  return count == 0 || recv(socket.Get(), bytes, count, MSG_WAITALL) == static_cast<ssize_t>(count);
}

}  // namespace

const Certificates& Certificates::Shared() {
  static const Certificates certificates;
  return certificates;
}

Certificates::Certificates() {
  MustRun(Concat(NewKey("ca"), {"-x509", "-out", folder_.Path("ca.crt")}));
  MustRun(Concat(NewKey("stranger"), {"-x509", "-out", folder_.Path("stranger.crt")}));
  Issue("device", "DNS:device", 1);
  Issue("broker", "DNS:localhost,DNS:both.test,IP:127.0.0.1,IP:::1", 1);
  Issue("expired", "IP:127.0.0.1", 0);  // OpenSSL 3.5 refuses a negative number of days.
  Issue("elsewhere", "DNS:elsewhere.invalid,IP:127.0.0.2", 1);
}

Argv Certificates::NewKey(const std::string& name) const {
  return Concat(Words("openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=" + name),
                {"-keyout", folder_.Path(name + ".key")});
}

void Certificates::Issue(const std::string& name, const std::string& hosts, int days) const {
  const std::string request = MustRun(Concat(NewKey(name), {"-addext", "subjectAltName=" + hosts}));
  MustRun(Concat(Words(fmt::format("openssl x509 -req -copy_extensions copy -days {}", days)),
                 {"-CA", folder_.Path("ca.crt"), "-CAkey", folder_.Path("ca.key"), "-out",
                  folder_.Path(name + ".crt")}),
          request);
}

std::string Certificates::Listener(int port, const std::string& identity, const std::string& address) const {
  return fmt::format(
      "listener {0} {3}\ncafile {1}/ca.crt\ncertfile {1}/{2}.crt\nkeyfile {1}/{2}.key\n"
      "require_certificate true\n",
      port, folder_.Path(), identity, address);
}

OddBroker::OddBroker(Habits habits) : habits_(habits), listener_(ListenOn(port_)) {
  thread_ = std::thread([this] {
    while (const Descriptor client{accept4(listener_.Get(), nullptr, nullptr, SOCK_CLOEXEC)}) Serve(client);
  });
}

OddBroker::~OddBroker() {
  shutdown(listener_.Get(), SHUT_RDWR);
  thread_.join();
}

std::string OddBroker::Address() const { return fmt::format("mqtt://127.0.0.1:{}", port_); }

void OddBroker::Serve(const Descriptor& client) {
  // The tests' packets are under 128 bytes, so one byte holds the size.
  for (unsigned char type = 0, size = 0; Receive(client, &type, 1) && Receive(client, &size, 1);) {
    std::string body(size, '\0');
    if (!Receive(client, body.data(), size) || !Answer(client, type >> 4, body)) return;
  }
}

bool OddBroker::Answer(const Descriptor& client, int type, const std::string& body) {
  if (type == kConnect) {
    const bool mqtt5 = body.at(6) == 5;
    if (mqtt5 && habits_.hangs_up_on_mqtt5) return false;
    return SendAll(client, Packet(kConnAck, {0, mqtt5 ? '\1' : '\0'})) && !mqtt5;
  }
  if (type != kSubscribe) return true;
  for (int i = 0; i < habits_.messages_before_suback; ++i) {
    SendAll(client, Packet(kPublish, std::string{0, 1, 't'} + std::string(habits_.payload_bytes, 'x')));
  }
  const char granted = habits_.subscriptions_refused-- > 0 ? '\x80' : '\1';
  return SendAll(client, Packet(kSubAck, body.substr(0, 2) + granted)) && !habits_.drops_after_suback;
}

}  // namespace edgejobs::test
