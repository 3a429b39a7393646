#include "tests/stack/mqtt/link_fixture.h"

#include <fcntl.h>
#include <unistd.h>

#include "tests/support/must.h"
#include "tests/support/run_until.h"
#include "tests/support/strings.h"

namespace edgejobs::mqtt {

LinkTest::LinkTest() : real_errors_(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) {
  const Descriptor log(open(folder_.Write("log", "").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  dup2(log.Get(), STDERR_FILENO);
}

LinkTest::~LinkTest() {
  peers_.clear();
  dup2(real_errors_.Get(), STDERR_FILENO);
  if (HasFailure()) fmt::print(stderr, "{}", Log());
}

Peer& LinkTest::Open(ClientSettings settings) {
  Peer& peer = peers_.emplace_back();
  ClientHandlers handlers;
  handlers.make_will = [&peer, id = settings.client_id] {
    ++peer.attempts;
    return Publication{"will/" + id, "gone", true};
  };
  handlers.on_up = [&peer] {
    EXPECT_FALSE(std::exchange(peer.up, true));
    ++peer.ups;
  };
  handlers.on_down = [&peer] { EXPECT_TRUE(std::exchange(peer.up, false)); };
  handlers.on_message = [&peer](const Publication& message) {
    EXPECT_TRUE(peer.up);
    peer.messages.push_back(message);
  };
  peer.link = test::Must(Client::Open(loop_, std::move(settings), std::move(handlers)));
  return peer;
}

Peer& LinkTest::Connect(ClientSettings settings) {
  Peer& peer = Open(std::move(settings));
  if (!RunUntil([&] { return peer.up; })) throw std::runtime_error("the link did not come up");
  return peer;
}

bool LinkTest::RunUntil(const std::function<bool()>& holds) { return test::RunUntil(loop_, holds); }

bool LinkTest::RunUntilLogged(std::string_view text) {
  return RunUntil([&] { return TimesLogged(text) > 0; });
}

size_t LinkTest::TimesLogged(std::string_view text) const { return test::Occurrences(Log(), text); }

bool LinkTest::Echoes(Peer& peer) {
  const Publication message{"echo", std::to_string(peer.messages.size())};
  peer.link->Publish(message);
  return RunUntil([&] { return !peer.messages.empty() && peer.messages.back() == message; });
}

ClientSettings Plain(const std::string& address, const std::string& id,
                     const std::vector<std::string>& filters) {
  return {.broker = {.addresses = {address}}, .client_id = id, .filters = filters};
}

ClientSettings Secure(const std::string& scheme_and_host, int port) {
  const auto& certificates = test::Certificates::Shared();
  ClientSettings settings = Plain(fmt::format("{}:{}", scheme_and_host, port));
  settings.broker.ca_pem = certificates.Read("ca.crt");
  settings.broker.certificate_pem = certificates.Read("device.crt");
  settings.broker.key_pem = certificates.Read("device.key");
  return settings;
}

}  // namespace edgejobs::mqtt
