#include "broker-bridge/host/bridge.h"

#include <optional>

#include "broker-bridge/host/crd_check.h"
#include "broker-bridge/host/leader_term.h"
#include "broker-bridge/host/lease_keeper.h"
#include "broker-bridge/metrics/pages.h"
#include "common/base/heap.h"
#include "common/base/log.h"
#include "common/base/version.h"

namespace edgejobs::bridge {
namespace {

class Bridge {
 public:
  Bridge(EventLoop& loop, const Options& options, pki::Fleet fleet, kube::Access access)
      : loop_(loop),
        options_(options),
        fleet_(std::move(fleet)),
        access_(std::move(access)),
        client_(loop, access_),
        crd_check_(client_, [this](const Result<>& checked) { checked ? StandBy() : End(checked.error()); }) {
  }

  Result<> Run() {
    if (!options_.http_address.empty()) {
      pages_.emplace(loop_, [this] { return Read(); });
      if (const auto listening = http_.Listen(options_.http_address); !listening)
        return listening.error().In("--http-address");
      log::Info("serving /healthz, /readyz and /metrics on {}", options_.http_address);
    }
    if (!options_.job_selector.empty())
      log::Info("running only the jobs that match {}", options_.job_selector);
    loop_.Run();
    leader_.reset();
    election_.reset();
    return outcome_;
  }

 private:
  void StandBy() {
    election_.emplace(
        loop_, access_, kube::ElectionOptions{options_.lease_namespace, "edgejobs-bridge", options_.identity},
        kube::ElectionHandlers{.on_leading = [this] { Lead(); }, .on_lost = [this] { leader_.reset(); }});
  }

  void Lead() {
    leader_.emplace(loop_, options_, fleet_, access_, counters_, [this](const Error& error) { End(error); });
  }

  metrics::MetricsSnapshot Read() const {
    return {.crds_checked = election_.has_value(),
            .reaches_lease = election_ && election_->ReachesLease(),
            .term = leader_ ? std::optional(leader_->Read()) : std::nullopt,
            .counters = counters_};
  }

  void End(const Error& error) {
    outcome_ = tl::unexpected(error);
    loop_.Stop();
  }

  EventLoop& loop_;
  const Options& options_;
  const pki::Fleet fleet_;
  const kube::Access access_;
  metrics::Counters counters_;
  kube::Client client_;
  CrdCheck crd_check_;
  std::optional<LeaseKeeper> election_;
  std::optional<LeaderTerm> leader_;
  Result<> outcome_;
  std::optional<metrics::Pages> pages_;
  http::Server http_{[this](const http::Request& request) { return pages_->Get(request.path); }};
};

}  // namespace

Result<> RunBridge(const Options& options) {
  EventLoop loop;
  loop.StopOnSignals();
  auto fleet = pki::LoadFleet(options.fleet_dir);
  if (!fleet) return Forward(fleet);
  if (!options.brokers.empty()) fleet->broker.addresses = options.brokers;
  auto access = kube::LoadAccess(options.cluster);
  if (!access) return Forward(access);
  log::Info("edgejobs-bridge {} starting, with the API server {} from {}", Version(), access->server,
            access->origin);
  // A burst of messages, as when a fleet's inventories change, leaves much free memory between what stays.
  constexpr Duration kTrimInterval = 10s;
  Timer trim(loop, [&] {
    ReleaseFreeMemory();
    trim.SetAfter(kTrimInterval);
  });
  trim.SetAfter(kTrimInterval);
  return Bridge(loop, options, *std::move(fleet), *std::move(access)).Run();
}

}  // namespace edgejobs::bridge
