#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker-bridge/core/run/run_view.h"
#include "broker-bridge/core/schedule.h"

namespace edgejobs::core {

// Makes the nodes of one site and architecture share a run's download. One of them at a time is the fetcher,
// which may use the registry. The others wait, and then ask nodes that have finished.
//
// None of this is stored. A new bridge reads who has finished from the status, and hears who fetches from the
// nodes.
class Sites {
 public:
  // Where a node may get the blobs that it lacks.
  struct Source {
    bool is_registry = false;
    std::vector<std::string> peers;  // Any one of them. The best is first.
    std::string fetcher;             // Set if it must wait for that node.
  };

  explicit Sites(const RunView& run) : run_(run) {}

  // Follows an edit of the site label.
  void Refresh();
  // Call it whenever the node's phase, hold, labels or presence may have changed.
  void Update(size_t node);
  void OnDispatched(size_t node);
  // The node has not begun to share when it was asked to. It is left alone until it connects again.
  void OnFailedToShare(size_t node);
  void OnConnectionChanged(size_t node) { unwilling_.erase(node); }

  bool Has(size_t node) const { return site_of_.contains(node); }
  // Whether another node of its site is fetching.
  bool Blocks(size_t node) const;
  // A fetcher that is at work or suspended stays the fetcher until `until`.
  void Renew(size_t node, Instant until);
  // For a node that lacks blobs. If it becomes the fetcher, it is until `until`.
  Source SourceFor(size_t node, const protocol::DownloadRequest& request, Instant until);

  // Lets fetchers lapse. Gives the nodes whose wait may be over.
  std::vector<size_t> Advance();
  Instant NextWake() const { return freed_.empty() ? lapse_at_.Earliest() : run_.context.now.instant; }

 private:
  struct Site {
    std::optional<size_t> fetcher;
    bool has_granted = false;  // The fetcher has had the registry from this bridge.
    std::optional<size_t> latest_fetcher;
    std::vector<size_t> sharers;  // The latest to finish is last.
    std::set<size_t> waiting;
  };

  Site* FindSite(size_t node);
  void Leave(size_t node, Site& site);
  void Appoint(size_t node, Site& site, Instant until);
  void Dismiss(Site& site);
  void Free(Site& site);
  std::vector<std::string> PeersFor(const Site& site, const std::vector<std::string>& failed) const;

  const RunView& run_;
  std::string label_;
  std::map<std::pair<std::string, std::string>, Site> sites_;  // By the label's value and the architecture.
  std::unordered_map<size_t, Site*> site_of_;
  std::set<size_t> sharing_;
  std::set<size_t> unwilling_;
  Schedule<size_t> lapse_at_;  // Of each fetcher.
  std::vector<size_t> freed_;
};

}  // namespace edgejobs::core
