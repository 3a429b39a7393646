#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker-bridge/core/nodes/node_cache.h"
#include "common/protocol/transfer.h"

namespace edgejobs::core {

// Divides each site's bandwidth limit among the nodes that download there, for all jobs. The lowest limit
// counts.
//
// The broker can hold back a grant that lowers a rate. So a rate stays reserved until it has lapsed, or the
// node has said that it holds a later one, and only then can another node have it.
class Bandwidth {
 public:
  // What a job says of one of the node's downloads.
  struct Limit {
    int64_t rate = protocol::kNoLimit;
    std::string site_label;  // Without one, or if the node lacks it, the limit is for the node alone.
  };

  explicit Bandwidth(const NodeCache& cache) : cache_(cache) {}

  // `wants` says whether the node would use a rate. Call it again when its reservations have lapsed.
  void Set(const std::string& node, std::vector<Limit> limits, bool wants, Instant now);
  // What the node may be granted for all its downloads together. Zero means that it must wait.
  int64_t Allowance(const std::string& node) const;
  bool IsLimited(const std::string& node) const;

  // Serial numbers rise.
  void OnGranted(const std::string& node, int64_t serial, int64_t rate, Instant until);
  // The node holds this grant, and has `rate` left of it.
  void OnHeld(const std::string& node, int64_t serial, int64_t rate);
  void Forget(const std::string& node);

  // The nodes whose allowance another node has changed.
  std::set<std::string> TakeChanged() { return std::exchange(changed_, {}); }

 private:
  using SiteKey = std::pair<std::string, std::string>;  // A label and its value.
  struct Site {
    std::multiset<int64_t> limits;
    std::set<std::string> users;  // That want a rate, or have one reserved.
  };
  struct Reservation {
    int64_t serial = 0;
    int64_t rate = 0;
    Instant until;
  };
  // What a node adds to the sites.
  struct Entry {
    std::vector<std::pair<SiteKey, int64_t>> limits;
    std::vector<SiteKey> uses;
    bool wants = false;
    int64_t reserved = 0;
    bool operator==(const Entry&) const = default;
  };
  struct Member {
    std::vector<Limit> limits;
    bool wants = false;
    std::vector<Reservation> reservations;
    Entry entry;
  };

  std::vector<SiteKey> SitesOf(const std::string& node) const;
  void Update(const std::string& node, Member& member);
  void Enter(const std::string& node, const Entry& entry, bool leaves);

  const NodeCache& cache_;
  std::map<std::string, Member> members_;
  std::set<std::string> labels_;  // By which any job has named sites.
  std::map<SiteKey, Site> sites_;
  std::set<std::string> changed_;
};

}  // namespace edgejobs::core
