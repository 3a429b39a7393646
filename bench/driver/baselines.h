#pragma once

#include "bench/driver/rig.h"

// What a job's time is compared with. Both need the bridge to be stopped, and give seconds from the job's
// creation.
namespace edgejobs::bench {

// A replay of KubeEdge's writes, without KubeEdge: for each node, three serial GET and PUT cycles of the
// whole job.
double TimeBaseline(Rig& rig);

// A job's tasks and results, between programs that only sign, verify and echo, with a write of `final_status`
// before and after. It leaves out the closes, which need not come before a job's end.
double TimeFloor(Rig& rig, JsonView final_status);

}  // namespace edgejobs::bench
