#include "edgecore/host/trust.h"

#include <algorithm>

#include "common/base/files.h"
#include "common/base/log.h"
#include "common/crypto/pem.h"
#include "common/flags/versioned_file.h"

namespace edgejobs::edgecore {
namespace {

constexpr int64_t kFormatVersion = 1;
// The link may need two attempts to learn that a broker lacks MQTT 5.
constexpr size_t kAttemptsPerAddress = 3;

std::string KeysOrigin(const JoinFile& join) {
  std::string keys = join.node_key.Public().ToText();
  for (const PublicKey& key : join.bridge_keys) keys += key.ToText();
  return Sha256Hex(keys);
}

}  // namespace

Trust::Trust(const JoinFile& join, const std::string& state_folder)
    : path_(state_folder + "/trust.yaml"),
      key_pem_(join.broker.key_pem),
      attempts_per_turn_(kAttemptsPerAddress * std::max<size_t>(1, join.broker.addresses.size())),
      keys_origin_(KeysOrigin(join)),
      certificate_origin_(Sha256Hex(join.broker.certificate_pem)),
      bridge_keys_(join.bridge_keys),
      accepted_(join.broker.certificate_pem) {
  if (const auto loaded = Load(); !loaded && loaded.error().kind != ErrorKind::kNotFound) {
    log::Error("cannot use {}, so the join file's key and certificate count again: {}", path_,
               loaded.error().message);
  }
}

Result<> Trust::Load() {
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
  const auto fits_key = [&](const std::string& pem) { return CheckKeyPair(pem, key_pem_).has_value(); };
  file.Add("certificate", "", accepted);
  file.Add("renewed-certificate", "", renewed);
  if (auto read = ReadVersioned(*bytes, kFormatVersion, file); !read) return read;

  std::vector<PublicKey> keys;
  for (const std::string& text : key_texts) {
    const auto key = PublicKey::FromText(text);
    if (!key) return key.error().In("bridgeKeys");
    keys.push_back(*key);
  }
  if (keys_origin == keys_origin_ && !keys.empty()) bridge_keys_ = std::move(keys);
  if (certificate_origin == certificate_origin_) {
    if (fits_key(accepted)) accepted_ = accepted;
    if (fits_key(renewed)) renewed_ = renewed;
  }
  return {};
}

// A node with a broken disk must still hear the bridge, if only to say so. So a change holds in memory even
// if it cannot be saved.
void Trust::Save() {
  Json fields = Json::Object(
      {{"keysOrigin", keys_origin_},
       {"bridgeKeys", Json::ArrayOf(bridge_keys_, [](const PublicKey& key) { return key.ToText(); })},
       {"certificateOrigin", certificate_origin_}});
  fields.SetIfAny("certificate", accepted_).SetIfAny("renewedCertificate", renewed_);
  const auto saved = ReplaceFile(
      path_,
      WriteVersioned("What the bridge has replaced since the join file was written.", kFormatVersion, fields),
      kPrivateFile);
  if (!saved && !unsaved_) {
    log::Error("the new key or certificate lasts only until a restart, unless a later save works: {}",
               saved.error().message);
  }
  unsaved_ = !saved;
}

void Trust::Rotate(const PublicKey& key) {
  bridge_keys_ = {key};
  Save();
  log::Info("the bridge's signing key is now {}", key.Fingerprint());
}

Result<> Trust::Renew(const std::string& certificate) {
  if (auto checked = CheckKeyPair(certificate, key_pem_); !checked) return checked;
  const auto expiry = ExpiryOf(certificate);
  if (!expiry || expiry <= std::max(ExpiryOf(accepted_), ExpiryOf(renewed_))) {
    return Invalid("the node has a certificate that lasts as long");
  }
  renewed_ = certificate;
  attempts_ = 0;
  Save();
  log::Info("reconnecting with a renewed certificate, which expires at {}", FormatTime(*expiry));
  return {};
}

const std::string& Trust::BeginAttempt() {
  const bool renewed_has_turn = (attempts_++ / attempts_per_turn_) % 2 == 0;
  trying_renewed_ = !renewed_.empty() && renewed_has_turn;
  return Certificate();
}

void Trust::OnConnected() {
  attempts_ = 0;
  const bool accepted = std::exchange(trying_renewed_, false);
  if (accepted) accepted_ = std::exchange(renewed_, "");
  if (accepted || unsaved_) Save();
  if (!renewed_.empty()) {
    log::Warning(
        "connected with the earlier certificate, since the renewed one did not get through; check that the "
        "broker trusts the fleet's ca.crt");
  }
}

}  // namespace edgejobs::edgecore
