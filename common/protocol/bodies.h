#pragma once

#include "common/base/json.h"
#include "common/protocol/messages.h"

namespace edgejobs::protocol {

// A message's body, as schemas/messages describes it. Reasons are cut to `reason_bytes_max`.
Json WriteBody(const Message& message, size_t reason_bytes_max = kReasonBytesMax);

// Checks every name, so that what comes back is safe to put in a topic or a URL. Ignores unknown fields.
Result<Message> ReadBody(JsonView body);

// The four fields that name a run.
void WriteRun(const RunRef& run, Json& object);
Result<RunRef> ReadRun(JsonView object);

}  // namespace edgejobs::protocol
