#include "broker-bridge/core/transfers/bandwidth.h"

#include <algorithm>

namespace edgejobs::core {

void Bandwidth::Set(const std::string& node, std::vector<Limit> limits, bool wants, Instant now) {
  std::erase_if(limits, [](const Limit& limit) { return limit.rate == protocol::kNoLimit; });
  for (const Limit& limit : limits) {
    if (limit.site_label.empty() || !labels_.insert(limit.site_label).second) continue;
    for (auto& [name, other] : members_) Update(name, other);
  }
  Member& member = members_[node];
  member.limits = std::move(limits);
  member.wants = wants;
  std::erase_if(member.reservations,
                [&](const Reservation& reservation) { return reservation.until <= now; });
  Update(node, member);
}

void Bandwidth::OnGranted(const std::string& node, int64_t serial, int64_t rate, Instant until) {
  Member& member = members_.at(node);
  member.reservations.push_back({serial, rate, until});
  Update(node, member);
}

void Bandwidth::OnHeld(const std::string& node, int64_t serial, int64_t rate) {
  const auto member = members_.find(node);
  if (member == members_.end()) return;
  std::vector<Reservation>& reservations = member->second.reservations;
  const auto held = std::ranges::find(reservations, serial, &Reservation::serial);
  if (held == reservations.end()) return;
  held->rate = std::min(held->rate, rate);
  reservations.erase(reservations.begin(), held);
  Update(node, member->second);
}

void Bandwidth::Forget(const std::string& node) {
  if (const auto member = members_.extract(node)) Enter(node, member.mapped().entry, /*leaves=*/true);
  if (members_.empty()) labels_.clear();
}

std::vector<Bandwidth::SiteKey> Bandwidth::SitesOf(const std::string& node) const {
  std::vector<SiteKey> sites;
  for (const std::string& label : labels_) {
    if (std::string value = cache_.GroupOf(node, label); !value.empty())
      sites.emplace_back(label, std::move(value));
  }
  return sites;
}

void Bandwidth::Update(const std::string& node, Member& member) {
  Entry entry{.wants = member.wants};
  // The node holds one grant at a time.
  for (const Reservation& reservation : member.reservations)
    entry.reserved = std::max(entry.reserved, reservation.rate);
  // A node that was revoked has no labels any more, and may still be downloading.
  const std::vector<SiteKey> sites = cache_.Find(node) != nullptr ? SitesOf(node) : member.entry.uses;
  for (const SiteKey& site : sites) {
    if (entry.wants || entry.reserved > 0) entry.uses.push_back(site);
    for (const Limit& limit : member.limits) {
      if (limit.site_label == site.first) entry.limits.emplace_back(site, limit.rate);
    }
  }
  if (entry == member.entry) return;
  Enter(node, member.entry, /*leaves=*/true);
  member.entry = std::move(entry);
  Enter(node, member.entry, /*leaves=*/false);
}

void Bandwidth::Enter(const std::string& node, const Entry& entry, bool leaves) {
  const auto change = [&](const SiteKey& key, const auto& edit) {
    Site& site = sites_[key];
    edit(site);
    for (const std::string& user : site.users) {
      if (user != node) changed_.insert(user);
    }
    if (site.limits.empty() && site.users.empty()) sites_.erase(key);
  };
  for (const auto& limit : entry.limits) {
    change(limit.first, [&](Site& site) {
      leaves ? site.limits.erase(site.limits.find(limit.second)) : site.limits.insert(limit.second);
    });
  }
  for (const SiteKey& key : entry.uses) {
    change(key, [&](Site& site) { leaves ? void(site.users.erase(node)) : void(site.users.insert(node)); });
  }
}

bool Bandwidth::IsLimited(const std::string& node) const {
  return !members_.at(node).limits.empty() || std::ranges::any_of(SitesOf(node), [this](const SiteKey& key) {
    return sites_.contains(key) && !sites_.at(key).limits.empty();
  });
}

int64_t Bandwidth::Allowance(const std::string& node) const {
  const Member& member = members_.at(node);
  if (!member.wants) return 0;
  int64_t allowance = protocol::kNoLimit;
  for (const Limit& limit : member.limits) allowance = std::min(allowance, limit.rate);
  for (const SiteKey& key : member.entry.uses) {
    const Site& site = sites_.at(key);
    if (site.limits.empty()) continue;
    const int64_t limit = *site.limits.begin();
    int64_t wanting = 0;
    int64_t unreserved = limit;
    for (const std::string& user : site.users) {
      const Entry& entry = members_.at(user).entry;
      wanting += entry.wants ? 1 : 0;
      if (user != node) unreserved -= entry.reserved;
    }
    allowance =
        std::min({allowance, limit / std::max<int64_t>(wanting, 1), std::max<int64_t>(unreserved, 0)});
  }
  return allowance;
}

}  // namespace edgejobs::core
