#include "broker-bridge/host/secrets.h"

#include <algorithm>

#include "broker-bridge/api/pull_secret.h"
#include "common/base/log.h"
#include "common/base/text.h"

namespace edgejobs::bridge {
namespace {

Result<std::string> LoginsText(const Result<Json>& secret, const api::Work& work) {
  if (!secret) return Forward(secret);
  const auto logins = api::CredentialsFor(*secret, ImagesNamedBy(work.task));
  if (!logins) return Forward(logins);
  return protocol::WriteCredentials(*logins);
}

}  // namespace

Secrets::Secrets(kube::Client& client, std::vector<std::string> namespaces, OnChange on_change)
    : client_(client), namespaces_(std::move(namespaces)), on_change_(std::move(on_change)) {}

void Secrets::Follow(const protocol::JobRef& job, const api::Work& work) {
  Follower& follower = followers_[job] = {work};
  const auto [entry, added] = sources_.try_emplace(work.secret);
  Source& source = entry->second;
  if (added && std::ranges::count(namespaces_, Split(work.secret, '/').front()) == 0) {
    source.content =
        Result<Json>(Fail(ErrorKind::kDenied, "its namespace is not in the bridge's --secret-namespaces"));
  } else if (added) {
    source.watcher = Watch(work.secret);
  }
  if (source.content) Refresh(job, follower, *source.content);
}

void Secrets::Forget(const protocol::JobRef& job) {
  const auto entry = followers_.extract(job);
  if (!entry) return;
  const std::string& secret = entry.mapped().work.secret;
  if (std::ranges::none_of(followers_,
                           [&](const auto& other) { return other.second.work.secret == secret; })) {
    sources_.erase(secret);
  }
}

std::string_view Secrets::LoginsOf(const protocol::JobRef& job) const {
  const auto found = followers_.find(job);
  if (found == followers_.end()) return {};
  const std::optional<std::string>& logins = found->second.logins;
  return logins ? *logins : std::string_view();
}

std::unique_ptr<kube::Watcher> Secrets::Watch(const std::string& secret) {
  const std::vector<std::string_view> parts = Split(secret, '/');
  const auto missing = [this, secret] { SetContent(secret, Fail(ErrorKind::kNotFound, "not found")); };
  return std::make_unique<kube::Watcher>(
      client_,
      kube::WatchOptions{.collection = {"v1", "secrets", std::string(parts.front())},
                         .field_selector = fmt::format("metadata.name={}", parts.back())},
      kube::WatchHandlers{
          .on_object = [this, secret](JsonView object) { SetContent(secret, Json(object)); },
          .on_deleted = [missing](const kube::ObjectId&) { missing(); },
          .on_synced =
              [this, secret, missing] {
                const auto& content = sources_.at(secret).content;
                if (!content || !*content) missing();
              },
          .on_health =
              [this, secret](bool healthy, const Error& error) {
                if (!healthy && error.kind == ErrorKind::kDenied && !sources_.at(secret).content) {
                  SetContent(secret, tl::unexpected(error));
                }
              },
      });
}

void Secrets::SetContent(const std::string& secret, Result<Json> content) {
  for (auto& [job, follower] : followers_) {
    if (follower.work.secret == secret) Refresh(job, follower, content);
  }
  sources_.at(secret).content = std::move(content);
}

void Secrets::Refresh(const protocol::JobRef& job, Follower& follower, const Result<Json>& content) {
  const std::string& secret = follower.work.secret;
  auto logins = LoginsText(content, follower.work);
  if (!logins && follower.logins) {
    log::Warning("job {} keeps its last credentials: Secret {}: {}", job.name, secret,
                 logins.error().message);
  } else if (!logins) {
    on_change_(job, logins.error().In(fmt::format("cannot use the Secret {}", secret)));
  } else if (follower.logins != *logins) {
    if (logins->empty())
      log::Warning("job {}: Secret {} has no login for any of its registries", job.name, secret);
    follower.logins = *std::move(logins);
    on_change_(job, {});
  }
}

}  // namespace edgejobs::bridge
