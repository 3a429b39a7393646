#include "broker-bridge/pki/secret.h"

#include "broker-bridge/pki/mosquitto.h"
#include "broker-bridge/pki/revocation_list.h"
#include "common/base/files.h"
#include "common/base/saved_text.h"
#include "common/base/yaml.h"

namespace edgejobs::pki {

Result<Files> ReadFiles(const std::string& dir) {
  if (const auto fleet = LoadFleet(dir); !fleet) return Forward(fleet);
  std::vector<std::string> names;
  for (const std::string_view name :
       {kSettingsFile, kSigningKeysFile, kRevocationListFile, kMosquittoAclFile, kObserversFile}) {
    names.emplace_back(name);
  }
  for (const std::string_view pair : {kAuthorityPair, kBridgePair, kBrokerPair, kObserverPair}) {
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
  const auto authority = [](const Files& files) {
    const auto found = files.find(fmt::format("{}.crt", kAuthorityPair));
    return found != files.end() ? DecodeSavedText(found->second).value_or("") : "";
  };
  return !authority(ours).empty() && authority(ours) == authority(theirs);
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

}  // namespace edgejobs::pki
