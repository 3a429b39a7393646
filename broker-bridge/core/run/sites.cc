#include "broker-bridge/core/run/sites.h"

#include <algorithm>

namespace edgejobs::core {
namespace {

// For the task to be stored and to arrive, and for the node's checks.
constexpr Duration kFetcherStartMax = 2 * protocol::kGrantLifetime;
constexpr size_t kPeerChoicesMax = 16;
// After so many, the site's network is more likely at fault than its nodes.
constexpr size_t kPeerFailuresMax = 3;

}  // namespace

void Sites::Refresh() {
  if (label_ == run_.policy.transfer.site_label) return;
  label_ = run_.policy.transfer.site_label;
  site_of_.clear();
  sites_.clear();
  sharing_.clear();
  lapse_at_ = {};
  for (size_t node = 0; node < run_.tracker.Size(); ++node) Update(node);
}

// A node that has gone offline stays where it was, so that its grant can lapse.
Sites::Site* Sites::FindSite(size_t node) {
  const std::string& name = run_.tracker.Node(node).name;
  const PresenceTracker& presences = run_.nodes.presence_tracker;
  const protocol::Presence* presence = presences.OfOnline(name);
  if (presence == nullptr) return Has(node) ? site_of_.at(node) : nullptr;
  const std::string value = run_.nodes.cache.GroupOf(name, label_);
  if (value.empty() || !presences.Can(name, protocol::kTransferCapability)) return nullptr;
  return &sites_[{value, presence->architecture}];
}

void Sites::Update(size_t node) {
  if (label_.empty()) return;
  Site* site = FindSite(node);
  if (Has(node) && site_of_.at(node) != site) Leave(node, *site_of_.at(node));
  if (site == nullptr) return;
  const bool is_new = site_of_.try_emplace(node, site).second;
  const NodeStatus& status = run_.tracker.Node(node);
  const bool downloads = status.phase == NodePhase::kInProgress && run_.IsAtDownload(status);
  const bool has_images = status.phase == NodePhase::kSuccessful ||
                          (!status.HasEnded() && status.hold && !run_.kind.lists_images);

  const bool shares = has_images && !unwilling_.contains(node) &&
                      run_.nodes.presence_tracker.Can(status.name, protocol::kShareCapability);
  if (shares && sharing_.insert(node).second) {
    site->sharers.push_back(node);
    Free(*site);
  } else if (!shares && sharing_.erase(node) > 0) {
    std::erase(site->sharers, node);
  }
  if (site->fetcher == node && !downloads) {
    if (has_images) site->latest_fetcher = node;
    Dismiss(*site);
  }
  if (status.reason_code == ReasonCode::kWaitingSite) site->waiting.insert(node);
  // It got its task before this bridge knew its site.
  if (is_new && downloads) OnDispatched(node);
}

void Sites::Leave(size_t node, Site& site) {
  if (site.fetcher == node) Dismiss(site);
  if (sharing_.erase(node) > 0) std::erase(site.sharers, node);
  site_of_.erase(node);
}

void Sites::OnDispatched(size_t node) {
  if (!Has(node) || !run_.IsAtDownload(run_.tracker.Node(node))) return;
  Site& site = *site_of_.at(node);
  if (!site.fetcher && site.sharers.empty()) Appoint(node, site, run_.context.now.instant + kFetcherStartMax);
}

void Sites::OnFailedToShare(size_t node) {
  unwilling_.insert(node);
  Update(node);
}

void Sites::Appoint(size_t node, Site& site, Instant until) {
  if (site.fetcher) lapse_at_.Clear(*site.fetcher);
  site.fetcher = node;
  site.has_granted = false;
  lapse_at_.Set(node, until);
}

void Sites::Dismiss(Site& site) {
  lapse_at_.Clear(*std::exchange(site.fetcher, std::nullopt));
  Free(site);
}

void Sites::Free(Site& site) {
  freed_.insert(freed_.end(), site.waiting.begin(), site.waiting.end());
  site.waiting.clear();
}

bool Sites::Blocks(size_t node) const {
  return Has(node) && site_of_.at(node)->fetcher.value_or(node) != node;
}

void Sites::Renew(size_t node, Instant until) {
  if (lapse_at_.Has(node)) lapse_at_.Set(node, std::max(until, lapse_at_.Of(node)));
}

// A node that has just fetched has what the earlier ones lacked, so it is always worth a try.
std::vector<std::string> Sites::PeersFor(const Site& site, const std::vector<std::string>& failed) const {
  std::vector<std::string> peers;
  const auto offer = [&](size_t node) {
    const std::string& name = run_.tracker.Node(node).name;
    if (std::ranges::count(failed, name) == 0) peers.push_back(name);
  };
  if (site.latest_fetcher && sharing_.contains(*site.latest_fetcher)) offer(*site.latest_fetcher);
  if (failed.size() >= kPeerFailuresMax) return peers;
  for (auto node = site.sharers.rbegin(); node != site.sharers.rend() && peers.size() < kPeerChoicesMax;
       ++node) {
    if (*node != site.latest_fetcher) offer(*node);
  }
  return peers;
}

Sites::Source Sites::SourceFor(size_t node, const protocol::DownloadRequest& request, Instant until) {
  if (!Has(node)) return {.is_registry = true};
  Site& site = *site_of_.at(node);
  if (auto peers = PeersFor(site, request.failed_peers); !peers.empty()) return {.peers = std::move(peers)};
  // A node that holds a rate was an earlier bridge's fetcher.
  if (!site.fetcher || (!site.has_granted && request.held_rate > 0)) Appoint(node, site, until);
  if (site.fetcher == node) {
    site.has_granted = true;
    Renew(node, until);
    return {.is_registry = true};
  }
  site.waiting.insert(node);
  return {.fetcher = run_.tracker.Node(*site.fetcher).name};
}

std::vector<size_t> Sites::Advance() {
  while (const auto node = lapse_at_.TakeDue(run_.context.heard_until)) Dismiss(*site_of_.at(*node));
  return std::exchange(freed_, {});
}

}  // namespace edgejobs::core
