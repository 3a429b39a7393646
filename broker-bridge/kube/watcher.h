#pragma once

#include <functional>
#include <memory>
#include <string>

#include "broker-bridge/kube/client.h"

namespace edgejobs::kube {

struct WatchOptions {
  Collection collection;
  std::string label_selector;
  std::string field_selector;
  bool metadata_only = false;
  // One page is in memory at a time. A page that passes `page_bytes_max` is asked for again at half the size.
  int page_size = 500;
  size_t page_bytes_max = size_t{64} << 20;
  // For a view: the first list may come from the server's cache, which is several times faster than etcd and
  // a moment behind it. Each page is asked for while the one before is handled.
  bool is_hurried = false;
  // The server ends each watch after this long. One that stays silent half as long again is taken for dead.
  Duration watch_duration = 20s;
  // The only selected object, as the caller has just read or written it. If given, the watch begins there and
  // needs no list, so none of its changes is missed. The view is not kept.
  JsonView known;
};

struct ObjectId {
  std::string name_space;
  std::string name;
  std::string uid;
};

// All are optional, run on the loop, and must not destroy the Watcher.
struct WatchHandlers {
  // The object exists and may have changed; every list repeats all objects. The view ends with the call.
  // Listed objects of built-in kinds lack `kind` and `apiVersion`.
  std::function<void(JsonView object)> on_object;
  // The object is gone or no longer selected, even if that happened while we were not watching. It comes
  // before on_object for a namesake with another uid.
  std::function<void(const ObjectId& id)> on_deleted;
  // A list is complete: after the first one, and after each that a lost watch made necessary.
  std::function<void()> on_synced;
  // The first outcome, then each change. `error` is empty when healthy. The Watcher logs these itself.
  std::function<void(bool healthy, const Error& error)> on_health;
};

// Lists and watches one collection from its construction on, and never gives up. It keeps only names and
// uids, and stops reading from the server while the loop lags. The client must outlive it.
class Watcher {
 public:
  Watcher(Client& client, WatchOptions options, WatchHandlers handlers);
  ~Watcher();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace edgejobs::kube
