#pragma once

#include "edgecore/executors/pull/helper_lines.h"

namespace edgejobs::transfer {

// Finds the digest by which an image may be pulled: one that the order's keys have signed, or that a signed
// index lists. It blocks.
pull::PullReport VerifyImage(const pull::VerifyOrder& order);

}  // namespace edgejobs::transfer
