#include "broker-bridge/cli/setup/enrollment_records.h"

#include <algorithm>

#include "broker-bridge/kube/client.h"
#include "broker-bridge/kube/collections.h"

namespace edgejobs::cli {
namespace {

constexpr size_t kInFlightMax = 16;
// On a Revocation: the time zone that its EdgeNode had.
constexpr std::string_view kTimeZoneAnnotation = "edgejobs.io/time-zone";

Result<> ForEachOf(const kube::Access& access, const kube::Collection& collection,
                   const kube::BlockingClient::Visitor& visit) {
  kube::BlockingClient client(access);
  auto listed = client.ForEachItem(kube::List(collection), visit);
  if (listed) return listed;
  if (!IsNotFound(listed)) return listed.error().In("cannot list the " + collection.plural);
  return Fail(ErrorKind::kNotFound, "the cluster has no {}.edgejobs.io; {}", collection.plural,
              kube::kCrdAdvice);
}

Json RevocationOf(const std::string& serial, Json spec, const StringMap& annotations = {}) {
  return Json::Object({{"apiVersion", kube::Revocations().api_version},
                       {"kind", "Revocation"},
                       {"metadata", Json::Object({{"name", serial}}).SetIfAny("annotations", annotations)},
                       {"spec", std::move(spec)}});
}

}  // namespace

const EnrolledNode* EnrollmentRecords::Find(const std::string& name) const {
  const auto found = nodes.find(name);
  return found != nodes.end() ? &found->second : nullptr;
}

bool EnrollmentRecords::IsEnrolledWith(const std::string& name, const PublicKey& key) const {
  const EnrolledNode* node = Find(name);
  return node != nullptr && node->key == key;
}

Result<EnrollmentRecords> ReadRevocations(const kube::Access& access) {
  std::vector<Json> revocations;
  const auto listed =
      ForEachOf(access, kube::Revocations(), [&](JsonView one) { revocations.emplace_back(one); });
  if (!listed) return Forward(listed);
  std::ranges::sort(revocations, {},
                    [](const Json& one) { return one["metadata"]["creationTimestamp"].String(); });
  EnrollmentRecords records;
  for (const Json& revocation : revocations) {
    const JsonView spec = revocation["spec"];
    if (spec["observer"].Exists()) records.revoked.insert(pki::SerialOfObserver(spec["observer"].String()));
    if (const auto key = PublicKey::FromText(spec["publicKey"].String())) {
      records.revoked.insert(pki::SerialOfNode(*key));
      records.revoked_nodes[spec["node"].String()] = {
          .labels = spec["labels"].StringMembers(),
          .time_zone = revocation["metadata"]["annotations"][kTimeZoneAnnotation].String()};
    }
  }
  return records;
}

Result<EnrollmentRecords> ReadEnrollmentRecords(const kube::Access& access) {
  std::map<std::string, EnrolledNode> nodes;
  const auto listed = ForEachOf(access, kube::EdgeNodes(), [&](JsonView edge_node) {
    EnrolledNode& node = nodes[edge_node["metadata"]["name"].String()];
    node.key_text = edge_node["spec"]["publicKey"].String();
    if (const auto key = PublicKey::FromText(node.key_text)) node.key = *key;
    node.labels = edge_node["metadata"]["labels"].StringMembers();
    node.time_zone = edge_node["spec"]["timeZone"].String();
  });
  if (!listed) return Forward(listed);
  auto records = ReadRevocations(access);
  if (records) records->nodes = std::move(nodes);
  return records;
}

Json RevocationOfNode(const std::string& name, const PublicKey& key, const EnrolledNode& node) {
  StringMap annotations;
  if (!node.time_zone.empty()) annotations.emplace(kTimeZoneAnnotation, node.time_zone);
  return RevocationOf(pki::SerialOfNode(key),
                      Json::Object({{"node", name}, {"publicKey", key.ToText()}, {"labels", node.labels}}),
                      annotations);
}

Json RevocationOfObserver(const std::string& name) {
  return RevocationOf(pki::SerialOfObserver(name), Json::Object({{"observer", name}}));
}

Result<> CreateRevocations(const kube::Access& access, const std::vector<Json>& revocations) {
  std::vector<kube::Request> requests;
  requests.reserve(revocations.size());
  for (const Json& revocation : revocations)
    requests.push_back(kube::Create(kube::Revocations(), revocation).Strict());
  for (const Result<>& created : SendAll(access, requests)) {
    if (!created && created.error().kind != ErrorKind::kConflict) {
      return created.error().In("cannot record every revocation, so run the same command again");
    }
  }
  return {};
}

std::vector<Result<>> SendAll(const kube::Access& access, const std::vector<kube::Request>& requests) {
  std::vector<Result<>> outcomes(requests.size());
  if (requests.empty()) return outcomes;
  EventLoop loop;
  kube::Client client(loop, access);
  size_t sent = 0;
  size_t in_flight = 0;
  std::function<void()> send_more = [&] {
    for (; sent < requests.size() && in_flight < kInFlightMax; ++sent, ++in_flight) {
      client.Send(kube::Request(requests[sent]).MetadataOnly(), [&, index = sent](const Result<Json>& reply) {
        --in_flight;
        if (!reply) outcomes[index] = Forward(reply);
        if (!reply && reply.error().kind == ErrorKind::kUnavailable) {
          for (; sent < requests.size(); ++sent) outcomes[sent] = Forward(reply);
        }
        send_more();
      });
    }
    if (in_flight == 0) loop.Stop();
  };
  send_more();
  loop.Run();
  return outcomes;
}

}  // namespace edgejobs::cli
