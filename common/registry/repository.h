#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/http/url.h"
#include "common/protocol/image_name.h"
#include "common/protocol/registry_credentials.h"
#include "common/registry/http.h"

namespace edgejobs::registry {

// The parameters of the Bearer challenge among these WWW-Authenticate values, by their lower-case names.
std::optional<StringMap> FindBearerChallenge(const std::vector<std::string>& headers);

// The longest Retry-After that is obeyed, since new credentials may lift the limit.
inline constexpr Duration kRetryAfterMax = 5min;

// The hosts that have answered HTTP 429 and named a time to come back, for all jobs. Safe from any thread.
class RateLimits {
 public:
  // Records a 429, and gives the error that names the limit.
  tl::unexpected<Error> Record(const std::string& host, const Reply& refusal, const Settings& settings);
  // The same error again, until the host's Retry-After has passed.
  Result<> Check(const std::string& host);
  bool HasAny();

 private:
  struct Pause {
    Instant until;
    Error error;
  };

  std::mutex mutex_;
  std::map<std::string, Pause> pauses_;  // Guarded by mutex_.
};

// Refuses what is not HOST or HOST:PORT.
Result<> CheckRegistryName(std::string_view name);

// Whether a request about `registry` may go to `target`: over TLS, or to an insecure registry, or from
// loopback to loopback.
bool MayReach(const Settings& settings, const http::Origin& registry, const http::Origin& target);

// A registry, or a mirror of one.
struct Host {
  std::string url;  // "https://registry.example/v2"
  bool is_mirror = false;
  bool resolves_tags = true;
  bool serves_content = true;
  bool may_turn_plain = false;  // If TLS fails, until it has spoken HTTP in either way.
  Tls tls;
  std::vector<std::string> headers;
  protocol::RegistryCredentials credentials;  // Tried after the repository's.
};

// The registry itself, over TLS.
Host HostOf(std::string_view registry);

// Blocking requests to one repository. Each goes to the first host that can answer it.
//
// It tries each credential until one works, and asks anonymously only if there is none. A credential goes to
// the host and to the token service that the host names, and nowhere else: a host that a redirect leads to
// gets only an anonymous token of its own.
class Repository {
 public:
  enum class Access { kPull, kPush };

  // Without `hosts`, it asks the image's registry: over TLS, or else over plain HTTP if the settings allow
  // that.
  Repository(Http& http, RateLimits& limits, ImageName name, protocol::RegistryCredentials credentials,
             std::vector<Host> hosts = {}, Access access = Access::kPull);

  // The request's `url` is like "blobs/DIGEST", or else a whole URL from an earlier reply. Any status from
  // 400 on is an error, but for 405. ErrorKind::kUnavailable means that asking again may help.
  Result<Reply> Send(const Request& request);

  const ImageName& Name() const { return name_; }

 private:
  struct Session {
    Host host;
    std::string authorization;
  };

  Result<Reply> SendTo(Session& session, Request request);
  Result<Reply> LogInAndSend(Session& session, Request request, const Reply& challenge);
  Result<std::string> FetchToken(Session& session, const protocol::RegistryCredential& credential,
                                 StringMap challenge);
  Result<Reply> FollowRedirects(Session& session, Request request, bool is_foreign);
  Result<Reply> SendAnonymously(Session& session, Request request, const http::Origin& target);
  Result<Reply> SendOnce(Session& session, const Request& request, const http::Origin& target);
  Result<Reply> Judge(Result<Reply> reply, std::string_view who) const;

  Http& http_;
  RateLimits& limits_;
  const ImageName name_;
  const protocol::RegistryCredentials credentials_;
  const Access access_;
  std::vector<Session> sessions_;
  size_t latest_ = 0;  // The one that answered last.
};

}  // namespace edgejobs::registry
