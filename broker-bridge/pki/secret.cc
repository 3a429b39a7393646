#include "broker-bridge/pki/secret.h"

#include <algorithm>

#include "broker-bridge/pki/certificates.h"
#include "broker-bridge/pki/mosquitto.h"
#include "broker-bridge/pki/observers.h"
#include "common/base/files.h"
#include "common/base/yaml.h"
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
  return ReadRevocationList(ContentOf(files, kRevocationListFile), PairIn(files, kCaPair).certificate);
}

// Signing is not repeatable, so a list that is complete stays as it is.
Result<std::string> MergeRevocationList(const Files& ours, const Files& theirs, const KeyPair& ca,
                                        Serials revoked) {
  revoked.merge(RevokedIn(ours));
  revoked.merge(RevokedIn(theirs));
  for (const Files* files : {&theirs, &ours}) {
    const std::string list = ContentOf(*files, kRevocationListFile);
    const auto is_listed_by = [&](const std::string& one) {
      return ReadRevocationList(list, one).value_or(Serials{""}) == revoked;
    };
    const std::vector<std::string> cas = SplitPem(ca.certificate);
    if (SplitPem(list).size() == cas.size() && std::ranges::all_of(cas, is_listed_by)) return list;
  }
  if (auto checked = CheckKeyPair(ca.certificate, ca.key); !checked) {
    return checked.error().In("signing it needs ca.crt and ca.key");
  }
  return MakeRevocationList(ca, revoked);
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
    return Invalid("the fleet directory and the Secret share no key; copy the newer file over the older");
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

// A CA's successor expires later, and is at last alone in ca.crt.
bool HasNewerCa(const Files& files, const Files& other) {
  const auto age = [](const Files& copy) {
    const std::string pem = PairIn(copy, kCaPair).certificate;
    return std::pair(ExpiryOf(pem), -std::ssize(SplitPem(pem)));
  };
  return age(files) > age(other);
}

// Whether `newer` has skipped a CA of `older`, to which nodes may have moved.
bool HasForked(const Files& newer, const Files& older) {
  const std::vector<std::string> cas = SplitPem(PairIn(newer, kCaPair).certificate);
  const std::string other = PairIn(older, kCaPair).certificate;
  return cas.size() > 1 && AuthorityOf(other) != AuthorityOf(cas[0]) && ExpiryOf(other) > ExpiryOf(cas[1]);
}

// Certificates for different keys are not renewals of each other, and both stay.
std::string LaterCertificate(const KeyPair& ours, const KeyPair& theirs, const KeyPair& ca) {
  if (ours.key != theirs.key) return "";
  const auto age = [&](const std::string& pem) {
    return std::pair(AuthorityOf(pem) == AuthorityOf(ca.certificate), ExpiryOf(pem));
  };
  return age(ours.certificate) > age(theirs.certificate) ? ours.certificate : theirs.certificate;
}

}  // namespace

Result<Files> ReadFiles(const std::string& dir) {
  if (const auto fleet = LoadFleet(dir); !fleet) return Forward(fleet);
  std::vector<std::string> names;
  for (const std::string_view name :
       {kSettingsFile, kSigningKeysFile, kRevocationListFile, kMosquittoAclFile, kObserversFile}) {
    names.emplace_back(name);
  }
  for (const std::string_view pair : {kCaPair, kBridgePair, kBrokerPair, kObserverPair}) {
    names.insert(names.end(), {fmt::format("{}.crt", pair), fmt::format("{}.key", pair)});
  }
  Files files;
  for (const std::string& name : names) {
    auto content = ReadFile(fmt::format("{}/{}", dir, name));
    if (!content && !IsNotFound(content)) return Forward(content);
    if (content) files[name] = *std::move(content);
  }
  return files;
}

bool AreOneFleet(const Files& ours, const Files& theirs) {
  const auto ca = [](const Files& files) {
    const auto found = files.find(fmt::format("{}.crt", kCaPair));
    return found != files.end() ? DecodeText(found->second).value_or("") : "";
  };
  return !ca(ours).empty() && (ca(ours) == ca(theirs) || WithSuccessor(ca(ours), ca(theirs)) != ca(ours));
}

Json SecretDataOf(const Files& files) {
  Json data = Json::Object();
  for (const auto& [name, content] : files) data.Set(name, ToBase64(content));
  return data;
}

Files FilesOf(JsonView secret) {
  Files files = secret["data"].StringMembers();
  for (auto& [name, content] : files) content = FromBase64(content).value_or("");
  return files;
}

std::string FormatSecret(const Files& files, std::string_view name_space) {
  return "# The keys of an EdgeJobs fleet. Whoever reads this file commands every device.\n" +
         WriteYaml(Json::Object({
             {"apiVersion", "v1"},
             {"kind", "Secret"},
             {"metadata", Json::Object({{"name", kSecretName}, {"namespace", name_space}})},
             {"type", "Opaque"},
             {"data", SecretDataOf(files)},
         }));
}

Merged Merge(const Files& ours, const Files& theirs, const Serials& revoked) {
  Merged merged;
  const auto take = [&](std::string_view name, const Result<std::string>& content) {
    if (!content) merged.errors.push_back(fmt::format("{}: {}", name, content.error().message));
    if (content && !content->empty()) merged.files.emplace(name, *content);
  };
  take(kSigningKeysFile, MergeSigningKeys(ours, theirs));
  take(kObserversFile, MergeObservers(ours, theirs));
  const bool is_behind = HasNewerCa(theirs, ours);
  if (is_behind ? HasForked(theirs, ours) : HasForked(ours, theirs)) {
    take("ca.crt",
         Invalid("`rotate-ca` has given each copy a new CA of its own; the bridge uses the Secret's, so put "
                 "the Secret's ca.crt, ca.key, ca.crl and broker.crt in the directory"));
    return merged;
  }
  KeyPair ca = PairIn(is_behind ? theirs : ours, kCaPair);
  // A crash may have come between the two files.
  if (const std::string other = PairIn(is_behind ? ours : theirs, kCaPair).key;
      !CheckKeyPair(ca.certificate, ca.key) && !ca.key.empty() && CheckKeyPair(ca.certificate, other))
    ca.key = other;
  if (is_behind || HasNewerCa(ours, theirs)) take("ca.crt", ca.certificate);
  // A copy may be meant to lack the key.
  if (ours.contains("ca.key") && theirs.contains("ca.key")) take("ca.key", ca.key);
  take(kRevocationListFile, MergeRevocationList(ours, theirs, ca, revoked));
  for (const std::string_view pair : {kBridgePair, kBrokerPair, kObserverPair}) {
    take(fmt::format("{}.crt", pair), LaterCertificate(PairIn(ours, pair), PairIn(theirs, pair), ca));
  }
  // The addresses go with the names that they need.
  const std::string broker = ContentOf(merged.files, "broker.crt");
  if (!broker.empty() &&
      HostsOf(PairIn(ours, kBrokerPair).certificate) != HostsOf(PairIn(theirs, kBrokerPair).certificate))
    take(kSettingsFile,
         ContentOf(broker == PairIn(ours, kBrokerPair).certificate ? ours : theirs, kSettingsFile));
  return merged;
}

Serials RevokedIn(const Files& files) { return ListIn(files).value_or(Serials()); }

}  // namespace edgejobs::pki
