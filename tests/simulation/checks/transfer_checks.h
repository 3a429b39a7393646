#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/simulation/checks/checks.h"

namespace edgejobs::simulation {

// Judges what nodes take from the registry: that a site stays within its limit, and has one fetcher at a
// time.
class TransferChecks {
 public:
  TransferChecks(Timeline& timeline, const Checks& checks) : timeline_(timeline), checks_(checks) {}

  // Each of two bridges at work would hand out the whole limit. A later one does not know who the fetchers
  // were.
  void OnBridgeStarted(bool has_rival) {
    had_rivals_ |= has_rival;
    ++bridges_;
  }
  // The node takes so many bytes a second for the run, until that time or the next call.
  void OnRate(const std::string& node, const protocol::RunRef& run, int64_t rate, Instant until);

 private:
  struct Use {
    int64_t rate = 0;
    Instant until;
  };

  // Null unless every manifest of the job has had the same.
  const Manifest::Transfer* SteadyTransferOf(const protocol::RunRef& run) const;
  void CheckLimit(const std::string& node, bool by_site);
  void CheckFetchers(const std::string& node, const protocol::RunRef& run);

  Timeline& timeline_;
  const Checks& checks_;
  std::map<std::pair<std::string, protocol::RunRef>, Use> uses_;
  std::map<protocol::RunRef, std::string> fetchers_;  // The first of each run.
  bool had_rivals_ = false;
  int bridges_ = 0;
};

}  // namespace edgejobs::simulation
