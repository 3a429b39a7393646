#include "broker-bridge/host/device_log.h"

#include "common/base/log.h"

namespace edgejobs::bridge {

void LogChanges(const core::WriteDevice& write) {
  const auto& [node, now, before] = write;
  if (now.online != before.online) log::Info("node {} is {}", node, now.online ? "online" : "offline");
  if (now.signing_key != before.signing_key && !before.signing_key.empty()) {
    log::Info("node {} trusts the signing key {}", node, now.signing_key);
  }
  if (now.shared_join_file == before.shared_join_file) return;
  if (now.shared_join_file) {
    log::Warning(
        "two devices share the join file of node {}, so either may run its jobs; enroll each device under "
        "its own name",
        node);
  } else {
    log::Info("the join file of node {} is no longer shared", node);
  }
}

}  // namespace edgejobs::bridge
