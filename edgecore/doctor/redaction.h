#pragma once

#include "common/enroll/join_file.h"

namespace edgejobs::doctor {

// Makes a diagnosis fit to leave the device. No log line or reason is meant to hold a secret, but some quote
// what others said. So this takes out what a target's command printed, which may show its config; each URL's
// credentials and query, which may be a signature; and the keys and passwords of the join file and the proxy.
// Registry credentials were masked before they reached any text.
void Redact(protocol::Diagnosis& diagnosis, const JoinFile& join);

}  // namespace edgejobs::doctor
