#pragma once

#include <string_view>

#include "broker-bridge/kube/client.h"
#include "common/protocol/kinds.h"

namespace edgejobs::cli {

inline constexpr const char* kJobArgumentHelp = "The job's name, or KIND/NAME if jobs of two kinds share it";

struct FoundJob {
  protocol::Kind kind;
  Json object;
};

// The one job that NAME or KIND/NAME stands for, among the kinds that the account may read.
Result<FoundJob> FindJob(kube::BlockingClient& client, std::string_view argument);

}  // namespace edgejobs::cli
