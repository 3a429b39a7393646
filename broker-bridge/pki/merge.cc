#include "broker-bridge/pki/merge.h"

#include <algorithm>

#include "broker-bridge/pki/mosquitto.h"
#include "broker-bridge/pki/observers.h"
#include "common/crypto/pem.h"

namespace edgejobs::pki {
namespace {

std::string ContentOf(const Files& files, std::string_view name) {
  const auto found = files.find(name);
  return found != files.end() ? found->second : "";
}

KeyPair PairIn(const Files& files, std::string_view name) {
  return {ContentOf(files, fmt::format("{}.crt", name)), ContentOf(files, fmt::format("{}.key", name))};
}

Result<Serials> ListIn(const Files& files) {
  return ReadRevocationList(ContentOf(files, kRevocationListFile), PairIn(files, kAuthorityPair).certificate);
}

// Signing is not repeatable, so a list that is complete stays as it is.
Result<std::string> MergeRevocationList(const Files& ours, const Files& theirs, Serials revoked) {
  revoked.merge(RevokedIn(ours));
  revoked.merge(RevokedIn(theirs));
  for (const Files* files : {&theirs, &ours}) {
    if (const auto listed = ListIn(*files); listed && *listed == revoked)
      return ContentOf(*files, kRevocationListFile);
  }
  const KeyPair authority = PairIn(ours, kAuthorityPair);
  if (auto checked = CheckKeyPair(authority.certificate, authority.key); !checked) {
    return checked.error().In("signing it needs ca.crt and ca.key");
  }
  return MakeRevocationList(authority, revoked);
}

// Old keys are dropped from the top and new ones added at the end. So the merged list starts at the first key
// that both have.
Result<std::string> MergeSigningKeys(const Files& ours, const Files& theirs) {
  const std::string text = ContentOf(ours, kSigningKeysFile);
  if (!theirs.contains(kSigningKeysFile) || text == ContentOf(theirs, kSigningKeysFile)) return text;
  const auto our_keys = ParseSigningKeys(text);
  if (!our_keys) return Forward(our_keys);
  auto keys = ParseSigningKeys(ContentOf(theirs, kSigningKeysFile));
  if (!keys) return keys.error().In("in the Secret");
  const auto first =
      std::ranges::find_first_of(*keys, *our_keys, {}, &PrivateKey::Public, &PrivateKey::Public);
  if (first == keys->end())
    return Invalid("the folder and the Secret share no key; copy the newer file over the older");
  keys->erase(keys->begin(), first);
  for (auto key = std::ranges::find(*our_keys, keys->front().Public(), &PrivateKey::Public);
       key != our_keys->end(); ++key) {
    if (std::ranges::count(*keys, key->Public(), &PrivateKey::Public) == 0) keys->push_back(*key);
  }
  return FormatSigningKeys(*keys);
}

Result<std::string> MergeObservers(const Files& ours, const Files& theirs) {
  auto own = ObserversIn(ours);
  if (!own) return Forward(own);
  auto observers = ObserversIn(theirs);
  if (!observers) return observers.error().In("in the Secret");
  observers->merge(*own);
  return observers->empty() ? "" : FormatObservers(*observers);
}

// Certificates for different keys are not renewals of each other, and both stay.
std::string LaterCertificate(const KeyPair& ours, const KeyPair& theirs) {
  if (ours.key != theirs.key) return "";
  return ExpiryOf(ours.certificate) > ExpiryOf(theirs.certificate) ? ours.certificate : theirs.certificate;
}

}  // namespace

Merged Merge(const Files& ours, const Files& theirs, const Serials& revoked) {
  Merged merged;
  const auto take = [&](std::string_view name, const Result<std::string>& content) {
    if (!content) merged.troubles.push_back(fmt::format("{}: {}", name, content.error().message));
    if (content && !content->empty()) merged.files.emplace(name, *content);
  };
  take(kRevocationListFile, MergeRevocationList(ours, theirs, revoked));
  take(kSigningKeysFile, MergeSigningKeys(ours, theirs));
  take(kObserversFile, MergeObservers(ours, theirs));
  for (const std::string_view pair : {kBridgePair, kBrokerPair, kObserverPair}) {
    take(fmt::format("{}.crt", pair), LaterCertificate(PairIn(ours, pair), PairIn(theirs, pair)));
  }
  return merged;
}

Serials RevokedIn(const Files& files) { return ListIn(files).value_or(Serials()); }

}  // namespace edgejobs::pki
