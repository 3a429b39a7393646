#include "tests/simulation/checks/transfer_checks.h"

namespace edgejobs::simulation {

const Manifest::Transfer* TransferChecks::SteadyTransferOf(const protocol::RunRef& run) const {
  const Checks::Job& job = checks_.JobOf(run);
  const std::optional<Manifest::Transfer>& first = job.manifests.front().transfer;
  const auto is_same = [&](const Manifest& manifest) {
    return manifest.transfer && manifest.transfer->limit == first->limit &&
           manifest.transfer->by_site == first->by_site;
  };
  return first && std::ranges::all_of(job.manifests, is_same) &&
                 std::ranges::all_of(job.lost_manifests, is_same)
             ? &*first
             : nullptr;
}

void TransferChecks::OnRate(const std::string& node, const protocol::RunRef& run, int64_t rate,
                            Instant until) {
  uses_[{node, run}] = {rate, until};
  std::erase_if(uses_, [this](const auto& use) {
    return use.second.rate == 0 || use.second.until <= timeline_.Time();
  });
  // One grant changes the rates of a node's runs together, and the host hears of them one by one.
  timeline_.After(0ms, [this, node, run] {
    const Manifest::Transfer* transfer = uses_.contains({node, run}) ? SteadyTransferOf(run) : nullptr;
    if (transfer == nullptr || had_rivals_) return;
    if (transfer->by_site && bridges_ == 1) CheckFetchers(node, run);
    if (transfer->limit > 0) CheckLimit(node, transfer->by_site);
  });
}

// A lower limit counts only once the bridge has heard of its download, so this goes by the highest.
void TransferChecks::CheckLimit(const std::string& node, bool by_site) {
  int64_t sum = 0;
  int64_t limit = 0;
  std::set<std::string> nodes;
  std::set<std::string> jobs;
  for (const auto& [who, use] : uses_) {
    const Manifest::Transfer* transfer = SteadyTransferOf(who.second);
    if (transfer == nullptr || transfer->limit == 0) continue;
    if (who.first != node && !(by_site && transfer->by_site && checks_.AlwaysShareASite(node, who.first)))
      continue;
    if (by_site && !transfer->by_site) continue;
    sum += use.rate;
    limit = std::max(limit, transfer->limit);
    nodes.insert(who.first);
    jobs.insert(who.second.job.uid);
  }
  timeline_.Tally("download under a limit");
  if (nodes.size() > 1) timeline_.Tally("nodes share a site's limit");
  if (jobs.size() > 1) timeline_.Tally("jobs share a limit");
  timeline_.Require(sum <= limit, Rule::kBandwidth,
                    "{} and its site take {} bytes a second, over the limit of {}", node, sum, limit);
}

// A node that has ended as far as the bridge knows is no fetcher, though its cancel may be on the way.
void TransferChecks::CheckFetchers(const std::string& node, const protocol::RunRef& run) {
  const Checks::Job& job = checks_.JobOf(run);
  if (job.manifests.size() > 1 || job.manifests.front().timeout || job.deleted || job.Run() != run) return;
  timeline_.Tally("fetcher chosen");
  if (const auto [before, is_first] = fetchers_.try_emplace(run, node);
      !is_first && checks_.AlwaysShareASite(node, before->second) && before->second != node)
    timeline_.Tally("fetcher replaced");
  for (const auto& [who, use] : uses_) {
    const bool is_rival = who.second == run && who.first != node &&
                          checks_.AlwaysShareASite(node, who.first) &&
                          job.status.Of(who.first).phase == "InProgress";
    timeline_.Require(!is_rival, Rule::kFetchers, "{} and {} both fetch for their site in {}", node,
                      who.first, Label(run));
  }
}

}  // namespace edgejobs::simulation
