#include "broker-bridge/core/jobs/secret_cache.h"

#include <algorithm>

#include "broker-bridge/api/pull_secret.h"
#include "common/base/text.h"

namespace edgejobs::core {
namespace {

Result<std::string> CredentialsIn(const Result<Json>& secret, const std::vector<std::string>& images) {
  if (!secret) return Forward(secret);
  const auto credentials = api::CredentialsFor(*secret, images);
  if (!credentials) return Forward(credentials);
  return protocol::WriteCredentials(*credentials);
}

}  // namespace

bool SecretCache::IsAllowed(const std::string& secret) const {
  return std::ranges::count(namespaces_, Split(secret, '/').front()) > 0;
}

void SecretCache::Subscribe(const protocol::JobRef& job, const Work& work) {
  Subscriber& subscriber = subscribers_[job] = {work.secret, ImagesNamedBy(work.task)};
  const auto [entry, added] = secrets_.try_emplace(work.secret);
  auto& content = entry->second;
  if (!IsAllowed(work.secret)) {
    content =
        Result<Json>(Fail(ErrorKind::kDenied, "its namespace is not in the bridge's --secret-namespaces"));
  } else if (added) {
    effects_.emplace_back(WatchSecret{work.secret});
  }
  if (content) Refresh(job, subscriber, *content);
}

void SecretCache::Unsubscribe(const protocol::JobRef& job) {
  const auto entry = subscribers_.extract(job);
  if (!entry) return;
  changes_.erase(job);
  const std::string& secret = entry.mapped().secret;
  if (std::ranges::any_of(subscribers_, [&](const auto& other) { return other.second.secret == secret; }))
    return;
  secrets_.erase(secret);
  if (IsAllowed(secret)) effects_.emplace_back(UnwatchSecret{secret});
}

void SecretCache::OnSecret(const std::string& name, SecretUpdate update) {
  const auto found = secrets_.find(name);
  if (found == secrets_.end()) return;
  auto& content = found->second;
  switch (update.type) {
    case SecretUpdate::Type::kChanged: content = Result<Json>(std::move(update.object)); break;
    case SecretUpdate::Type::kListed:
      if (content && *content) return;
      [[fallthrough]];
    case SecretUpdate::Type::kDeleted: content = Result<Json>(Fail(ErrorKind::kNotFound, "not found")); break;
    case SecretUpdate::Type::kFailed:
      // Any other failure passes, and a Secret that has been read stays as it was.
      if (content || update.error.kind != ErrorKind::kDenied) return;
      content = Result<Json>(tl::unexpected(update.error));
  }
  for (auto& [job, subscriber] : subscribers_) {
    if (subscriber.secret == name) Refresh(job, subscriber, *content);
  }
}

void SecretCache::Refresh(const protocol::JobRef& job, Subscriber& subscriber, const Result<Json>& content) {
  const auto warn = [this](std::string text) {
    effects_.emplace_back(log::Line{log::Level::kWarning, std::move(text)});
  };
  const std::string& secret = subscriber.secret;
  auto credentials = CredentialsIn(content, subscriber.images);
  if (!credentials && subscriber.credentials) {
    warn(fmt::format("job {} keeps its last credentials: Secret {}: {}", job.name, secret,
                     credentials.error().message));
  } else if (!credentials) {
    changes_[job] = credentials.error().In(fmt::format("cannot use the Secret {}", secret));
  } else if (!subscriber.credentials || *subscriber.credentials != *credentials) {
    if (credentials->empty())
      warn(fmt::format("job {}: Secret {} has no credentials for any of its registries", job.name, secret));
    subscriber.credentials = std::make_shared<const std::string>(*std::move(credentials));
    changes_[job] = {};
  }
}

std::shared_ptr<const std::string> SecretCache::CredentialsOf(const protocol::JobRef& job) const {
  const auto found = subscribers_.find(job);
  return found == subscribers_.end() ? nullptr : found->second.credentials;
}

}  // namespace edgejobs::core
