#include "bench/fleet/simulator.h"

#include <list>

#include "bench/fleet/node_connection.h"
#include "broker-bridge/kube/client.h"
#include "broker-bridge/pki/certificates.h"
#include "common/base/log.h"

namespace edgejobs::bench {
namespace {

constexpr int kEnrollingMax = 8;
constexpr int kEnrollAttemptsMax = 5;
constexpr int64_t kSpareDescriptors = 64;
constexpr Duration kReportInterval = 1s;

class Simulator {
 public:
  Simulator(EventLoop& loop, const SimulatorOptions& options, Site site, pki::KeyPair authority,
            kube::Access access)
      : loop_(loop),
        options_(options),
        site_(std::move(site)),
        authority_(std::move(authority)),
        cluster_(loop, std::move(access)),
        report_(loop, [this] { Report(); }) {}

  Result<> Run() {
    for (int lane = 0; lane < kEnrollingMax; ++lane) EnrollNext();
    report_.SetAfter(kReportInterval);
    loop_.Run();
    return outcome_;
  }

 private:
  struct Recruit : NodeIdentity {
    int64_t number = 0;
    int attempts = 0;
  };

  Json EdgeNodeOf(const Recruit& recruit) const {
    StringMap labels{{std::string(kSimulatedLabel), "true"}};
    if (options_.sites > 0) labels.emplace(kSiteLabel, std::to_string(recruit.number % options_.sites));
    for (const std::string& label : options_.labels) {
      const size_t equals = label.find('=');
      labels[label.substr(0, equals)] = label.substr(equals + 1);
    }
    return Json::Object({{"apiVersion", EdgeNodes().api_version},
                         {"kind", "EdgeNode"},
                         {"metadata", Json::Object({{"name", recruit.name}, {"labels", labels}})},
                         {"spec", Json::Object({{"publicKey", recruit.key.Public().ToText()}})}});
  }

  void EnrollNext() {
    if (begun_ == options_.nodes) return;
    const int64_t number = options_.first + begun_++;
    Enroll({{SimulatedName(number)}, number});
  }

  void Enroll(Recruit recruit) {
    ++recruit.attempts;
    cluster_.Send(kube::Create(EdgeNodes(), EdgeNodeOf(recruit)).MetadataOnly(),
                  [this, recruit](const Result<Json>& created) {
                    if (!created && created.error().kind == ErrorKind::kConflict) return TakeOver(recruit);
                    OnEnrolled(recruit, created);
                  });
  }

  // A real device of the same name must keep its key.
  void TakeOver(const Recruit& recruit) {
    cluster_.Send(kube::Get(EdgeNodes(), recruit.name), [this, recruit](const Result<Json>& existing) {
      if (!existing) return OnEnrolled(recruit, existing);
      if (!(*existing)["metadata"]["labels"][kSimulatedLabel].Exists()) {
        return OnEnrolled(recruit,
                          Invalid("a device that is not simulated has this name; choose another --first"));
      }
      cluster_.Send(kube::MergePatch(EdgeNodes(), recruit.name, EdgeNodeOf(recruit)).MetadataOnly(),
                    [this, recruit](const Result<Json>& patched) { OnEnrolled(recruit, patched); });
    });
  }

  void OnEnrolled(const Recruit& recruit, const Result<Json>& reply) {
    // One request that a busy API server drops must not cost a large fleet its set-up.
    if (!reply && reply.error().kind == ErrorKind::kUnavailable && recruit.attempts < kEnrollAttemptsMax) {
      return Enroll(recruit);
    }
    const Result<> added = reply ? Add(recruit) : Forward(reply);
    if (!added) {
      if (outcome_) outcome_ = added.error().In("cannot enroll " + recruit.name);
      return loop_.Stop();
    }
    EnrollNext();
  }

  Result<> Add(const NodeIdentity& node) {
    unconnected_.push_back(node);
    if (++enrolled_ < options_.nodes && std::ssize(unconnected_) < options_.nodes_per_connection) return {};
    const bool shared = options_.nodes_per_connection > 1;
    const std::string name = protocol::WireName(node.name);
    const auto pair = pki::IssueClientCertificate(authority_, shared ? kSharedIdentity : name);
    if (!pair) return Forward(pair);
    const auto tls = site_.pool.Trust().As(pair->certificate, pair->key);
    if (!tls) return Forward(tls);
    connections_.emplace_back(site_, shared ? fmt::format("{}-{}", kSharedIdentity, name) : name, *tls,
                              std::exchange(unconnected_, {}));
    return {};
  }

  void Report() {
    if (std::exchange(reported_, site_.connected) != site_.connected) {
      log::Info("{} of {} nodes are connected", site_.connected, options_.nodes);
    }
    report_.SetAfter(kReportInterval);
  }

  EventLoop& loop_;
  const SimulatorOptions& options_;
  Site site_;
  const pki::KeyPair authority_;
  kube::Client cluster_;
  Timer report_;
  std::vector<NodeIdentity> unconnected_;  // Enrolled, and too few yet to fill a connection.
  std::list<NodeConnection> connections_;
  int64_t begun_ = 0;
  int64_t enrolled_ = 0;
  int64_t reported_ = 0;
  Result<> outcome_;
};

}  // namespace

Result<> Simulate(const SimulatorOptions& options) {
  const int64_t room = (RaiseDescriptorLimit() - kSpareDescriptors) * options.nodes_per_connection;
  if (options.nodes > room) {
    return Invalid(
        "the limit on open files leaves room for {} nodes; run several simulators, each with its own --first",
        room);
  }
  auto fleet = pki::LoadFleet(options.fleet_dir);
  if (!fleet) return Forward(fleet);
  if (!fleet->issues_client_certificates) {
    return Invalid(
        "this fleet's client certificates come from another CA, so the simulator cannot issue any");
  }
  if (!options.brokers.empty()) fleet->broker.addresses = options.brokers;
  const auto authority = pki::LoadKeyPair(options.fleet_dir, pki::kCaPair);
  if (!authority) return Forward(authority);
  const auto access = kube::LoadAccess(options.cluster);
  if (!access) return Forward(access);

  EventLoop loop;
  loop.StopOnSignals();
  const auto pool = ConnectionPool::Open(loop, fleet->broker);
  if (!pool) return Forward(pool);
  Site site{
      .pool = **pool, .topics = fleet->topics, .behaviour = options.behaviour, .echo_job = options.echo_job};
  for (const PrivateKey& key : fleet->signing_keys) site.bridge_keys.push_back(key.Public());
  return Simulator(loop, options, std::move(site), *authority, *access).Run();
}

}  // namespace edgejobs::bench
