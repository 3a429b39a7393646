#include "common/registry/repository.h"

#include <algorithm>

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
constexpr int kBadRequest = 400;
constexpr int kUnauthorized = 401;
constexpr int kMethodNotAllowed = 405;
constexpr int kTooManyRequests = 429;

std::string BasicAuthorization(const protocol::RegistryCredential& credential) {
  if (credential.username.empty() && credential.password.empty()) return "";
  return "Basic " + ToBase64(credential.username + ":" + credential.password);
}

bool AsksByTag(std::string_view path) {
  return path.starts_with("manifests/") && path.find(':') == std::string_view::npos;
}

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

tl::unexpected<Error> RateLimits::Record(const std::string& host, const Reply& refusal,
                                         const Settings& settings) {
  auto failure =
      Fail(ErrorKind::kUnavailable,
           "{} is over the rate limit{} at {} (HTTP 429); credentials in imageSecrets may raise it",
           settings.program, DescribeLimit(refusal.rate_limit), host);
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

bool RateLimits::HasAny() {
  const std::lock_guard lock(mutex_);
  return !pauses_.empty();
}

Result<> CheckRegistryName(std::string_view name) {
  if (name.find_first_of("/?#@") != std::string_view::npos ||
      !http::OriginOf(fmt::format("http://{}/", name))) {
    return Invalid("a registry is written as HOST or HOST:PORT, with no scheme");
  }
  return {};
}

bool MayReach(const Settings& settings, const http::Origin& registry, const http::Origin& target) {
  if (!target.is_plain || settings.follows_plain_http || (registry.IsLoopback() && target.IsLoopback()))
    return true;
  return std::ranges::any_of(settings.insecure_registries, [&](const std::string& name) {
    return http::OriginOf("http://" + name) == target;
  });
}

Host HostOf(std::string_view registry) {
  return {fmt::format("https://{}/v2", registry == kDockerHub ? "registry-1.docker.io" : registry)};
}

Repository::Repository(Http& http, RateLimits& limits, ImageName name,
                       protocol::RegistryCredentials credentials, std::vector<Host> hosts, Access access)
    : http_(http),
      limits_(limits),
      name_(std::move(name)),
      credentials_(std::move(credentials)),
      access_(access) {
  for (Host& host : hosts) sessions_.push_back({std::move(host)});
  if (!sessions_.empty()) return;
  const std::optional<http::Origin> plain = http::OriginOf(fmt::format("http://{}/", name_.registry));
  sessions_.push_back({HostOf(name_.registry)});
  sessions_.back().host.may_turn_plain = plain && MayReach(http.Configured(), *plain, *plain);
}

Result<Reply> Repository::Send(const Request& request) {
  if (request.url.find("://") != std::string::npos) return SendTo(sessions_[latest_], request);
  // Another host would give the sink the same bytes again.
  bool has_begun = false;
  Request watched = request;
  if (request.sink) {
    watched.sink = [&](int status, std::string_view piece) {
      has_begun = true;
      return request.sink(status, piece);
    };
  }
  Result<Reply> reply =
      Invalid("none of the hosts that are configured for {} may serve this", name_.registry);
  for (size_t place = 0; place < sessions_.size() && !reply && !has_begun; ++place) {
    Session& session = sessions_[place];
    if (!(AsksByTag(request.url) ? session.host.resolves_tags : session.host.serves_content)) continue;
    latest_ = place;
    reply = SendTo(session, watched);
    if (reply || reply.error().kind != ErrorKind::kUnavailable || !session.host.may_turn_plain) continue;
    session.host.url.erase(std::string_view("http").size(), 1);
    session.host.may_turn_plain = false;
    reply = SendTo(session, watched);
  }
  return reply;
}

Result<Reply> Repository::SendTo(Session& session, Request request) {
  const Host& host = session.host;
  if (!http::OriginOf(host.url)) return Invalid("{} is not a registry's address", name_.registry);
  if (request.url.find("://") == std::string::npos) {
    request.url = fmt::format("{}/{}/{}{}", host.url, name_.repository, request.url,
                              host.is_mirror ? "?ns=" + http::Escape(name_.registry) : "");
  }
  request.authorization = session.authorization;
  request.headers = host.headers;
  const bool is_foreign = http::OriginOf(request.url) != http::OriginOf(host.url);
  Result<Reply> reply = FollowRedirects(session, request, is_foreign);
  if (reply && reply->status == kUnauthorized) return LogInAndSend(session, std::move(request), *reply);
  return Judge(std::move(reply), "the registry");
}

Result<Reply> Repository::LogInAndSend(Session& session, Request request, const Reply& challenge) {
  protocol::RegistryCredentials credentials = credentials_;
  credentials.insert(credentials.end(), session.host.credentials.begin(), session.host.credentials.end());
  if (credentials.empty()) credentials.emplace_back();
  Result<Reply> reply;
  for (const protocol::RegistryCredential& credential : credentials) {
    Result<std::string> authorization = BasicAuthorization(credential);
    if (!credential.registry_token.empty()) {
      authorization = "Bearer " + credential.registry_token;
    } else if (std::optional<StringMap> bearer = FindBearerChallenge(challenge.challenges)) {
      bearer->erase("scope");
      authorization = FetchToken(session, credential, *bearer);
    }
    request.authorization = authorization.value_or("");
    reply = authorization ? Judge(FollowRedirects(session, request, /*is_foreign=*/false), "the registry")
                          : Forward(authorization);
    if (reply || IsNotFound(reply)) session.authorization = request.authorization;
    if (reply || reply.error().kind == ErrorKind::kUnavailable) break;
  }
  return reply;
}

Result<std::string> Repository::FetchToken(Session& session, const protocol::RegistryCredential& credential,
                                           StringMap challenge) {
  StringMap fields{{"scope", fmt::format("repository:{}:{}", name_.repository,
                                         access_ == Access::kPush ? "pull,push" : "pull")}};
  for (const char* name : {"scope", "service"}) {
    if (challenge.contains(name)) fields[name] = challenge[name];
  }
  Request request{.url = challenge["realm"]};
  std::string form;
  if (credential.identity_token.empty()) {
    request.url += (request.url.find('?') == std::string::npos ? "?" : "&") + http::FormOf(fields);
    request.authorization = BasicAuthorization(credential);
  } else {
    fields.insert({{"grant_type", "refresh_token"},
                   {"refresh_token", credential.identity_token},
                   {"client_id", "edgejobs"}});
    form = http::FormOf(fields);
    request.method = "POST";
    request.body = form;
  }
  constexpr std::string_view kService = "the registry's token service";
  Result<Reply> reply = FollowRedirects(session, request, /*is_foreign=*/false);
  if (!reply) return reply.error().In(kService);
  if (reply = Judge(std::move(reply), kService); !reply) return Forward(reply);
  const Json answer = Json::Parse(reply->body).value_or(Json());
  for (const char* key : {"token", "access_token"}) {
    if (const std::string token = answer[key].String(); !token.empty()) return "Bearer " + token;
  }
  return Invalid("{} gave no token", kService);
}

// Once a redirect has left the first origin, no credential follows.
Result<Reply> Repository::FollowRedirects(Session& session, Request request, bool is_foreign) {
  const Settings& settings = http_.Configured();
  const std::optional<http::Origin> first = http::OriginOf(request.url);
  request.tls = session.host.tls;
  for (int redirects = 0; redirects <= kRedirectsMax; ++redirects) {
    const std::optional<http::Origin> target = http::OriginOf(request.url);
    if (!target) return Invalid("the registry points to something that is not an HTTP address");
    if (!MayReach(settings, *http::OriginOf(session.host.url), *target))
      return Invalid("{}:{} speaks plain HTTP, and is not in {}", target->host, target->port,
                     settings.insecure_list);
    is_foreign |= target != first;
    if (is_foreign) {
      request.authorization.clear();
      request.headers.clear();
      // Only a form for the token service is a secret.
      if (request.method == "POST" && !request.body.empty())
        request = {.url = request.url, .tls = request.tls};
    }
    Result<Reply> reply =
        is_foreign ? SendAnonymously(session, request, *target) : SendOnce(session, request, *target);
    if (!reply || reply->redirect.empty()) return reply;
    request.url = reply->redirect;
  }
  return Invalid("the registry redirects more than {} times", kRedirectsMax);
}

// For a host that a redirect has led to. It may keep the image under another name, so its scope counts.
Result<Reply> Repository::SendAnonymously(Session& session, Request request, const http::Origin& target) {
  Result<Reply> reply = SendOnce(session, request, target);
  if (!reply || reply->status != kUnauthorized) return reply;
  const std::optional<StringMap> bearer = FindBearerChallenge(reply->challenges);
  const bool wants_token = request.accept.empty() && !request.sink;
  if (bearer && !wants_token) {
    const Result<std::string> token = FetchToken(session, {}, *bearer);
    if (!token && token.error().kind != ErrorKind::kDenied) return Forward(token);
    request.authorization = token.value_or("");
    if (token) reply = SendOnce(session, request, target);
    if (!reply || reply->status != kUnauthorized) return reply;
  }
  return Fail(ErrorKind::kDenied,
              "a redirect led to {}:{}, which asks for credentials, and {} sends none there", target.host,
              target.port, http_.Configured().program);
}

Result<Reply> Repository::SendOnce(Session& session, const Request& request, const http::Origin& target) {
  const std::string host =
      fmt::format("{}://{}:{}", target.is_plain ? "http" : "https", target.host, target.port);
  const Result<> allowed = limits_.Check(host);
  Result<Reply> reply = allowed ? http_.Send(request) : Forward(allowed);
  if (reply || !allowed) session.host.may_turn_plain = false;
  if (reply && reply->status == kTooManyRequests) return limits_.Record(host, *reply, http_.Configured());
  return reply;
}

// The body is left out, since it may quote a credential.
Result<Reply> Repository::Judge(Result<Reply> reply, std::string_view who) const {
  if (!reply || reply->status < kBadRequest || reply->status == kMethodNotAllowed) return reply;
  const int status = reply->status;
  if (status == kUnauthorized || status == 403) {
    return Fail(ErrorKind::kDenied, "{} refused access (HTTP {}); check {} and the name", who, status,
                http_.Configured().credentials);
  }
  if (status == 404) return Fail(ErrorKind::kNotFound, "not found by {} (HTTP 404)", who);
  const bool is_transient = status >= 500 || status == 408;
  return Fail(is_transient ? ErrorKind::kUnavailable : ErrorKind::kInvalid, "{} answered HTTP {}", who,
              status);
}

}  // namespace edgejobs::registry
