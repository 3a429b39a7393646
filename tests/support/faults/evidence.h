#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "tests/support/mqtt_observer.h"

namespace edgejobs::test {

// What a job leaves on a node when it succeeds, such as the name of an image.
using Marks = std::set<std::string>;

// What a job's spec asks for, whatever its kind.
struct Demand {
  std::vector<std::string> nodes;
  int64_t concurrency = 1;
  Marks marks;
  std::string version;  // An upgrade's, which may leave an image with this tag.
  StringMap demo;       // What it sets of a DemoState.
};

// The "version" and "greeting" that a demo service started with.
using DemoState = StringMap;

struct DemoHistory {
  std::vector<DemoState> starts;  // From the last one before the jobs.
  bool whole = true;              // As Demo::IsWhole.
};

struct JobHistory {
  std::string name;
  Demand demand;
  std::vector<Json> statuses;  // Every version that was stored, oldest first.
  bool deleted = false;
};

// Messages in the broker's order, with none missing between the first and the last.
using Recording = std::vector<SeenMessage>;

// All that can be seen of a stack from outside our programs.
struct Evidence {
  std::map<std::string, JobHistory> jobs;  // By uid.
  std::vector<Recording> recordings;
  std::map<std::string, Marks> marks;        // By node: those that have appeared.
  std::map<std::string, DemoHistory> demos;  // By node.
  std::vector<std::string> retained_tasks;
  std::vector<std::string> secrets;  // Texts that the broker must never see.
};

}  // namespace edgejobs::test
