#pragma once

#include "bench/driver/rig.h"

namespace edgejobs::bench {

// A job on the whole fleet for images that no node has yet, so that every inventory changes.
JobPlan JobForNewImages(Rig& rig);

// Creates a NodePlan for the images that the fleet has from the job `present`, and then revises it to new
// ones. Gives the seconds from that edit until the plan says that every node matches, and deletes the plan.
double TimePlanRevision(Rig& rig, const JobPlan& present);

}  // namespace edgejobs::bench
