#pragma once

#include "broker-bridge/api/spec.h"
#include "common/base/json.h"
#include "common/protocol/kinds.h"

namespace edgejobs::api {

// A job's `spec`, with the defaults applied. What is wrong with it is part of the answer.
JobSpec ReadSpec(protocol::Kind kind, JsonView spec);

// Reads every field that it can, and names the first that it cannot in the policy's `problem`. `fields` is
// the spec, or a pre-pull's template.
Policy ReadPolicy(protocol::Kind kind, JsonView spec, JsonView fields);

// What a job of this kind asks of each node. `fields` is the spec, or a pre-pull's template.
Result<Work> ReadWork(protocol::Kind kind, JsonView fields);

}  // namespace edgejobs::api
