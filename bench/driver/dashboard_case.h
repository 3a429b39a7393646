#pragma once

#include <map>
#include <string>

#include "bench/driver/rig.h"

namespace edgejobs::bench {

// Times the dashboard in a browser, while this job is under way on the whole fleet. It gives the readings by
// their quantities.
std::map<std::string, double> TimeDashboard(Rig& rig, const JobPlan& job);

}  // namespace edgejobs::bench
