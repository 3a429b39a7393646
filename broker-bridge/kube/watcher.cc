#include "broker-bridge/kube/watcher.h"

#include <map>

#include "broker-bridge/kube/client.h"
#include "broker-bridge/kube/rate_limited_log.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/crypto/keys.h"

namespace edgejobs::kube {
namespace {

constexpr Backoff kRetry{.first = 100ms, .longest = 1500ms};
constexpr Duration kPageTimeout = 60s;
// A watch that ends sooner has failed, even if it ended politely.
constexpr Duration kHealthyWatchMin = 900ms;

}  // namespace

class Watcher::State {
 public:
  State(Client& client, WatchOptions options, WatchHandlers handlers)
      : options_(std::move(options)),
        handlers_(std::move(handlers)),
        failure_log_("watch " + options_.collection.plural, kCrdAdvice),
        retry_(client.Loop(), [this] { ListOrWatch(); }),
        call_(client) {
    if (const JsonView known = std::exchange(options_.known, {}); known.Exists()) {
      known_[KeyOf(known)] = {known["metadata"]["uid"].String(), list_number_};
      version_ = known["metadata"]["resourceVersion"].String();
    }
    ListOrWatch();
  }

 private:
  using Key = std::pair<std::string, std::string>;  // Namespace and name.
  struct Known {
    std::string uid;
    uint64_t list_number;  // Of the list during or after which it was last seen.
  };

  static Key KeyOf(JsonView object) {
    return {object["metadata"]["namespace"].String(), object["metadata"]["name"].String()};
  }

  Request Selection() const {
    Request request = List(options_.collection)
                          .With("labelSelector", options_.label_selector)
                          .With("fieldSelector", options_.field_selector)
                          .Urgent();
    request.metadata_only = options_.metadata_only;
    return request;
  }

  void ListOrWatch() { version_.empty() ? ListPage() : Watch(); }

  void ListPage() {
    if (next_page_.empty()) ++list_number_;
    Request request = Selection()
                          .With("limit", std::to_string(options_.page_size))
                          .With("continue", next_page_)
                          .Within(kPageTimeout);
    // With "0", the server would ignore the limit.
    if (options_.is_hurried && list_number_ == 1 && next_page_.empty())
      request = std::move(request).With("resourceVersion", "1").With("resourceVersionMatch", "NotOlderThan");
    request.reply_bytes_max = options_.page_bytes_max;
    call_.Start(std::move(request),
                [this](const Reply& reply) { reply.body ? OnPage(*reply.body) : OnPageFailed(reply); });
  }

  void OnPage(JsonView page) {
    const std::string version = page["metadata"]["resourceVersion"].String();
    // Taking some other document for an empty list would report every object as deleted.
    if (version.empty()) return OnFailure({ErrorKind::kUnavailable, "the reply is not a Kubernetes list"});
    next_page_ = page["metadata"]["continue"].String();
    const bool has_more = !next_page_.empty();
    if (has_more && options_.is_hurried) ListPage();
    for (const JsonView object : page["items"].Items()) OnObject(object);
    if (has_more && !options_.is_hurried) ListPage();
    if (has_more) return;

    for (auto entry = known_.begin(); entry != known_.end();) {
      entry = entry->second.list_number == list_number_ ? std::next(entry) : Forget(entry);
    }
    version_ = version;
    OnHealthy();
    if (handlers_.on_synced) handlers_.on_synced();
    Watch();
  }

  void OnPageFailed(const Reply& reply) {
    if (reply.reached == Reply::Limit::kSize && options_.page_size > 1) {
      options_.page_size /= 2;
      return ListPage();
    }
    if (reply.status == kHttpGone && !next_page_.empty()) return ListAgain();
    if (reply.body.error().kind == ErrorKind::kInvalid) next_page_.clear();
    OnFailure(reply.body.error());
  }

  void Watch() {
    opened_at_.reset();
    call_.Start(
        Selection()
            .With("watch", "true")
            .With("resourceVersion", version_)
            .With("allowWatchBookmarks", "true")
            .With("timeoutSeconds", std::to_string(WholeSeconds(options_.watch_duration)))
            .Within(options_.watch_duration * 3 / 2),
        [this](const Reply& reply) { OnWatchEnded(reply); },
        [this](const std::vector<Json>& events) { OnEvents(events); });
  }

  void OnEvents(const std::vector<Json>& events) {
    if (!opened_at_) {
      opened_at_ = ReadClocks().instant;
      OnHealthy();
    }
    for (const Json& event : events) {
      const std::string type = event["type"].String();
      const JsonView object = event["object"];
      if (type == "ERROR") return OnErrorEvent(object);
      if (type == "ADDED" || type == "MODIFIED") OnObject(object);
      if (type == "DELETED") {
        if (const auto entry = known_.find(KeyOf(object)); entry != known_.end()) Forget(entry);
      }
      version_ = object["metadata"]["resourceVersion"].String();
      retries_ = 0;
    }
  }

  // Whatever the server could not do from our version on, a new list does not depend on it.
  void OnErrorEvent(JsonView status) {
    call_.Cancel();
    if (status["code"].Integer() == kHttpGone) return ListAgain();
    version_.clear();
    OnFailure({ErrorKind::kUnavailable, status["message"].String()});
  }

  void OnWatchEnded(const Reply& reply) {
    if (reply.status == kHttpGone) return ListAgain();
    if (!reply.body && reply.body.error().kind == ErrorKind::kInvalid) version_.clear();
    // Proxies cut long connections, so a break is no outage unless the next attempt fails too.
    const bool was_healthy = opened_at_ && ReadClocks().instant - *opened_at_ >= kHealthyWatchMin;
    if (was_healthy) retries_ = 0;
    if (was_healthy && reply.reached == Reply::Limit::kNone) return ListOrWatch();
    reply.body ? RetrySoon() : OnFailure(reply.body.error());
  }

  void OnObject(JsonView object) {
    const Key key = KeyOf(object);
    std::string uid = object["metadata"]["uid"].String();
    if (const auto entry = known_.find(key); entry != known_.end() && entry->second.uid != uid) Forget(entry);
    known_[key] = {std::move(uid), list_number_};
    if (handlers_.on_object) handlers_.on_object(object);
  }

  std::map<Key, Known>::iterator Forget(std::map<Key, Known>::iterator entry) {
    if (handlers_.on_deleted)
      handlers_.on_deleted({entry->first.first, entry->first.second, entry->second.uid});
    return known_.erase(entry);
  }

  void ListAgain() {
    log::Debug("the watch of {} has expired: listing again", options_.collection.plural);
    version_.clear();
    next_page_.clear();
    RetrySoon();
  }

  void RetrySoon() { retry_.SetAfter(kRetry.Wait(retries_++, random_)); }

  void OnHealthy() {
    failure_log_.Succeeded();
    if (std::exchange(healthy_, true) != true && handlers_.on_health) handlers_.on_health(true, {});
  }

  void OnFailure(const Error& error) {
    failure_log_.Failed(error);
    RetrySoon();
    if (std::exchange(healthy_, false) != false && handlers_.on_health) handlers_.on_health(false, error);
  }

  WatchOptions options_;
  WatchHandlers handlers_;
  std::map<Key, Known> known_;
  uint64_t list_number_ = 0;
  std::string next_page_;
  std::string version_;  // Where the watch resumes. Empty while a list is needed.
  std::optional<Instant> opened_at_;
  std::optional<bool> healthy_;
  int retries_ = 0;
  Random random_{RandomSeed()};
  RateLimitedLog failure_log_;
  Timer retry_;
  Call call_;
};

Watcher::Watcher(Client& client, WatchOptions options, WatchHandlers handlers)
    : state_(std::make_unique<State>(client, std::move(options), std::move(handlers))) {}

Watcher::~Watcher() = default;

}  // namespace edgejobs::kube
