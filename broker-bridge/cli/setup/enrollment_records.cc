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

// The patch applies only if the EdgeNode still has the old key. A resourceVersion would not do as the
// condition, since the bridge keeps writing the status.
kube::Request ReplaceKeyRequest(const api::NewNode& node, const EnrolledNode& old) {
  const auto operation = [](const char* verb, const std::string& path, Json value) {
    return Json::Object({{"op", verb}, {"path", path}, {"value", std::move(value)}});
  };
  Json patch = Json::Array({operation("test", "/spec/publicKey", old.key_text),
                            operation("replace", "/spec/publicKey", node.key.ToText())});
  if (!node.time_zone.empty()) patch.Add(operation("add", "/spec/timeZone", node.time_zone));
  // One by one, so that a label which someone has set meanwhile stays. JSON Pointer writes "/" as "~1".
  if (old.labels.empty()) patch.Add(operation("add", "/metadata/labels", Json::Object()));
  for (const auto& [key, value] : node.labels) {
    std::string pointer = key;
    if (const size_t slash = pointer.find('/'); slash != std::string::npos) pointer.replace(slash, 1, "~1");
    patch.Add(operation("add", "/metadata/labels/" + pointer, value));
  }
  return kube::JsonPatch(kube::EdgeNodes(), node.name, patch).Strict();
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
    node.authority = edge_node["status"]["authority"].String();
  });
  if (!listed) return Forward(listed);
  auto records = ReadRevocations(access);
  if (records) records->nodes = std::move(nodes);
  return records;
}

Result<std::vector<api::Token>> ReadTokens(const kube::Access& access) {
  std::vector<api::Token> tokens;
  const auto listed = ForEachOf(access, kube::Tokens(), [&](JsonView object) {
    if (auto token = api::ReadToken(object)) tokens.push_back(*std::move(token));
  });
  return listed ? Result<std::vector<api::Token>>(std::move(tokens)) : Forward(listed);
}

Result<std::vector<api::EnrollmentRequest>> ReadRequests(const kube::Access& access) {
  std::vector<api::EnrollmentRequest> requests;
  const auto listed = ForEachOf(access, kube::EnrollmentRequests(), [&](JsonView object) {
    if (auto request = api::ReadRequest(object)) requests.push_back(*std::move(request));
  });
  return listed ? Result<std::vector<api::EnrollmentRequest>>(std::move(requests)) : Forward(listed);
}

kube::Request WriteNodeRequest(const api::NewNode& node, const EnrollmentRecords& records) {
  const EnrolledNode* old = records.Find(node.name);
  return old != nullptr ? ReplaceKeyRequest(node, *old)
                        : kube::Create(kube::EdgeNodes(), api::WriteEdgeNode(node)).Strict();
}

Json RevocationOfToken(const api::Token& token) {
  return RevocationOf(pki::SerialOfNode(token.spec.key),
                      Json::Object({{"token", token.name}, {"publicKey", token.spec.key.ToText()}}));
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
      return created.error().kind == ErrorKind::kDenied
                 ? created
                 : created.error().In("cannot record every revocation, so run the same command again");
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
