// edgejobs-transfer: the agent's helper that moves images and checks their signatures. It runs only while a
// job needs it, so that its libraries cost the idle agent no memory.
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "common/base/heap.h"
#include "edgecore/containerd/sockets.h"
#include "edgecore/host/process.h"
#include "edgecore/transfer/image_transfer.h"
#include "edgecore/transfer/share_server.h"
#include "edgecore/transfer/verification.h"

namespace edgejobs::transfer {
namespace {

constexpr int kExitWrongUse = 2;

[[noreturn]] void Pull() {
  const pull::PullOrder order = pull::ReadPullOrder(ReadLine());
  const Permits permits;
  TransferImage(order, permits);
  std::_Exit(0);
}

// It waits for the agent to end it, so that its exit cannot overtake its answer.
[[noreturn]] void Verify() {
  for (;;) WriteLine(ToLine(VerifyImage(pull::ReadVerifyOrder(ReadLine()))));
}

[[noreturn]] void Share() {
  const pull::ShareOrder order = pull::ReadShareOrder(ReadLine());
  const Result<std::string> socket = containerd::FindSocket(order.sockets);
  ShareServer server(PrivateKey::FromText(order.node_key).value(), socket.value_or(""));
  server.SetTickets(pull::ReadShare(ReadLine()));
  const auto addresses = socket ? server.Listen(order.address) : Forward(socket);
  WriteLine(ToLine(addresses ? pull::ShareReport{*addresses}
                             : pull::ShareReport{.failure = addresses.error().message}));
  for (;;) server.SetTickets(pull::ReadShare(ReadLine()));
}

int Main(std::string_view mode) {
  UseOneHeap();
  edgecore::UseOwnResolver();
  std::signal(SIGPIPE, SIG_IGN);
  if (mode == "pull") Pull();
  if (mode == "verify") Verify();
  if (mode == "share") Share();
  fmt::print(stderr,
             "edgejobs-transfer is a helper of edgejobs-edgecore, which starts it when a job needs it\n");
  return kExitWrongUse;
}

}  // namespace
}  // namespace edgejobs::transfer

int main(int argc, char** argv) { return edgejobs::transfer::Main(argc == 2 ? argv[1] : ""); }
