#pragma once

#include <gtest/gtest.h>

#include <list>

#include "common/mqtt/client.h"
#include "tests/stack/mqtt/brokers.h"

namespace edgejobs::mqtt {

// A link, and what it told its handlers.
struct Peer {
  bool up = false;
  int attempts = 0;
  int ups = 0;
  std::vector<Publication> messages;
  std::unique_ptr<Client> link;
};

// Runs links on one loop, and keeps the log for the test to read. It is shown if the test fails.
class LinkTest : public ::testing::Test {
 protected:
  LinkTest();
  ~LinkTest() override;

  // A peer's will goes to "will/<its client identifier>", retained.
  Peer& Open(ClientSettings settings);
  // Also waits for it to come up, and throws if it does not.
  Peer& Connect(ClientSettings settings);

  [[nodiscard]] bool RunUntil(const std::function<bool()>& holds);
  [[nodiscard]] bool RunUntilLogged(std::string_view text);
  std::string Log() const { return folder_.Read("log"); }
  size_t TimesLogged(std::string_view text) const;

  // Whether a message to "echo" comes back. The peer must subscribe to it.
  [[nodiscard]] bool Echoes(Peer& peer);

  test::TempDir folder_;

 private:
  Descriptor real_errors_;
  EventLoop loop_;
  std::list<Peer> peers_;
};

ClientSettings Plain(const std::string& address, const std::string& id = "device",
                     const std::vector<std::string>& filters = {"echo"});
// With the certificate of "device".
ClientSettings Secure(const std::string& scheme_and_host, int port);

}  // namespace edgejobs::mqtt
