#include "broker-bridge/kube/credentials.h"

#include <unistd.h>

#include <algorithm>

#include "common/async/subprocess.h"
#include "common/base/clock.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace edgejobs::kube {
namespace {

// The kubelet replaces a token at least two minutes before it expires.
constexpr Duration kFileLifetime = 1min;
// Keeps a plugin that fails, or whose credentials are refused, from being run for every request.
constexpr Duration kFetchIntervalMin = 2s;
constexpr size_t kPluginErrorBytesMax = 1024;

Result<std::string> Read(const CredentialSource& source) {
  if (source.file.empty()) return source.content;
  Result<std::string> content = ReadFile(source.file);
  if (content && Trim(*content).empty()) return Invalid("{} is empty", source.file);
  return content;
}

bool UsesFiles(const Access& access) {
  return !access.token.file.empty() || !access.certificate.file.empty() || !access.key.file.empty();
}

Result<Credentials> ReadSources(const Access& access) {
  const Result<std::string> token = Read(access.token);
  if (!token) return Forward(token);
  const Result<std::string> certificate = Read(access.certificate);
  if (!certificate) return Forward(certificate);
  const Result<std::string> key = Read(access.key);
  if (!key) return Forward(key);
  return Credentials{*token, *certificate, *key,
                     UsesFiles(access) ? ReadClocks().instant + kFileLifetime : kNever};
}

Result<Credentials> ParseExecCredential(const ExecPlugin& plugin, std::string_view output) {
  const Result<Json> printed = Json::Parse(output);
  if (!printed || (*printed)["kind"].String() != "ExecCredential" ||
      (*printed)["apiVersion"].String() != plugin.api_version) {
    return Invalid("it printed no ExecCredential of {}", plugin.api_version);
  }
  const JsonView status = (*printed)["status"];
  Credentials credentials{status["token"].String(), status["clientCertificateData"].String(),
                          status["clientKeyData"].String()};
  if (credentials.certificate.empty() != credentials.key.empty() ||
      (credentials.token.empty() && credentials.key.empty())) {
    return Invalid("it must print a token, or a certificate and its key");
  }
  if (const std::optional<WallTime> expiry = ParseTime(status["expirationTimestamp"].String())) {
    const Now now = ReadClocks();
    credentials.valid_until = now.instant + (*expiry - now.wall);
  }
  return credentials;
}

Result<Credentials> RunPlugin(const ExecPlugin& plugin, const std::stop_token& stop) {
  // A person at a terminal must see the plugin's prompts, such as a login address, as they come.
  Command command{.arguments = plugin.arguments,
                  .environment = plugin.environment,
                  .timeout = plugin.timeout,
                  .share_errors = isatty(STDERR_FILENO) == 1};
  Json spec = Json::Object({{"interactive", false}});
  spec.SetIfAny("cluster", plugin.cluster);
  command.environment["KUBERNETES_EXEC_INFO"] =
      Json::Object({{"apiVersion", plugin.api_version}, {"kind", "ExecCredential"}, {"spec", spec}}).Dump();

  const Result<CommandOutcome> outcome = RunCommand(command, stop);
  if (!outcome && outcome.error().kind == ErrorKind::kNotFound && !plugin.install_hint.empty()) {
    return Invalid("{}. {}", outcome.error().message, Trim(plugin.install_hint));
  }
  if (!outcome) return Forward(outcome);
  if (outcome->exit_code != 0) {
    const std::string said = Shorten(Trim(outcome->errors), kPluginErrorBytesMax);
    return Invalid("it exited with {}{}", outcome->exit_code, said.empty() ? "" : ": " + said);
  }
  return ParseExecCredential(plugin, outcome->output);
}

Result<Credentials> Fetch(const Access& access, const std::stop_token& stop) {
  // Like kubectl, we never send credentials in the clear.
  if (!access.server.starts_with("https://")) return Credentials{};
  Result<Credentials> credentials = access.plugin ? RunPlugin(*access.plugin, stop) : ReadSources(access);
  if (!credentials) {
    return Fail(ErrorKind::kDenied, "no credentials{}: {}",
                access.plugin ? " from the exec plugin " + access.plugin->arguments.front() : "",
                credentials.error().message);
  }
  std::string& token = credentials->token;
  token = std::string(Trim(token));
  if (std::any_of(token.begin(), token.end(), [](unsigned char byte) { return byte < ' '; })) {
    return Fail(ErrorKind::kDenied, "the token has a line break or another control character in it");
  }
  return credentials;
}

}  // namespace

const Result<Credentials>* CredentialCache::Current(Instant now) {
  if (fetched_.valid() && fetched_.wait_for(0s) == std::future_status::ready) FinishFetch(now);
  if (!fetched_.valid() && now >= fetch_at_) StartFetch();
  return fetched_.valid() ? nullptr : &current_;
}

bool CredentialCache::Reject(int generation, Instant now) {
  if (!access_.plugin && !UsesFiles(access_)) return false;
  if (generation != generation_ || now >= fetch_at_) return true;
  if (now < ignore_rejections_until_) return false;
  fetch_at_ = now;
  ignore_rejections_until_ = kNever;  // Until the fetch ends.
  return true;
}

void CredentialCache::StartFetch() {
  std::promise<Result<Credentials>> promise;
  fetched_ = promise.get_future();
  fetcher_ = std::jthread([this, result = std::move(promise)](const std::stop_token& stop) mutable {
    result.set_value(Fetch(access_, stop));
    on_fetched_();
  });
}

void CredentialCache::FinishFetch(Instant now) {
  Result<Credentials> fetched = fetched_.get();
  const Instant earliest = now + kFetchIntervalMin;
  fetch_at_ = fetched ? std::max(fetched->valid_until, earliest) : earliest;
  if (ignore_rejections_until_ == kNever) ignore_rejections_until_ = earliest;
  // A file may be missing for a moment while it is replaced, and what it held before is still good.
  const bool keep_earlier = !fetched && !access_.plugin && generation_ > 0 && current_;
  if (!keep_earlier) current_ = std::move(fetched);
  ++generation_;
}

}  // namespace edgejobs::kube
