#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker-bridge/core/jobs/secret_cache.h"
#include "broker-bridge/core/nodes/node_cache.h"
#include "common/protocol/config_change.h"

namespace edgejobs::core {

// The Secrets and ConfigMaps that jobs and plans may deliver, and what each node gets from them. It watches a
// namespace only while somebody needs it, and there only the objects that have the label.
class Deliverables {
 public:
  // Of all their data together.
  static constexpr size_t kBytesMax = size_t{128} << 20;

  Deliverables(Effects& effects, const std::vector<std::string>& namespaces, const NodeCache& nodes)
      : effects_(effects), namespaces_(namespaces), nodes_(nodes) {}

  void SetKey(const PrivateKey& signing_key);
  // Says what a job or a plan needs from now on, which may be nothing.
  void Need(const std::string& user, const protocol::ConfigChange& change);
  // `name` is that of the object that has changed or is deleted.
  void OnUpdate(const DeliverableKind& kind, const std::string& name, const SecretUpdate& update);
  // Rises whenever an answer may have changed.
  uint64_t Changes() const { return changes_; }

  // kUnavailable until all that it needs has been read, and kDenied if that is not allowed.
  Result<> CheckRead(const protocol::ConfigChange& change) const;
  // These three need that.
  protocol::Delivery For(const protocol::ConfigChange& change, const std::string& node) const;
  // A stamp changes with what it stands for, and nothing can be guessed from it without the signing key. The
  // first is of all that any node could get from objects, and is empty if the change names none.
  std::string Stamp(const protocol::ConfigChange& change) const;
  std::string StampFor(const protocol::ConfigChange& change, const std::string& node) const;

 private:
  struct Value {
    std::string bytes;
    std::string digest;
  };
  using Data = std::map<std::string, Value>;
  struct Collection {
    std::set<std::string> users;
    std::optional<Result<>> listed;
    std::map<std::string, Result<Data>> objects;  // Their data, or why they cannot be used.
  };

  static size_t BytesOf(const Result<Data>& data);
  Result<const Value*> Find(const protocol::Source& source, const std::string& node,
                            const Labels& labels) const;
  void Drop(Collection& collection, const std::string& name);
  Result<std::string> ValueOf(const protocol::Source& source, const std::string& node, const Labels& labels,
                              bool is_file) const;

  Effects& effects_;
  const std::vector<std::string>& namespaces_;
  const NodeCache& nodes_;
  std::map<DeliverableKind, Collection> collections_;
  std::string salt_;
  size_t bytes_ = 0;
  uint64_t changes_ = 0;
};

}  // namespace edgejobs::core
