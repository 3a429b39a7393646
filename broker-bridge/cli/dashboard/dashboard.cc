#include <memory>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/dashboard/gate.h"
#include "broker-bridge/cli/dashboard/site.h"
#include "broker-bridge/cli/views/follower.h"
#include "common/async/subprocess.h"

namespace edgejobs::cli {
namespace {

struct DashboardOptions {
  int64_t port = 0;
  bool no_browser = false;
  bool read_only = false;
};

// The browser may be started by this, and must outlive the dashboard.
void OpenBrowser(const std::string& address) {
  const auto opened = RunCommand(
      {.arguments = {"sh", "-c", R"(command -v xdg-open && { xdg-open "$0" >/dev/null 2>&1 & })", address},
       .environment = {{kTokenVariable, ""}}});
  if (!opened || opened->exit_code != 0)
    fmt::print(stderr, "warning: there is no xdg-open, so open that address yourself\n");
}

Result<> Serve(const SharedOptions& shared, const DashboardOptions& options) {
  const auto access = PrepareToFollow(shared);
  if (!access) return Forward(access);
  EventLoop loop;
  loop.StopOnSignals();
  std::stop_source stop;
  dashboard::LiveFleet fleet(loop, *access, options.read_only);
  dashboard::Site site(fleet, shared, *access, stop.get_token());
  dashboard::Gate gate(std::bind_front(&dashboard::Site::Answer, &site));
  http::Server server(std::bind_front(&dashboard::Gate::Answer, &gate));
  const auto port = server.ListenOnLoopback(static_cast<uint16_t>(options.port));
  if (!port) return Forward(port);
  gate.SetPort(*port);

  fmt::print("{}\n", gate.Address());
  (void)std::fflush(stdout);
  fmt::print(stderr, "Whoever has this address acts as you. Press Ctrl-C to stop the dashboard.\n");
  if (!options.no_browser) OpenBrowser(gate.OneTimeAddress());
  loop.Run();
  stop.request_stop();
  return {};
}

}  // namespace

Command DeclareDashboard(CommandLine& program) {
  const auto options = std::make_shared<DashboardOptions>();
  CommandLine& line = program.Subcommand("dashboard", "Show the nodes, rollouts and requests in a browser");
  line.Details(
      "It serves on 127.0.0.1 with your kubeconfig, and prints its address. The cluster needs nothing more.");
  line.Add("port", "The port; 0 takes a free one", options->port, 0, UINT16_MAX);
  line.Add("no-browser", "Only print the address", options->no_browser);
  line.Add("read-only", "Allow no action", options->read_only);
  return {line, [options](const SharedOptions& shared) { return Serve(shared, *options); }};
}

}  // namespace edgejobs::cli
