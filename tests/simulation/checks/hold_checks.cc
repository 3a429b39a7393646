// When a node may get a go-ahead at a hold, and what it may do to its target then.
#include "tests/simulation/checks/checks.h"
#include "tests/simulation/parts/wire.h"

namespace edgejobs::simulation {
namespace {

using protocol::Action;

constexpr Duration kDocumentedNonceLifetime = 60s;

bool NeedsGoAhead(const runner::Start& start) {
  const protocol::TaskSpec& spec = start.spec;
  if (start.action == Action::kPull)
    return spec.lockstep || spec.pull_always || !spec.remove_images.empty() || !spec.image_digests.empty();
  return start.action == Action::kBackUp || (start.action == Action::kUpgrade && spec.lockstep);
}

}  // namespace

void Checks::OnBoot(const std::string& node, const Target& target, bool insists, const PublicKey& key) {
  Device& device = devices_[node];
  if (const std::string before = std::exchange(device.key, key.ToText());
      !before.empty() && before != device.key) {
    device.was_replaced = true;
    device.key_seen_by.clear();
  }
  device.target = &target;
  device.insists = insists;
  device.booted_at = timeline_.Time();
}

void Checks::CheckGoAhead(const std::string& bridge, const std::string& node,
                          const protocol::GoAhead& go_ahead) {
  Part& part = PartOf(node, go_ahead.run);
  const Nonce& nonce = part.nonces[go_ahead.nonce];
  timeline_.Tally("go-ahead sent");
  timeline_.Require(part.go_aheads_stored.contains(nonce.passage), Rule::kHolds,
                    "{} gets a go-ahead in {}, but no stored status says so", node, Label(go_ahead.run));
  const auto heard = nonce.first_heard_by.find(bridge);
  timeline_.Require(heard != nonce.first_heard_by.end() &&
                        jobs_.at(JobOfRun(go_ahead.run).uid).last_write_began_by[bridge] >= heard->second,
                    Rule::kHolds, "{} gets a go-ahead in {} by a bridge that has not written since it asked",
                    node, Label(go_ahead.run));
}

void Checks::OnConfirmedOnDevice(const std::string& node, const protocol::RunRef& run) {
  PartOf(node, run).confirmed_at = timeline_.Time();
}

void Checks::OnGoAheadHeard(const std::string& node, const protocol::GoAhead& go_ahead) {
  Part& part = PartOf(node, go_ahead.run);
  const Device& device = devices_.at(node);
  const auto is_fresh = [&](const std::optional<Instant>& time) {
    return time && *time >= device.booted_at && timeline_.Time() < *time + kDocumentedNonceLifetime;
  };
  const Nonce& nonce = part.nonces[go_ahead.nonce];
  if (!is_fresh(nonce.issued_at)) return timeline_.Tally("stale go-ahead heard");

  const auto confirms = [&](const Manifest& manifest) {
    return manifest.Confirms(go_ahead.run.number, node);
  };
  const Job& job = JobOf(go_ahead.run);
  const bool by_cloud = !device.insists && (std::ranges::any_of(job.manifests, confirms) ||
                                            std::ranges::any_of(job.lost_manifests, confirms));
  part.go_aheads_heard.insert(nonce.passage);
  if (by_cloud || is_fresh(part.confirmed_at)) part.go_aheads_confirmed.insert(nonce.passage);
  if (part.go_aheads_confirmed.contains(nonce.passage))
    timeline_.Tally(by_cloud ? "confirmed in the cloud" : "confirmed in time");
}

void Checks::CheckPassage(const std::string& node, const runner::Start& start, const std::string& what) {
  if (!NeedsGoAhead(start)) return;
  const Part& part = PartOf(node, start.run);
  const Passage passage{StartOfAttempt(part.saved->attempt), std::string(NameOf(start.action))};
  timeline_.Tally("go-ahead to " + passage.second);
  timeline_.Require(part.go_aheads_stored.contains(passage) && part.go_aheads_heard.contains(passage),
                    Rule::kHolds, "{} without a go-ahead that is stored and fresh", what);
  const bool needs_consent =
      start.action == Action::kBackUp && (start.spec.require_confirmation || devices_.at(node).insists);
  timeline_.Require(!needs_consent || part.go_aheads_confirmed.contains(passage), Rule::kHolds,
                    "{} without confirmation", what);
}

void Checks::CheckChange(const std::string& node, const runner::Start& start, const std::string& what) {
  if (start.action < Action::kBackUp) return;
  Device& device = devices_.at(node);
  if (!device.change)
    device.change = {start.run, device.target->Content(start.run.job.kind), ContentOf(start.spec)};
  timeline_.Require(device.change->run == start.run, Rule::kWholeness, "{} in the midst of {}", what,
                    Label(device.change->run));

  if (start.action == Action::kBackUp) CheckAcrossJobs(node, start.run);
  Part& part = PartOf(node, start.run);
  if (!IsSwap(start.action)) return;
  if (part.swapped_in.empty() && part.saved->attempt == part.forgotten_attempt) return;
  if (part.swapped_in.empty()) part.swapped_in = part.saved->attempt;
  timeline_.Require(part.swapped_in == part.saved->attempt, Rule::kWholeness, "{} for a second time", what);
}

void Checks::CheckEndOfChange(const std::string& node, const protocol::TaskResult& result) {
  Device& device = devices_.at(node);
  if (!result.IsFinal() || !device.change || device.change->run != result.run) return;
  const Change change = *std::exchange(device.change, std::nullopt);
  const protocol::ActionRecord& last = result.progress.actions.back();
  timeline_.Tally(
      fmt::format("change ends: {} {}", NameOf(last.action), last.succeeded ? "succeeded" : "failed"));
  if (last.action == Action::kRollBack && !last.succeeded) {
    return timeline_.Require(result.outcome == protocol::Outcome::kFailure &&
                                 result.reason.find("rollback failed") != std::string::npos,
                             Rule::kWholeness, "{} hides its failed rollback of {}", node, Label(result.run));
  }
  const std::string& content = device.target->Content(result.run.job.kind);
  timeline_.Require(
      content == (result.outcome == protocol::Outcome::kSuccessful ? change.after : change.before),
      Rule::kWholeness, "{} ends {} with its target {}", node, Label(result.run), content);
}

}  // namespace edgejobs::simulation
