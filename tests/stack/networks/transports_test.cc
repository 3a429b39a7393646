#include "tests/support/faults/fixture.h"
#include "tests/support/free_port.h"

namespace edgejobs::test {
namespace {

using testing::HasSubstr;
using Transports = FaultTest;

constexpr std::string_view kWebSocketListener = R"(
listener {0} 127.0.0.1
socket_domain ipv4
protocol websockets
cafile {1}/ca.crt
certfile {1}/broker.crt
keyfile {1}/broker.key
require_certificate true
use_identity_as_username true
)";

TEST_F(Transports, ANodeOnWssFinishesAJob) {
  const int port = FreePort();
  const std::string address = fmt::format("wss://127.0.0.1:{}", port);
  rig_.Append("broker", "fleet/mosquitto.conf", fmt::format(kWebSocketListener, port, stack_.Path("fleet")));
  rig_.SetBroker("edge-1", "addresses", Json::Array({address}));
  rig_.Start("broker");
  rig_.Start("edge-1");
  CreateJob({"edge-1"});
  ExpectJobSucceeds();
  EXPECT_THAT(Log("edge-1"), HasSubstr("connected to the broker at " + address));
}

TEST_F(Transports, ANodeBehindAConnectProxyFinishesAJobThoughTheProxyRestarts) {
  const TempDir folder;
  const int port = FreePort();
  const std::string config =
      fmt::format("Port {}\nListen 127.0.0.1\nLogLevel Connect\nBasicAuth device word\n", port);
  const Argv command = {"tinyproxy", "-d", "-c", folder.Write("tinyproxy.conf", config)};
  std::optional<Process> proxy(std::in_place, command);
  rig_.SetBroker("edge-1", "proxy", fmt::format("http://device:word@127.0.0.1:{}", port));
  rig_.Start("edge-1");
  CreateStalledJob({"edge-1"});
  proxy.emplace(command);
  registry_.Pass();
  ExpectJobSucceeds();
  EXPECT_TRUE(proxy->EventuallyPrints("CONNECT 127.0.0.1:"));
}

}  // namespace
}  // namespace edgejobs::test
