#include "bench/driver/flood.h"

#include "bench/fleet/simulator.h"
#include "broker-bridge/pki/certificates.h"
#include "common/protocol/codec.h"
#include "tests/support/must.h"

namespace edgejobs::bench {
namespace {

constexpr Duration kFloodTick = 2ms;
constexpr size_t kDistinctResults = 16;

std::vector<mqtt::Publication> SignResults(const protocol::Topics& topics, const NodeIdentity& node,
                                           size_t bytes) {
  protocol::Message message{node.name, protocol::TaskResult{}};
  auto& result = std::get<protocol::TaskResult>(message.body);
  result.run = {{protocol::Kind::kImagePrePull, "flood", "00000000-0000-4000-8000-000000000000"}, 1};
  while (protocol::WriteBody(message).Dump().size() < bytes) {
    result.progress.images.push_back(
        {.image = kBadImage, .reason = std::string(protocol::kReasonBytesMax, 'x')});
  }
  std::vector<mqtt::Publication> results;
  for (Random random(RandomSeed()); results.size() < kDistinctResults;) {
    result.attempt = random.Id();
    results.push_back({topics.Of(message), protocol::Encode(message, node.key)});
  }
  // The bridge would be spared most of the work for a result that it refuses.
  const PublicKey key = node.key.Public();
  const auto decoded = protocol::Decode(topics, results.front().topic, results.front().payload, {&key, 1});
  if (!decoded) throw std::runtime_error("the flood's results are not valid: " + decoded.error().detail);
  return results;
}

}  // namespace

NodeIdentity EnrollFlooder(Rig& rig) {
  NodeIdentity node{"flooder-" + rig.NewJob().name};
  const int64_t enrolled = rig.BridgeMetric("edgejobs_nodes_enrolled");
  rig.Api().Send(kube::Create(
      EdgeNodes(), Json::Object({{"apiVersion", EdgeNodes().api_version},
                                 {"kind", "EdgeNode"},
                                 {"metadata", Json::Object({{"name", node.name}})},
                                 {"spec", Json::Object({{"publicKey", node.key.Public().ToText()}})}})));
  rig.Api().Await("the bridge to know the flooder",
                  [&] { return rig.BridgeMetric("edgejobs_nodes_enrolled") > enrolled; });
  return node;
}

Flood::Flood(Rig& rig, const NodeIdentity& node, const FloodPlan& plan)
    : plan_(plan), tick_(loop_, [this] { SendDue(); }) {
  const std::string& directory = rig.Stack().Env("EDGEJOBS_FLEET_DIR");
  const pki::Fleet fleet = test::Must(pki::LoadFleet(directory));
  const pki::KeyPair authority = test::Must(pki::LoadKeyPair(directory, pki::kCaPair));
  const pki::KeyPair pair = test::Must(pki::IssueClientCertificate(authority, node.name));
  results_ = SignResults(fleet.topics, node, plan.result_bytes);
  pool_ = test::Must(ConnectionPool::Open(loop_, fleet.broker));
  const auto on_up = [this] {
    if (began_ == 0) began_ = Seconds();
    tick_.SetAfter(0ms);
  };
  client_ = std::make_unique<Client>(
      *pool_,
      Client::Settings{node.name, test::Must(pool_->Trust().As(pair.certificate, pair.key)),
                       fleet.topics.NodeFilters(node.name)},
      mqtt::ClientHandlers{.on_up = on_up, .on_message = [](const mqtt::Publication& /*ignored*/) {}});
  thread_ = std::thread([this] { loop_.Run(); });
}

Flood::~Flood() {
  loop_.Stop();
  thread_.join();
}

double Flood::Mib() const {
  return static_cast<double>(Results() * results_.front().payload.size()) / (1 << 20);
}

void Flood::SendDue() {
  acknowledged_ = client_->Acknowledged();
  const double bytes_due = (Seconds() - began_) * plan_.bytes_per_second;
  for (; sent_ < plan_.results && client_->HasRoom(); ++sent_) {
    const mqtt::Publication& result = results_[sent_ % results_.size()];
    if (plan_.bytes_per_second > 0 && static_cast<double>(sent_ * result.payload.size()) > bytes_due) break;
    client_->Publish(result);
  }
  tick_.SetAfter(kFloodTick);
}

}  // namespace edgejobs::bench
