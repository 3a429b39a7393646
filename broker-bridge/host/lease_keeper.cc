#include "broker-bridge/host/lease_keeper.h"

#include <optional>

#include "common/base/log.h"

namespace edgejobs::bridge {
namespace {

constexpr Duration kLookGap = 1s;

}  // namespace

LeaseKeeper::LeaseKeeper(EventLoop& loop, kube::Access access, kube::ElectionOptions options,
                         kube::ElectionHandlers handlers, int stuck_seconds_max)
    : options_(std::move(options)),
      handlers_(std::move(handlers)),
      stuck_seconds_max_(stuck_seconds_max),
      guard_(loop),
      thread_([this, access = std::move(access)] { Run(access); }) {}

LeaseKeeper::~LeaseKeeper() {
  own_loop_.Stop();
  thread_.join();
}

void LeaseKeeper::Run(const kube::Access& access) {
  kube::Client client(own_loop_, access);
  bool leading = false;
  const auto tell = [&](bool leads) {
    if (std::exchange(leading, leads) != leads) guard_.Post(leads ? handlers_.on_leading : handlers_.on_lost);
  };
  const kube::ElectionHandlers handlers{.on_leading = [&] { tell(true); },
                                        .on_lost = [&] { tell(false); },
                                        .on_reach = [this](bool reaches) { reaches_lease_ = reaches; }};
  std::optional<kube::LeaderElection> election(std::in_place, client, options_, handlers);

  // It counts looks and not time, so that a pause of the whole process is not taken for a stuck loop.
  Timer look(own_loop_, [&] {
    look.SetAfter(kLookGap);
    const int unanswered = unanswered_++;
    if (unanswered == 0) guard_.Post([this] { unanswered_ = 0; });
    if (unanswered == 0 && !election) election.emplace(client, options_, handlers);
    if (unanswered < stuck_seconds_max_ || !election) return;
    log::Error("the event loop has been stuck for {} s, so this bridge leaves the Lease to another",
               unanswered);
    tell(false);
    election->Release();
    election.reset();
    reaches_lease_ = false;
  });
  look.SetAfter(kLookGap);
  own_loop_.Run();
  if (election) election->Release();
}

}  // namespace edgejobs::bridge
