#pragma once

#include <string>
#include <vector>

#include "broker-bridge/cli/views/job_view.h"
#include "broker-bridge/cli/views/styled_text.h"

namespace edgejobs::cli {

struct FrameOptions {
  Display display;
  size_t height = 0;
  WallTime now;
  std::string warning;  // A problem that is not in the job's status, such as a lost connection.
};

// A job on one screen: as many of its running nodes and groups as fit, and a count of the rest.
std::string DrawFrame(const JobView& view, const FrameOptions& options);

}  // namespace edgejobs::cli
