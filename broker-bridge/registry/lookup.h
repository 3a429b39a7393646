#pragma once

#include <string>
#include <vector>

#include "broker-bridge/http/url.h"
#include "broker-bridge/registry/http.h"
#include "broker-bridge/registry/rate_limits.h"
#include "common/protocol/image_name.h"
#include "common/protocol/registry_credentials.h"

namespace edgejobs::registry {

struct Settings {
  std::vector<std::string> insecure_registries;  // HOST or HOST:PORT. These may speak plain HTTP.
  std::string authority_file;
};

// Refuses what is not HOST or HOST:PORT.
Result<> CheckRegistryName(std::string_view name);

// Whether a request about `registry` may go to `target`: over TLS, or to an insecure registry, or from
// loopback to loopback.
bool MayReach(const Settings& settings, const http::Origin& registry, const http::Origin& target);

// "HOST[:PORT]/v2/REPOSITORY/manifests/TAG".
std::string ManifestAddress(const ImageName& image);

// Asks the image's registry what its tag stands for: for several architectures, the digest of their index.
// It tries each login until one works, and asks anonymously only if there is none. A login goes to the
// registry and to the token service that the registry names, and nowhere else: a host that a redirect
// leads to gets only an anonymous token of its own. Blocks.
// ErrorKind::kUnavailable means that asking again may help.
Result<std::string> LookUpDigest(Http& http, RateLimits& limits, const Settings& settings,
                                 const ImageName& image, const protocol::RegistryCredentials& logins);

}  // namespace edgejobs::registry
