#pragma once

#include "bench/driver/rig.h"

// What an operator does with `kubectl edgejobs` on a large fleet. Each throws if the plugin's output is
// wrong.
namespace edgejobs::bench {

// From the start of `watch` on a terminal to its first frame, for a job on the whole fleet that is under way.
double TimeFirstFrame(Rig& rig, const JobPlan& job);
// `status` of such a job, as a table.
double TimeStatus(Rig& rig, const JobPlan& job);
// `nodes`, with the whole fleet online.
double TimeNodes(Rig& rig);

// Starts a job for the first two, which would take most of a minute, and returns once some nodes have
// succeeded.
JobPlan StartLongJob(Rig& rig);

// A job with stages and perGroup in which the flaky nodes fail, and then `retry`. Gives the job as that
// ended.
Json RollOutAndRetry(Rig& rig);

// `enroll` with a list of new nodes, which stay enrolled.
double TimeEnroll(Rig& rig, int64_t nodes);

}  // namespace edgejobs::bench
