// The rules of `cancelled`, `supersede`, `acrossJobs` and `minHealthy`.
#include "tests/simulation/checks/checks.h"

namespace edgejobs::simulation {
namespace {

constexpr Duration kDocumentedHealthLifetime = 30s;

}  // namespace

void Checks::CheckCancellation(const Write& write) {
  const ShownStatus& status = write.status;
  const std::string run = Label(write.run);
  if (status.cancelled && !write.job.status.cancelled) {
    timeline_.Tally("job Cancelled");
    timeline_.Require(std::ranges::any_of(write.job.RecentManifests(), &Manifest::cancelled), Rule::kSteering,
                      "{} is cancelled unasked", run);
  }
  timeline_.Require(!status.cancelled || status.phase != "Completed", Rule::kSteering,
                    "{} completes, though it is cancelled", run);
}

// The go-ahead was decided after the stored status was written.
void Checks::CheckMinHealthy(const Write& write, const std::string& node) {
  const auto guards = [](const Manifest& manifest) { return manifest.min_healthy > 0; };
  if (!InfoOf(write.run.job.kind).changes_target || !std::ranges::all_of(write.job.RecentManifests(), guards))
    return;
  const Instant fresh_from = write.job.write_began - kDocumentedHealthLifetime;
  const Device& own = devices_.at(node);
  const auto vouches = [&](const auto& entry) {
    const auto& [name, other] = entry;
    const auto is_shared = [&](const std::string& site) { return own.sites.contains(site); };
    return name != node && other.healthy_at >= fresh_from && std::ranges::any_of(other.sites, is_shared);
  };
  timeline_.Tally("go-ahead under minHealthy");
  timeline_.Require(own.unhealthy_at >= fresh_from || std::ranges::any_of(devices_, vouches), Rule::kSteering,
                    "{} gets a go-ahead in {}, and no other node of its site has passed a fresh check", node,
                    Label(write.run));
}

// Each job has a fence of its own, so this holds only while there has been one bridge.
void Checks::CheckNotOvertaken(const Write& write, const std::string& node) {
  if (!InfoOf(write.run.job.kind).exclusive || reach_.size() > 1 || !write.job.first_stored_at) return;
  for (const auto& [uid, newer] : jobs_) {
    const bool overtakes = !newer.deleted && newer.origin == uid && newer.manifests.size() == 1 &&
                           newer.manifests.front().supersede &&
                           newer.applied_at.front() > *write.job.first_stored_at && newer.status.run == 1 &&
                           newer.first_stored_at < write.job.write_began;
    // A node with a slot, or one whose wait can run out, may have ended in memory.
    const std::string& code = newer.status.Of(node).code;
    if (!overtakes || code != "Paused" || ever_revoked_.contains(node)) continue;
    timeline_.Require(false, Rule::kSteering, "{} gets a go-ahead in {} ahead of {}", node, Label(write.run),
                      uid);
  }
}

bool Checks::HoldsItsSite(const std::string& node, const protocol::RunRef& run) {
  const Job& job = JobOf(run);
  const Manifest& manifest = job.manifests.front();
  const Part& part = PartOf(node, run);
  // In lockstep it gives up its slot after the backup, before the status shows that.
  if (job.status.lockstep && job.status.Of(node).hold == "BackUp") return false;
  // One that may have timed out, or lost its journal, has ended as far as the bridge knows.
  return job.manifests.size() == 1 && manifest.across_jobs && manifest.concurrency_per_site == 1 &&
         !job.deleted && job.Run() == run && job.status.Of(node).phase == "InProgress" &&
         part.attempts.size() == 1 && part.slot_given_at &&
         timeline_.Time() + 10s < *part.slot_given_at + manifest.timeout.value_or(300s) &&
         !ever_revoked_.contains(node) && devices_.at(node).sites.size() == 1;
}

void Checks::CheckAcrossJobs(const std::string& node, const protocol::RunRef& run) {
  if (reach_.size() > 1 || !HoldsItsSite(node, run)) return;
  timeline_.Tally("change under acrossJobs");
  for (const auto& [name, other] : devices_) {
    const bool clashes = name != node && other.change && other.sites == devices_.at(node).sites &&
                         HoldsItsSite(name, other.change->run);
    timeline_.Require(!clashes, Rule::kSteering, "{} and {} are changed at once, at one site", node, name);
  }
}

}  // namespace edgejobs::simulation
