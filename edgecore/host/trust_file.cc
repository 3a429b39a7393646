#include "edgecore/host/trust_file.h"

#include <algorithm>

#include "common/base/files.h"
#include "common/base/log.h"
#include "common/crypto/pem.h"
#include "common/flags/versioned_file.h"

namespace edgejobs::edgecore {
namespace {

constexpr int64_t kFormatVersion = 1;

std::string KeysOrigin(const JoinFile& join) {
  std::string keys = join.node_key.Public().ToText();
  for (const PublicKey& key : join.bridge_keys) keys += key.ToText();
  return Sha256Hex(keys);
}

}  // namespace

TrustFile::TrustFile(const JoinFile& join, const std::string& state_directory)
    : path_(state_directory + "/trust.yaml"),
      authorities_path_(state_directory + "/authorities.yaml"),
      key_pem_(join.broker.key_pem),
      keys_origin_(KeysOrigin(join)),
      certificate_origin_(Sha256Hex(join.broker.certificate_pem)),
      state_{join.bridge_keys, {join.broker.certificate_pem, ExpiryOf(join.broker.certificate_pem)}} {
  if (const auto loaded = Load(); !loaded && loaded.error().kind != ErrorKind::kNotFound) {
    log::Error("cannot use {}, so the agent goes back to the join file's key and certificate: {}", path_,
               loaded.error().message);
  }
}

Result<> TrustFile::Load() {
  const auto bytes = ReadFile(path_);
  if (!bytes) return Forward(bytes);
  std::string keys_origin;
  std::vector<std::string> key_texts;
  std::string certificate_origin;
  std::string accepted;
  std::string renewed;
  Settings file;
  file.Add("keys-origin", "", keys_origin).Required();
  file.Add("bridge-keys", "", key_texts).Required();
  file.Add("certificate-origin", "", certificate_origin).Required();
  file.Add("certificate", "", accepted);
  file.Add("renewed-certificate", "", renewed);
  if (auto read = ReadVersioned(*bytes, kFormatVersion, file); !read) return read;

  std::vector<PublicKey> keys;
  for (const std::string& text : key_texts) {
    const auto key = PublicKey::FromText(text);
    if (!key) return key.error().In("bridgeKeys");
    keys.push_back(*key);
  }
  if (keys_origin == keys_origin_ && !keys.empty()) state_.bridge_keys = std::move(keys);
  if (certificate_origin != certificate_origin_) return {};
  std::vector<std::string> authorities;
  Settings more;
  more.Add("authorities", "", authorities);
  // Without them, the join file's CA still leads to the broker.
  std::ignore = ReadVersioned(ReadFile(authorities_path_).value_or(""), kFormatVersion, more);
  for (const auto& [pem, certificate] :
       {std::pair(&accepted, &state_.accepted), std::pair(&renewed, &state_.renewed)}) {
    const auto own = std::ranges::find(authorities, AuthorityOf(*pem), AuthorityOf);
    if (const auto found = Inspect(*pem, own == authorities.end() ? "" : *own); !found.failure)
      *certificate = found.certificate;
  }
  return {};
}

Result<> TrustFile::Save(const runner::TrustState& state) const {
  std::vector authorities{state.accepted.authority, state.renewed.authority};
  std::erase(authorities, "");
  if (!authorities.empty()) {
    const std::string text = WriteVersioned("The CAs of the certificates in trust.yaml.", kFormatVersion,
                                            Json::Object({{"authorities", authorities}}));
    if (auto saved = ReplaceFile(authorities_path_, text, kPrivateFile); !saved) return saved;
  }
  Json fields = Json::Object(
      {{"keysOrigin", keys_origin_},
       {"bridgeKeys", Json::ArrayOf(state.bridge_keys, [](const PublicKey& key) { return key.ToText(); })},
       {"certificateOrigin", certificate_origin_}});
  fields.SetIfAny("certificate", state.accepted.pem).SetIfAny("renewedCertificate", state.renewed.pem);
  return ReplaceFile(
      path_,
      WriteVersioned("What the bridge has replaced since the join file was written.", kFormatVersion, fields),
      kPrivateFile);
}

runner::CertificateInspected TrustFile::Inspect(const std::string& certificate_pem,
                                                const std::string& authority_pem) const {
  const Result<> fits = CheckKeyPair(certificate_pem, key_pem_);
  if (!fits) return {.failure = fits.error().message};
  return {{certificate_pem, ExpiryOf(certificate_pem), authority_pem}};
}

void UseCertificate(const runner::ClientCertificate& certificate, mqtt::BrokerAccess& broker) {
  broker.certificate_pem = certificate.pem;
  if (!certificate.authority.empty()) broker.ca_pem = WithSuccessor(broker.ca_pem, certificate.authority);
}

}  // namespace edgejobs::edgecore
