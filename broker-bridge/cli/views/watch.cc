#include "broker-bridge/cli/views/watch.h"

#include <memory>
#include <string>

namespace edgejobs::cli {
namespace {

constexpr Duration kTimeoutMax = 365 * 24h;

struct WatchOptions {
  std::string job;
  FollowOptions follow;
};

Result<> Watch(const SharedOptions& shared, const WatchOptions& options) {
  auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  kube::BlockingClient client(*std::move(access));
  const auto follow = [&](const auto& found) {
    return found ? Follow(shared, *found, options.follow) : Forward(found);
  };
  return NamesPlan(options.job) ? follow(FindPlan(client, options.job))
                                : follow(FindJob(client, options.job));
}

}  // namespace

void FollowOptions::Declare(CommandLine& line) {
  output.Declare(line);
  line.Add("timeout", "Stop waiting after this long, and leave it running; 0 means no limit", timeout, 0s,
           kTimeoutMax);
}

Command DeclareWatch(CommandLine& program) {
  CommandLine& line =
      program.Subcommand("watch", "Follow a job or a plan until it ends, and exit with 1 if it fails");
  const auto options = std::make_shared<WatchOptions>();
  line.Add("job", kJobOrPlanArgumentHelp, options->job).ValueName("JOB|PLAN").Positional().Required();
  options->follow.Declare(line);
  return {line, [options](const SharedOptions& shared) { return Watch(shared, *options); }};
}

}  // namespace edgejobs::cli
