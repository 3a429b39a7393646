#include "common/protocol/logins.h"

#include "common/base/json.h"
#include "common/protocol/limits.h"

namespace edgejobs::protocol {

Result<std::string> WriteLogins(const Logins& logins) {
  if (logins.empty()) return std::string();
  const auto write = [](const Login& login) {
    Json entry;
    entry.Set("images", Json::ArrayOf(login.images, [](size_t place) { return Json(place); }));
    entry.SetIfAny("username", login.username).SetIfAny("password", login.password);
    entry.SetIfAny("identityToken", login.identity_token).SetIfAny("registryToken", login.registry_token);
    return entry;
  };
  std::string text = Json::ArrayOf(logins, write).Dump();
  if (text.size() > kCredentialsBytesMax) {
    return Invalid("the credentials for these images are over the limit of {} KiB",
                   kCredentialsBytesMax >> 10);
  }
  return text;
}

Result<Logins> UnsealLogins(std::string_view sealed, const PrivateKey& node_key) {
  if (sealed.empty()) return Logins();
  const auto text = node_key.Unseal(sealed);
  if (!text) return text.error().In("registry credentials");
  return ReadLogins(*text);
}

Result<Logins> ReadLogins(std::string_view text) {
  Logins logins;
  if (text.empty()) return logins;
  const auto entries = Json::Parse(text, kMessageDepthMax);
  if (!entries) return entries.error().In("registry credentials");
  for (const JsonView entry : entries->View().Items()) {
    Login login{.username = entry["username"].String(),
                .password = entry["password"].String(),
                .identity_token = entry["identityToken"].String(),
                .registry_token = entry["registryToken"].String()};
    for (const JsonView place : entry["images"].Items()) login.images.push_back(place.Integer(-1));
    logins.push_back(std::move(login));
  }
  return logins;
}

}  // namespace edgejobs::protocol
