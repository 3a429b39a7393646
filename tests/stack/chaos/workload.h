#pragma once

#include <stop_token>

#include "common/base/random.h"
#include "tests/support/changes.h"
#include "tests/support/faults/rig.h"

namespace edgejobs::chaos {

// A stream of jobs, some of which are deleted in mid-run and some created again under the same name.
class Workload {
 public:
  Workload(const test::Stack& stack, std::vector<std::string> nodes, uint64_t seed);

  // Keeps a few jobs unfinished until it is told to stop. Any part of the stack may be down meanwhile.
  void Run(const std::stop_token& stop);

  // Throws unless one more pre-pull and one more upgrade succeed on every node. For a healed stack.
  void ProveEveryNodeWorks();

 private:
  void Step();
  // `kind` is a plural.
  void Create(std::string_view kind, const std::string& name);
  // One such function for each kind of job gives a random manifest.
  std::string DrawPrePull(const std::string& name);
  std::string DrawUpgrade(const std::string& name);
  std::string DrawUpdate(const std::string& name);
  std::string DrawRollout(test::ChangeJob job);
  std::string DrawImage();
  std::vector<std::string> DrawNodes();
  bool OneIn(uint64_t cases) { return random_.Below(cases) == 0; }

  const test::Stack& stack_;
  const std::vector<std::string> nodes_;
  Random random_;
  test::Proxy slow_registry_;
  int names_used_ = 0;
  int versions_used_ = 0;
};

}  // namespace edgejobs::chaos
