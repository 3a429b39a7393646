#include "edgecore/control/socket.h"

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <thread>

#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::control {
namespace {

class ControlSocket : public testing::Test {
 protected:
  Result<Json> AskWhileServing(const Json& request) {
    Result<Json> reply;
    std::thread asker([&] {
      reply = Ask(state_.Path(), request, 5min);
      loop_.Stop();
    });
    loop_.Run();
    asker.join();
    return reply;
  }

  Descriptor Connect() const {
    sockaddr_un address{.sun_family = AF_UNIX};
    state_.Path("agent.sock").copy(address.sun_path, sizeof address.sun_path - 1);
    Descriptor client(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    EXPECT_EQ(connect(client.Get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    return client;
  }

  const test::TempDir state_;
  EventLoop loop_;
  // Replies with the request itself.
  const std::unique_ptr<Server> server_ =
      test::Must(Server::Open(loop_, state_.Path(), [](JsonView request) { return Json(request); }));
};

TEST_F(ControlSocket, CarriesMessagesLargerThanTheSocketsBuffer) {
  const std::string text(size_t{1} << 20, 'x');
  EXPECT_TRUE(test::Must(AskWhileServing(Json::Object({{"text", text}})))["text"].String() == text);
}

TEST_F(ControlSocket, ServesTheNextClientAfterOneThatIsSilentOrHangsUp) {
  const Descriptor silent = Connect();
  Connect();
  EXPECT_EQ(test::Must(AskWhileServing(Json::Object({{"text", "next"}})))["text"].String(), "next");

  std::string told(256, '\0');
  ASSERT_GT(recv(silent.Get(), told.data(), told.size(), 0), 0);
  EXPECT_THAT(told, testing::HasSubstr("cannot read agent.sock"));
}

}  // namespace
}  // namespace edgejobs::control
