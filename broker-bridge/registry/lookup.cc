#include "broker-bridge/registry/lookup.h"

#include <algorithm>

#include "broker-bridge/http/url.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"

namespace edgejobs::registry {
namespace {

// Splits at the commas outside quotes, and takes the quotes off.
std::vector<std::string> SplitList(std::string_view list) {
  std::vector<std::string> items(1);
  bool quoted = false;
  for (size_t i = 0; i < list.size(); ++i) {
    if (list[i] == '"') {
      quoted = !quoted;
    } else if (list[i] == ',' && !quoted) {
      items.emplace_back();
    } else {
      if (list[i] == '\\' && quoted && i + 1 < list.size()) ++i;
      items.back() += list[i];
    }
  }
  return items;
}

// Only numbers are taken from the header, which has the form "100;w=21600" or "100".
std::string DescribeLimit(std::string_view header) {
  const std::vector<std::string_view> parts = Split(header, ';');
  const auto count = ParseInteger(Trim(parts.front()));
  if (!count) return "";
  const std::string_view window = Trim(parts.back());
  const auto seconds = window.starts_with("w=") ? ParseInteger(window.substr(2)) : std::nullopt;
  return fmt::format(" of {} requests{}", *count, seconds ? fmt::format(" in {} s", *seconds) : "");
}

constexpr int kRedirectsMax = 5;
constexpr int kOk = 200;
constexpr int kUnauthorized = 401;
constexpr int kMethodNotAllowed = 405;
constexpr int kTooManyRequests = 429;

// Without the first two, a registry would pick an architecture for us.
constexpr const char* kManifestTypes =
    "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";

// The body is left out, since it may quote a credential.
tl::unexpected<Error> StatusError(std::string_view who, int status) {
  if (status == kUnauthorized || status == 403) {
    return Fail(ErrorKind::kDenied, "{} refused access (HTTP {}); check the job's credentials and the name",
                who, status);
  }
  if (status == 404) return Fail(ErrorKind::kNotFound, "not found by {} (HTTP 404)", who);
  const bool is_transient = status >= 500 || status == 408;
  return Fail(is_transient ? ErrorKind::kUnavailable : ErrorKind::kInvalid, "{} answered HTTP {}", who,
              status);
}

std::string BasicAuthorization(const protocol::RegistryCredential& credential) {
  if (credential.username.empty() && credential.password.empty()) return "";
  return "Basic " + ToBase64(credential.username + ":" + credential.password);
}

class Lookup {
 public:
  Lookup(Http& http, RateLimits& limits, const Settings& settings, const ImageName& image)
      : http_(http), limits_(limits), settings_(settings), image_(image) {}

  Result<std::string> Run(const protocol::RegistryCredentials& credentials) {
    Result<Reply> reply = RequestManifest("https://");
    if (!reply && reply.error().kind == ErrorKind::kUnavailable && !answered_ && MayBePlain())
      reply = RequestManifest("http://");
    if (!reply) return Forward(reply);
    if (reply->status != kUnauthorized) return DigestIn(*reply);

    Result<std::string> digest;
    for (const protocol::RegistryCredential& credential :
         credentials.empty() ? protocol::RegistryCredentials(1) : credentials) {
      digest = LookUpWith(credential, *reply);
      if (digest || digest.error().kind == ErrorKind::kUnavailable) break;
    }
    return digest;
  }

 private:
  bool MayBePlain() const {
    const std::optional<http::Origin> plain = http::OriginOf("http://" + ManifestAddress(image_));
    return plain && MayReach(settings_, *plain, *plain);
  }

  Result<Reply> RequestManifest(const std::string& scheme) {
    manifest_ = {.url = scheme + ManifestAddress(image_), .head_only = true, .accept = kManifestTypes};
    const std::optional<http::Origin> origin = http::OriginOf(manifest_.url);
    if (!origin) return Invalid("{} is not a registry's address", image_.registry);
    registry_ = *origin;
    return SendAndFollowRedirects(manifest_);
  }

  Result<std::string> LookUpWith(const protocol::RegistryCredential& credential, const Reply& challenge) {
    Result<std::string> authorization = BasicAuthorization(credential);
    if (!credential.registry_token.empty()) {
      authorization = "Bearer " + credential.registry_token;
    } else if (const std::optional<StringMap> bearer = FindBearerChallenge(challenge.challenges)) {
      StringMap own = *bearer;
      own.erase("scope");
      authorization = FetchToken(credential, own);
    }
    if (!authorization) return authorization;
    manifest_.authorization = *authorization;
    const Result<Reply> reply = SendAndFollowRedirects(manifest_);
    return reply ? DigestIn(*reply) : Forward(reply);
  }

  Result<std::string> FetchToken(const protocol::RegistryCredential& credential, StringMap challenge) {
    StringMap fields{{"scope", fmt::format("repository:{}:pull", image_.repository)}};
    for (const char* name : {"scope", "service"}) {
      if (challenge.contains(name)) fields[name] = challenge[name];
    }
    Request request{.url = challenge["realm"]};
    if (credential.identity_token.empty()) {
      request.url += (request.url.find('?') == std::string::npos ? "?" : "&") + http::FormOf(fields);
      request.authorization = BasicAuthorization(credential);
    } else {
      fields.insert({{"grant_type", "refresh_token"},
                     {"refresh_token", credential.identity_token},
                     {"client_id", "edgejobs"}});
      request.form = http::FormOf(fields);
    }
    const Result<Reply> reply = SendAndFollowRedirects(request);
    if (!reply) return reply.error().In("the registry's token service");
    if (reply->status != kOk) return StatusError("the registry's token service", reply->status);
    const Json answer = Json::Parse(reply->body).value_or(Json());
    for (const char* key : {"token", "access_token"}) {
      if (const std::string token = answer[key].String(); !token.empty()) return "Bearer " + token;
    }
    return Invalid("the registry's token service gave no token");
  }

  // HEAD comes first, because Docker Hub counts a GET as a pull.
  Result<std::string> DigestIn(const Reply& head) {
    if (head.status != kOk && head.status != kMethodNotAllowed)
      return StatusError("the registry", head.status);
    if (head.status == kOk && IsDigest(head.digest)) return head.digest;
    Request get = manifest_;
    get.head_only = false;
    const Result<Reply> reply = SendAndFollowRedirects(get);
    if (!reply) return Forward(reply);
    if (reply->status != kOk) return StatusError("the registry", reply->status);
    const Json manifest = Json::Parse(reply->body).value_or(Json());
    if (manifest["schemaVersion"].Integer() != 2)
      return Invalid("the registry's answer is not an image's manifest");
    return "sha256:" + Sha256Hex(reply->body);
  }

  Result<Reply> Send(const Request& request, const http::Origin& target) {
    const std::string host =
        fmt::format("{}://{}:{}", target.is_plain ? "http" : "https", target.host, target.port);
    if (const Result<> allowed = limits_.Check(host); !allowed) {
      answered_ = true;
      return Forward(allowed);
    }
    Result<Reply> reply = http_.Send(request);
    answered_ = answered_ || reply.has_value();
    if (reply && reply->status == kTooManyRequests) return limits_.Record(host, *reply);
    return reply;
  }

  // For a host that a redirect has led to. It may keep the image under another name, so its scope counts.
  Result<Reply> SendAnonymously(Request request, const http::Origin& target) {
    Result<Reply> reply = Send(request, target);
    if (!reply || reply->status != kUnauthorized) return reply;
    const std::optional<StringMap> bearer = FindBearerChallenge(reply->challenges);
    const bool wants_manifest = !request.accept.empty();
    if (bearer && wants_manifest) {
      const Result<std::string> token = FetchToken({}, *bearer);
      if (!token && token.error().kind != ErrorKind::kDenied) return Forward(token);
      request.authorization = token.value_or("");
      if (token) reply = Send(request, target);
      if (!reply || reply->status != kUnauthorized) return reply;
    }
    return Fail(ErrorKind::kDenied,
                "a redirect led to {}:{}, which asks for credentials, and the bridge sends none there",
                target.host, target.port);
  }

  // Once a redirect has left the first origin, no credential follows.
  Result<Reply> SendAndFollowRedirects(Request request) {
    const std::optional<http::Origin> first = http::OriginOf(request.url);
    bool left_origin = false;
    for (int redirects = 0; redirects <= kRedirectsMax; ++redirects) {
      const std::optional<http::Origin> target = http::OriginOf(request.url);
      if (!target) return Invalid("the registry points to something that is not an HTTP address");
      if (!MayReach(settings_, registry_, *target)) {
        return Invalid("{}:{} speaks plain HTTP, and is not in the bridge's --insecure-registries",
                       target->host, target->port);
      }
      if (target != first) {
        left_origin = true;
        request.authorization.clear();
        request.form.clear();
      }
      Result<Reply> reply = left_origin ? SendAnonymously(request, *target) : Send(request, *target);
      if (!reply || reply->redirect.empty()) return reply;
      request.url = reply->redirect;
    }
    return Invalid("the registry redirects more than {} times", kRedirectsMax);
  }

  Http& http_;
  RateLimits& limits_;
  const Settings& settings_;
  const ImageName& image_;
  http::Origin registry_;
  Request manifest_;
  bool answered_ = false;  // Whether any host has spoken HTTP.
};

}  // namespace

std::optional<StringMap> FindBearerChallenge(const std::vector<std::string>& headers) {
  std::optional<StringMap> parameters;
  // An item is "name=value", with a scheme and a space in front where a challenge begins.
  for (const std::string& item : SplitList(Join(headers, ","))) {
    const size_t equals = item.find('=');
    const std::string head = ToLower(Trim(std::string_view(item).substr(0, equals)));
    const size_t space = head.find(' ');
    if (space != std::string::npos || (equals == std::string::npos && !head.empty())) {
      if (parameters) break;
      if (head.substr(0, space) == "bearer") parameters.emplace();
    }
    if (!parameters || equals == std::string::npos) continue;
    parameters->emplace(head.substr(head.rfind(' ') + 1), Trim(std::string_view(item).substr(equals + 1)));
  }
  return parameters;
}

tl::unexpected<Error> RateLimits::Record(const std::string& host, const Reply& refusal) {
  auto failure =
      Fail(ErrorKind::kUnavailable,
           "the bridge is over the rate limit{} at {} (HTTP 429); credentials in imageSecrets may raise it",
           DescribeLimit(refusal.rate_limit), host);
  const Instant now = ReadClocks().instant;
  const std::lock_guard lock(mutex_);
  std::erase_if(pauses_, [&](const auto& entry) { return entry.second.until <= now; });
  pauses_[host] = {now + std::min(refusal.retry_after, kRetryAfterMax), failure.value()};
  return failure;
}

Result<> RateLimits::Check(const std::string& host) {
  const std::lock_guard lock(mutex_);
  const auto pause = pauses_.find(host);
  if (pause == pauses_.end() || pause->second.until <= ReadClocks().instant) return {};
  return tl::unexpected(pause->second.error);
}

Result<> CheckRegistryName(std::string_view name) {
  if (name.find_first_of("/?#@") != std::string_view::npos ||
      !http::OriginOf(fmt::format("http://{}/", name))) {
    return Invalid("a registry is written as HOST or HOST:PORT, with no scheme");
  }
  return {};
}

bool MayReach(const Settings& settings, const http::Origin& registry, const http::Origin& target) {
  if (!target.is_plain || (registry.IsLoopback() && target.IsLoopback())) return true;
  return std::ranges::any_of(settings.insecure_registries, [&](const std::string& name) {
    return http::OriginOf("http://" + name) == target;
  });
}

std::string ManifestAddress(const ImageName& image) {
  return fmt::format("{}/v2/{}/manifests/{}",
                     image.registry == kDockerHub ? "registry-1.docker.io" : image.registry, image.repository,
                     image.tag.empty() ? "latest" : image.tag);
}

Result<std::string> LookUpDigest(Http& http, RateLimits& limits, const Settings& settings,
                                 const ImageName& image, const protocol::RegistryCredentials& credentials) {
  if (!image.digest.empty()) return image.digest;
  return Lookup(http, limits, settings, image).Run(credentials);
}

}  // namespace edgejobs::registry
