#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"
#include "common/protocol/messages.h"

namespace edgejobs::protocol {

inline constexpr std::string_view kDefaultTopicPrefix = "edgejobs/v1";

// The bridge's user name and client identifier. No node's wire name starts with an underscore.
inline constexpr std::string_view kBridgeIdentity = "_bridge";

// A node's or job's name as it stands in topics and certificates: dots become underscores, and a name over
// 63 characters becomes a prefix, two underscores and a hash. `name` must pass IsObjectName.
std::string WireName(std::string_view name);

class Topics {
 public:
  Topics() = default;
  static Result<Topics> WithPrefix(std::string_view prefix);

  const std::string& Prefix() const { return prefix_; }

  std::string Of(const Message& message) const;
  std::string OfTask(std::string_view node, Kind kind, std::string_view job) const;
  std::string OfAnswersTo(std::string_view seat) const { return Under(seat, "control/down"); }
  // Where the bridge tells the broker's plugin which certificates are revoked.
  std::string OfRevocations() const { return prefix_ + "/broker/revoked"; }

  // The wire name of the node that `topic` belongs to, or nothing if the topic is not one of ours.
  std::string_view NodeOf(std::string_view topic) const;
  bool IsTask(std::string_view topic) const;
  bool IsPresence(std::string_view topic) const;

  std::vector<std::string> NodeFilters(std::string_view node) const;
  std::vector<std::string> BridgeFilters() const;
  // Matches every task, for the sweep of orphans.
  std::string TasksFilter() const;

 private:
  std::string Under(std::string_view wire_node, std::string_view rest) const;
  std::string OfJob(std::string_view node, std::string_view channel, Kind kind, std::string_view job) const;

  std::string prefix_{kDefaultTopicPrefix};
};

}  // namespace edgejobs::protocol
