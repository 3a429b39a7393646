#pragma once

#include <string>

#include "common/async/event_loop.h"
#include "common/enroll/token_file.h"

// How a device that has only a token becomes a node.
namespace edgejobs::edgecore {

Result<TokenFile> ReadToken(const std::string& path);

// Asks until the device's own join file is in the state directory. It gives false if the loop is stopped
// first. An empty `node` stands for the host name.
Result<bool> EnrollByToken(EventLoop& loop, const TokenFile& token, std::string node,
                           const std::string& state_directory);

// What the agent has last waited for. Empty if it has never asked, or is enrolled.
std::string DescribeEnrollment(const std::string& state_directory);

}  // namespace edgejobs::edgecore
