#include "tests/support/mosquitto.h"

#include <pwd.h>
#include <unistd.h>

#include <stdexcept>

namespace edgejobs::test {

Mosquitto::Mosquitto(const std::string& settings) {
  // As root it would otherwise become a user who cannot read our files.
  folder_.Write("mosquitto.conf", fmt::format("user {}\nallow_anonymous true\nlistener {} 127.0.0.1\n{}\n",
                                              getpwuid(getuid())->pw_name, port_, settings));
  Start();
}

void Mosquitto::Start() {
  server_.reset();
  server_.emplace(Argv{"mosquitto", "-c", folder_.Path("mosquitto.conf")});
  if (!server_->EventuallyPrints(" running\n")) throw std::runtime_error(server_->Output());
}

std::string Mosquitto::Address() const { return fmt::format("mqtt://127.0.0.1:{}", port_); }

}  // namespace edgejobs::test
