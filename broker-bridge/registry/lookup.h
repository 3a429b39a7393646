#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/http/url.h"
#include "broker-bridge/registry/http.h"
#include "common/base/json.h"
#include "common/base/result.h"
#include "common/protocol/image_name.h"
#include "common/protocol/registry_credentials.h"

namespace edgejobs::registry {

// The parameters of the Bearer challenge among these WWW-Authenticate values, by their lower-case names.
std::optional<StringMap> FindBearerChallenge(const std::vector<std::string>& headers);

// The longest Retry-After that is obeyed, since new credentials may lift the limit.
inline constexpr Duration kRetryAfterMax = 5min;

// The hosts that have answered HTTP 429 and named a time to come back, for all jobs. Safe from any thread.
class RateLimits {
 public:
  // Records a 429, and gives the error that names the limit.
  tl::unexpected<Error> Record(const std::string& host, const Reply& refusal);
  // The same error again, until the host's Retry-After has passed.
  Result<> Check(const std::string& host);

 private:
  struct Pause {
    Instant until;
    Error error;
  };

  std::mutex mutex_;
  std::map<std::string, Pause> pauses_;  // Guarded by mutex_.
};

struct Settings {
  std::vector<std::string> insecure_registries;  // HOST or HOST:PORT. These may speak plain HTTP.
  std::string ca_file;
};

// Refuses what is not HOST or HOST:PORT.
Result<> CheckRegistryName(std::string_view name);

// Whether a request about `registry` may go to `target`: over TLS, or to an insecure registry, or from
// loopback to loopback.
bool MayReach(const Settings& settings, const http::Origin& registry, const http::Origin& target);

// "HOST[:PORT]/v2/REPOSITORY/manifests/TAG".
std::string ManifestAddress(const ImageName& image);

// Asks the image's registry what its tag stands for: for several architectures, the digest of their index.
// It tries each credential until one works, and asks anonymously only if there is none. A credential goes to
// the registry and to the token service that the registry names, and nowhere else: a host that a redirect
// leads to gets only an anonymous token of its own. Blocks.
// ErrorKind::kUnavailable means that asking again may help.
Result<std::string> LookUpDigest(Http& http, RateLimits& limits, const Settings& settings,
                                 const ImageName& image, const protocol::RegistryCredentials& credentials);

}  // namespace edgejobs::registry
