#include "broker-bridge/pki/succession.h"

#include "broker-bridge/pki/mosquitto.h"
#include "common/base/text.h"
#include "common/crypto/pem.h"

namespace edgejobs::pki {
namespace {

KeyPair Bundle(const std::vector<KeyPair>& cas) {
  KeyPair bundle;
  for (const KeyPair& ca : cas) bundle = {bundle.certificate + ca.certificate, bundle.key + ca.key};
  return bundle;
}

Result<std::vector<KeyPair>> CasIn(Files& files) {
  return SplitCas({DecodeText(files["ca.crt"]).value_or(""), DecodeText(files["ca.key"]).value_or("")});
}

}  // namespace

Result<FileChanges> AddSuccessor(Files files, bool certifies_broker) {
  auto cas = CasIn(files);
  if (!cas) return Forward(cas);
  FileChanges changes;
  if (cas->size() == 1) {
    const auto successor = MakeSuccessor(cas->front());
    if (!successor) return Forward(successor);
    cas->insert(cas->begin(), *successor);
    const auto list = MakeRevocationList(Bundle(*cas), RevokedIn(files));
    if (!list) return Forward(list);
    changes = {{"ca.key", Bundle(*cas).key},
               {std::string(kRevocationListFile), *list},
               {"ca.crt", Bundle(*cas).certificate}};
  }
  const std::string broker = DecodeText(files["broker.crt"]).value_or("");
  if (!certifies_broker || AuthorityOf(broker) == AuthorityOf(cas->front().certificate)) return changes;
  const auto link = MakeLink(cas->at(1), cas->front());
  const auto renewed =
      link ? RenewCertificate(Bundle(*cas), broker, kBrokerIdentity, kCertificateLifetime) : link;
  if (!renewed) return renewed.error().In("broker.crt");
  std::vector<std::string> chain = SplitPem(*renewed);
  chain.insert(chain.begin() + 1, *link);
  changes.emplace_back("broker.crt", Join(chain, ""));
  return changes;
}

Result<FileChanges> RetirePredecessor(Files files) {
  const auto cas = CasIn(files);
  if (!cas) return Forward(cas);
  const KeyPair& ca = cas->front();
  FileChanges changes;
  for (const auto& [pair, identity] :
       {std::pair{kBridgePair, protocol::kBridgeIdentity}, std::pair{kObserverPair, kObserverIdentity}}) {
    const std::string name = fmt::format("{}.crt", pair);
    const std::string pem = DecodeText(files[name]).value_or("");
    if (pem.empty() || AuthorityOf(pem) == AuthorityOf(ca.certificate)) continue;
    const auto renewed = RenewCertificate(Bundle(*cas), pem, identity, kCertificateLifetime);
    if (!renewed) return renewed.error().In(name);
    changes.emplace_back(name, *renewed);
  }
  const auto list = MakeRevocationList(ca, RevokedIn(files));
  if (!list) return Forward(list);
  changes.insert(changes.end(),
                 {{"ca.crt", ca.certificate}, {std::string(kRevocationListFile), *list}, {"ca.key", ca.key}});
  return changes;
}

}  // namespace edgejobs::pki
