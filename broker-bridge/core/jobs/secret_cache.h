#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/core/effects.h"

namespace edgejobs::core {

// What a watch of Secrets or ConfigMaps has shown.
struct SecretUpdate {
  enum class Type { kChanged, kDeleted, kListed, kFailed };

  Type type = Type::kChanged;
  Json object;  // If it has changed.
  Error error;  // If the watch has failed. It goes on trying.
};

// The Secrets that running jobs name, and each job's registry credentials. A job keeps the last credentials
// that worked while its Secret is missing or broken, since rotating a Secret often means deleting it first.
class SecretCache {
 public:
  // For each job whose credentials are first known or have changed; or the reason that it has none.
  using Changes = std::map<protocol::JobRef, Result<>>;

  SecretCache(Effects& effects, const std::vector<std::string>& namespaces)
      : effects_(effects), namespaces_(namespaces) {}

  void Subscribe(const protocol::JobRef& job, const Work& work);
  void Unsubscribe(const protocol::JobRef& job);
  void OnSecret(const std::string& name, SecretUpdate update);

  bool HasChanges() const { return !changes_.empty(); }
  Changes TakeChanges() { return std::exchange(changes_, {}); }
  // The text to seal into the job's tasks, or null.
  std::shared_ptr<const std::string> CredentialsOf(const protocol::JobRef& job) const;
  bool IsIdle() const { return secrets_.empty(); }

 private:
  struct Subscriber {
    std::string secret;
    std::vector<std::string> images;
    std::shared_ptr<const std::string> credentials;
  };

  bool IsAllowed(const std::string& secret) const;
  void Refresh(const protocol::JobRef& job, Subscriber& subscriber, const Result<Json>& content);

  Effects& effects_;
  const std::vector<std::string>& namespaces_;
  std::map<std::string, std::optional<Result<Json>>>
      secrets_;  // By "namespace/name". Unset until it is read.
  std::map<protocol::JobRef, Subscriber> subscribers_;
  Changes changes_;
};

}  // namespace edgejobs::core
