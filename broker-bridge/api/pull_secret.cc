#include "broker-bridge/api/pull_secret.h"

#include <fnmatch.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "common/base/text.h"
#include "common/protocol/image_name.h"

namespace edgejobs::api {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kConfigKey = ".dockerconfigjson";
constexpr std::string_view kLegacyKey = ".dockercfg";
// What `docker login` stores Docker Hub's credentials under.
constexpr std::string_view kHubIndex = "index.docker.io";
constexpr std::string_view kHubRegistry = "registry-1.docker.io";

// One entry of a Secret, not yet decoded, so that a mistake in one that no image needs does no harm.
struct Entry {
  std::optional<std::string> scope;  // "host[:port][/path]". None stands for every image.
  JsonView fields;
  std::vector<size_t> images;
};

// Go reads a field's name in any case, and CRI spells with underscores what Docker runs together.
JsonView Field(JsonView object, std::string_view name) {
  for (const auto& [key, value] : object.Members()) {
    std::string plain = ToLower(key);
    std::erase(plain, '_');
    if (plain == name) return value;
  }
  return {};
}

// Drops the scheme, and /v1/ or /v2/, which Docker takes to mean the whole host.
std::string ScopeOf(std::string_view address) {
  for (const std::string_view scheme : {"https://", "http://"}) {
    if (address.starts_with(scheme)) address.remove_prefix(scheme.size());
  }
  const std::string_view host = address.substr(0, address.find('/'));
  std::string_view path = address.substr(host.size());
  if (path.starts_with("/v1/") || path.starts_with("/v2/")) path.remove_prefix(3);
  return fmt::format("{}{}", host, path == "/" ? "" : path);
}

struct Location {
  std::vector<std::string_view> labels;
  std::string_view port;
  std::string_view path;
};

Location Locate(std::string_view text) {
  const std::string_view authority = text.substr(0, text.find('/'));
  const std::string_view host = SplitHostPort(authority).host;
  return {Split(host, '.'), authority.substr(host.size()), text.substr(authority.size())};
}

bool LabelMatches(std::string_view glob, std::string_view label) {
  return glob == label || fnmatch(std::string(glob).c_str(), std::string(label).c_str(), 0) == 0;
}

// As in the kubelet, a glob stays within one label, and the path is a prefix by characters, not by
// components.
bool Covers(std::string_view scope, const ImageName& image) {
  const std::string name = image.FullRepository();
  const Location wanted = Locate(name);
  const Location offered = Locate(scope);
  return offered.port == wanted.port && wanted.path.starts_with(offered.path) &&
         std::ranges::equal(offered.labels, wanted.labels, LabelMatches);
}

void Assign(const std::string& image, size_t place, std::vector<Entry>& entries) {
  const auto name = ParseImage(image);
  const auto assign_where = [&](auto applies) {
    bool any = false;
    for (Entry& entry : entries) {
      if (!applies(entry)) continue;
      entry.images.push_back(place);
      any = true;
    }
    return any;
  };
  if (assign_where(
          [&](const Entry& entry) { return !entry.scope || (name && Covers(*entry.scope, *name)); })) {
    return;
  }
  if (name && name->registry == kDockerHub) {
    assign_where([](const Entry& entry) { return entry.scope == kHubIndex; });
  }
}

std::vector<Entry> KeyringEntries(JsonView by_address) {
  std::vector<Entry> entries;
  for (const auto& [address, fields] : by_address.Members()) entries.push_back({ScopeOf(address), fields});
  // Reverse order puts a longer path before its prefix, and a name before a glob.
  std::ranges::stable_sort(entries, std::greater<>(), &Entry::scope);
  return entries;
}

Result<std::vector<Entry>> ConfigEntries(JsonView config) {
  if (const JsonView auths = Field(config, "auths"); auths.IsObject()) return KeyringEntries(auths);
  const std::initializer_list<std::string_view> flat_fields = {"username", "auth", "identitytoken",
                                                               "registrytoken"};
  if (std::ranges::none_of(flat_fields, [&](auto name) { return Field(config, name).IsString(); })) {
    return Invalid("it has neither \"auths\" nor a user name or token");
  }
  Entry flat{.fields = config};
  if (const std::string address = Field(config, "serveraddress").String(); !address.empty()) {
    const std::string scope = ScopeOf(address);
    // containerd wants the host that it really calls here.
    flat.scope = scope == kHubRegistry ? kHubIndex : scope;
  }
  return std::vector{flat};
}

Result<protocol::RegistryCredential> ReadCredential(const Entry& entry) {
  protocol::RegistryCredential credential{.images = entry.images,
                                          .username = Field(entry.fields, "username").String(),
                                          .password = Field(entry.fields, "password").String(),
                                          .identity_token = Field(entry.fields, "identitytoken").String(),
                                          .registry_token = Field(entry.fields, "registrytoken").String()};
  const std::string auth = Field(entry.fields, "auth").String();
  // Where both are given, the kubelet takes `auth` over the user name and password.
  if (auth.empty()) return credential;
  const std::string pair = FromBase64(auth).value_or("");
  const size_t colon = pair.find(':');
  if (colon == kNone) return Invalid("an \"auth\" field is not the base64 of USER:PASSWORD");
  credential.username = pair.substr(0, colon);
  credential.password = pair.substr(colon + 1);
  return credential;
}

// `docker login` stores an identity token beside a user name, and containerd ignores one that has a user
// name. So the token goes alone, and then the password if there is one.
void AddCredential(protocol::RegistryCredential credential, protocol::RegistryCredentials& credentials) {
  if (!credential.identity_token.empty() && !credential.username.empty()) {
    credentials.push_back(
        {.images = credential.images, .identity_token = std::exchange(credential.identity_token, "")});
    if (credential.password.empty()) credential.username.clear();
  }
  // Docker leaves an empty entry where a credential helper holds the secret.
  if (credential != protocol::RegistryCredential{.images = credential.images})
    credentials.push_back(std::move(credential));
}

Result<protocol::RegistryCredentials> ReadCredentials(std::string_view key, JsonView encoded,
                                                      const std::vector<std::string>& images) {
  const auto text = FromBase64(encoded.String());
  if (!text) return Invalid("it is not base64");
  const auto config = Json::Parse(*text);
  if (!config) return Forward(config);
  if (!config->View().IsObject()) return Invalid("it is not a JSON object");
  auto entries = key == kLegacyKey ? KeyringEntries(*config) : ConfigEntries(*config);
  if (!entries) return Forward(entries);
  for (size_t place = 0; place < images.size(); ++place) Assign(images[place], place, *entries);

  protocol::RegistryCredentials credentials;
  for (const Entry& entry : *entries) {
    if (entry.images.empty()) continue;
    const auto credential = ReadCredential(entry);
    if (!credential) return Forward(credential);
    AddCredential(*credential, credentials);
  }
  return credentials;
}

}  // namespace

Result<protocol::RegistryCredentials> CredentialsFor(JsonView secret,
                                                     const std::vector<std::string>& images) {
  for (const std::string_view key : {kConfigKey, kLegacyKey}) {
    const JsonView encoded = secret["data"][key];
    if (encoded.String().empty()) continue;
    auto credentials = ReadCredentials(key, encoded, images);
    if (!credentials) return credentials.error().In(key);
    return credentials;
  }
  return Invalid("it has no {} or {}: make it with kubectl create secret docker-registry", kConfigKey,
                 kLegacyKey);
}

}  // namespace edgejobs::api
