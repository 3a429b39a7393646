#include "edgecore/doctor/standalone_checks.h"

#include "common/base/clock.h"
#include "common/protocol/codec.h"
#include "edgecore/containerd/client.h"
#include "edgecore/doctor/broker_checks.h"
#include "edgecore/host/trust_file.h"

namespace edgejobs::doctor {
namespace {

// Takes over what the bridge has replaced since the join file was written.
void ApplyTrustFile(JoinFile& join, const std::string& state_directory) {
  const edgecore::TrustFile trust(join, state_directory);
  const bool expired = trust.State().accepted.expiry < ReadClocks().wall;
  const runner::ClientCertificate& renewed = trust.State().renewed;
  edgecore::UseCertificate(expired && !renewed.pem.empty() ? renewed : trust.State().accepted, join.broker);
  join.bridge_keys = trust.BridgeKeys();
}

// One connection to the broker, and the checks on it.
class OneConnection {
 public:
  OneConnection(EventLoop& loop, const JoinFile& join) : loop_(loop), join_(join) {}

  std::optional<Findings> Run(const std::string& address) {
    mqtt::BrokerAccess broker = join_.broker;
    broker.addresses = {address};
    auto client = mqtt::Client::Open(
        loop_,
        {.broker = broker,
         .client_id = protocol::WireName(join_.node),
         .filters = join_.topics.NodeFilters(join_.node)},
        {.on_down = [this] { HangUp(); },
         .on_message = [this](const mqtt::Publication& publication) { OnMessage(publication); }});
    if (!client) return Findings{Check{"broker"}.Failed(client.error().message, "correct the join file")};
    client_ = *std::move(client);
    checks_.emplace(
        loop_, join_,
        BrokerConnection{[this] { return client_ ? client_->Status() : lost_; },
                         [this](mqtt::Publication publication) { client_->Publish(std::move(publication)); }},
        [this](Findings findings) { End(std::move(findings)); });
    loop_.Run();
    return findings_;
  }

 private:
  // It may be an agent that has just started, and reconnecting would evict it in turn.
  void HangUp() {
    lost_ = client_->Status();
    client_.reset();
  }

  void OnMessage(const mqtt::Publication& publication) {
    if (join_.topics.IsTask(publication.topic)) return;
    const auto message = Decode(join_.topics, publication.topic, publication.payload, join_.bridge_keys);
    if (!message) {
      unknown_key_ = unknown_key_ || message.error().reason == protocol::RejectReason::kBadSignature;
    } else if (const auto* echo = std::get_if<protocol::Echo>(&message->body)) {
      checks_->OnEcho(*echo);
    }
  }

  void End(Findings findings) {
    if (unknown_key_ && findings.back().verdict == Finding::Verdict::kFailed) {
      findings.back() = kBridge.Warning("its answer is signed with a key that this node does not have yet",
                                        "start the agent, which switches to a rotated key automatically");
    }
    findings_ = std::move(findings);
    loop_.Stop();
  }

  EventLoop& loop_;
  const JoinFile& join_;
  std::unique_ptr<mqtt::Client> client_;
  mqtt::ClientStatus lost_;
  std::optional<BrokerChecks> checks_;
  bool unknown_key_ = false;
  std::optional<Findings> findings_;
};

}  // namespace

std::optional<Findings> RunStandaloneChecks(const edgecore::AgentSettings& settings,
                                            std::optional<JoinFile> join,
                                            const std::function<bool()>& agent_runs) {
  EventLoop loop;
  loop.StopOnSignals();
  if (join) ApplyTrustFile(*join, settings.state_directory);

  std::optional<Findings> findings;
  std::vector<std::string> addresses;
  containerd::Client runtime(loop, settings.runtime_sockets);
  Worker worker(loop, kCheckWorkerLimits);
  DeviceChecks device_checks(loop, worker, runtime,
                             {.join_path = settings.join_path,
                              .join = join,
                              .state_directory = settings.state_directory,
                              .disk_percent = settings.actions.check.disk_percent,
                              .agent_runs = agent_runs()},
                             [&](Findings found, std::vector<std::string> reachable) {
                               findings = std::move(found);
                               addresses = std::move(reachable);
                               loop.Stop();
                             });
  loop.Run();
  if (!findings) return std::nullopt;

  std::optional<Findings> broker_findings;
  if (addresses.empty()) {
    broker_findings = BrokerChecks::Skipped(join ? "the broker cannot be reached" : "it needs the join file");
  } else if (agent_runs()) {
    broker_findings = BrokerChecks::Skipped("connecting could disconnect the running agent");
  } else {
    broker_findings = OneConnection(loop, *join).Run(addresses.front());
  }
  if (!broker_findings) return std::nullopt;
  Append(*findings, *broker_findings);
  return findings;
}

}  // namespace edgejobs::doctor
