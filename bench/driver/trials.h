#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace edgejobs::bench {

// One thing to measure, on a simulated fleet of this size.
struct Trial {
  // On one fleet they run in this order.
  enum class Kind {
    kAgentMemory,
    kPull,
    kJob,
    kSerialJob,
    kBaseline,
    kFloor,
    kRestart,  // Next to the floor, which leaves the bridge stopped.
    kIdle,
    kManyJobs,
    kStartUp,
    kSideBySide,
    kPlan,
    kFlood,
    kDistance,
    kWideSpec,
    kDashboard,
    kViews,
    kRollout,
    kFailures,
    kKills,
    // Each of these two has a stack of its own, without a fleet. Its size is that of what it enrolls.
    kEnroll,
    kToken,
    // These have no size. They share a stack of their own, with real nodes.
    kSite,
    kDelta,
    kLimit,
    kPatchMemory,
    kRealUpdates,
  };

  int64_t nodes = 0;
  Kind kind = Kind::kJob;

  // "job_100"
  std::string Name() const;
  auto operator<=>(const Trial&) const = default;
};

// One of the quantities that a trial measures.
struct Reading {
  Trial trial;
  std::string quantity;

  // "job_seconds_100"
  std::string Name() const;
  auto operator<=>(const Reading&) const = default;
};

// A value for each run.
using Readings = std::map<Reading, std::vector<double>>;

struct Measurements {
  Readings readings;                      // With those that a trial took before it failed.
  std::map<Trial, std::string> failures;  // Why.
  std::map<Trial, std::string> caveats;   // What a report must say beside the trial's figures.
};

// Runs the trials on one stack, with a fleet that grows from each size to the next. Those that are timed run
// `runs` times, but for the long ones. It logs each reading as it is taken, and goes on after a trial that
// fails.
Measurements RunTrials(const std::set<Trial>& trials, int64_t runs);

}  // namespace edgejobs::bench
