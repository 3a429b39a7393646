#include "common/protocol/registry_credentials.h"

#include "common/base/json.h"
#include "common/protocol/limits.h"

namespace edgejobs::protocol {

Result<std::string> WriteCredentials(const RegistryCredentials& credentials) {
  if (credentials.empty()) return std::string();
  const auto write = [](const RegistryCredential& credential) {
    Json entry;
    entry.Set("images", Json::ArrayOf(credential.images, [](size_t place) { return Json(place); }));
    entry.SetIfAny("username", credential.username).SetIfAny("password", credential.password);
    entry.SetIfAny("identityToken", credential.identity_token)
        .SetIfAny("registryToken", credential.registry_token);
    return entry;
  };
  std::string text = Json::ArrayOf(credentials, write).Dump();
  if (text.size() > kCredentialsBytesMax) {
    return Invalid("the credentials for these images are over the limit of {} KiB",
                   kCredentialsBytesMax >> 10);
  }
  return text;
}

Result<RegistryCredentials> UnsealCredentials(std::string_view sealed, const PrivateKey& node_key) {
  if (sealed.empty()) return RegistryCredentials();
  const auto text = node_key.Unseal(sealed);
  if (!text) return text.error().In("registry credentials");
  return ReadCredentials(*text);
}

Result<RegistryCredentials> ReadCredentials(std::string_view text) {
  RegistryCredentials credentials;
  if (text.empty()) return credentials;
  const auto entries = Json::Parse(text, kMessageDepthMax);
  if (!entries) return entries.error().In("registry credentials");
  for (const JsonView entry : entries->View().Items()) {
    RegistryCredential credential{.username = entry["username"].String(),
                                  .password = entry["password"].String(),
                                  .identity_token = entry["identityToken"].String(),
                                  .registry_token = entry["registryToken"].String()};
    for (const JsonView place : entry["images"].Items()) credential.images.push_back(place.Integer(-1));
    credentials.push_back(std::move(credential));
  }
  return credentials;
}

}  // namespace edgejobs::protocol
