#pragma once

#include "bench/driver/rig.h"

// Hard cases on the rig's whole fleet, for the benchmark at full size and for the tests at a small one.
namespace edgejobs::bench {

// How many nodes the status shows in this phase, whether listed, grouped or packed.
int64_t CountNodes(JsonView status, std::string_view phase);

// On the few nodes that a large job comes to last.
JobPlan SmallJob(Rig& rig);

// As many images as a job may have, with names that make its task's spec about this large.
std::vector<std::string> ImagesFilling(size_t spec_bytes);

// A job with a spec of 62 KiB. It throws as soon as the Lease lapses or changes hands. Gives its seconds.
double TimeWideSpec(Rig& rig);

// Kills the bridge and then the broker in the middle of a job, and runs a small job while the nodes
// reconnect. Gives the large job as it ended.
Json SurviveKills(Rig& rig);

// A job in which every node fails with a long reason of its own, as it ended.
Json FailEverywhere(Rig& rig);

// From the creation of the first of `jobs` at once to the end of the last.
double TimeManyJobs(Rig& rig, int64_t jobs, int64_t nodes);

// From the bridge's start over `finished_jobs` to the end of a new job on one node.
double TimeStartUp(Rig& rig, int64_t finished_jobs);

struct SideBySide {
  double small_seconds = 0;
  double large_seconds = 0;
};

// A job on a few nodes, created just after a job on all of them has begun.
SideBySide TimeSideBySide(Rig& rig);

}  // namespace edgejobs::bench
