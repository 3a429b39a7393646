#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/api/spec.h"
#include "broker-bridge/kube/watcher.h"
#include "common/protocol/messages.h"

namespace edgejobs::bridge {

// Follows the Secrets that running jobs name, each by a watch on that one name, and keeps each job's logins.
// A job keeps the last logins that worked while its Secret is missing or broken, since rotating one often
// means deleting it first.
class Secrets {
 public:
  // Called when a job's logins are first known or have changed, or else with the reason that it has none.
  using OnChange = std::function<void(const protocol::JobRef&, const Result<>&)>;

  Secrets(kube::Client& client, std::vector<std::string> namespaces, OnChange on_change);

  void Follow(const protocol::JobRef& job, const api::Work& work);
  void Forget(const protocol::JobRef& job);

  // The text to seal into the job's tasks. Empty if there is none.
  std::string_view LoginsOf(const protocol::JobRef& job) const;

 private:
  struct Source {
    std::unique_ptr<kube::Watcher> watcher;
    std::optional<Result<Json>> content;  // Unset until the first answer.
  };

  struct Follower {
    api::Work work;
    std::optional<std::string> logins;
  };

  std::unique_ptr<kube::Watcher> Watch(const std::string& secret);
  void SetContent(const std::string& secret, Result<Json> content);
  void Refresh(const protocol::JobRef& job, Follower& follower, const Result<Json>& content);

  kube::Client& client_;
  std::vector<std::string> namespaces_;
  OnChange on_change_;
  std::map<std::string, Source> sources_;  // By "namespace/name".
  std::map<protocol::JobRef, Follower> followers_;
};

}  // namespace edgejobs::bridge
