#include "broker-bridge/cli/setup/join_maker.h"

#include "broker-bridge/pki/certificates.h"
#include "common/enroll/join_file.h"

namespace edgejobs::cli {

Result<JoinMaker> JoinMaker::For(const std::vector<Candidate>& candidates, const std::string& fleet_dir,
                                 const BrokerCredentialFlags& credentials, Duration certificate_lifetime) {
  auto fleet = pki::LoadFleet(fleet_dir);
  if (!fleet) return Forward(fleet);
  const auto given = credentials.Load();
  if (!given) return Forward(given);
  const Candidate& first = candidates.front();
  if (first.request && (given->certificate || !fleet->issues_client_certificates)) {
    return Invalid("a request needs a certificate from the fleet's own authority, and not from another");
  }
  if (given->certificate && candidates.size() > 1) return Invalid("--client-cert is for one node at a time");
  if (!given->certificate && !fleet->issues_client_certificates) {
    return Invalid(
        "this fleet's client certificates come from another authority; give --client-cert and --client-key, "
        "for the common name {}",
        protocol::WireName(first.name));
  }
  const auto authority =
      given->certificate ? pki::KeyPair() : pki::LoadKeyPair(fleet_dir, pki::kAuthorityPair);
  if (!authority) return authority.error().In("enrolling needs the certificate authority");

  if (!given->username.empty()) {
    fleet->broker.username = given->username;
    fleet->broker.password = given->password;
  } else if (!fleet->broker.username.empty()) {
    fmt::print(stderr,
               "warning: {} shares the bridge's login at the broker; --broker-user gives it its own\n",
               candidates.size() == 1 ? first.name : "each node");
  }
  JoinMaker maker;
  maker.fleet_ = *std::move(fleet);
  maker.certificate_ = given->certificate;
  maker.authority_ = *authority;
  maker.certificate_lifetime_ = certificate_lifetime;
  return maker;
}

Result<std::string> JoinMaker::Make(const Enrollment& enrollment) const {
  const Candidate& node = enrollment.node;
  const pki::Holder holder{pki::SerialOfNode(enrollment.key), node.request ? node.request->tls_key : ""};
  const auto pair = certificate_ ? *certificate_
                                 : pki::IssueClientCertificate(authority_, protocol::WireName(node.name),
                                                               certificate_lifetime_, holder);
  if (!pair) return pair.error().In(node.name);
  JoinDocument join{.node = node.name,
                    .broker = fleet_.broker,
                    .topics = fleet_.topics,
                    .public_key = enrollment.key,
                    .node_key = enrollment.private_key,
                    .bridge_keys = {fleet_.signing_keys.back().Public()}};
  join.broker.certificate_pem = pair->certificate;
  join.broker.key_pem = pair->key;
  return FormatJoinDocument(join);
}

}  // namespace edgejobs::cli
