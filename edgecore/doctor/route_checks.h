#pragma once

#include <stop_token>
#include <string>

#include "common/enroll/join_file.h"
#include "common/mqtt/route.h"
#include "edgecore/doctor/findings.h"

namespace edgejobs::doctor {

inline constexpr Check kDns{"dns"};
inline constexpr Check kProxy{"proxy"};

// DNS, TCP, the proxy and TLS, up to the first that fails. It speaks no MQTT, so it evicts nobody. Blocks as
// mqtt::DiagnoseRoute does.
Findings CheckRoute(const mqtt::Route& route, const JoinFile& join, const std::stop_token& stop);

}  // namespace edgejobs::doctor
