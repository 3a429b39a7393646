#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include "common/protocol/messages.h"
#include "edgecore/runner/effects.h"
#include "edgecore/runner/events.h"
#include "tests/simulation/checks/shown_status.h"
#include "tests/simulation/parts/target.h"
#include "tests/simulation/world/manifest.h"

namespace edgejobs::simulation {

bool Exceeds(const Manifest& manifest, size_t failed, size_t total);

// Judges each step by the guarantees. The simulated parts tell it what really happened; it never looks inside
// the engine or the runner, and shares no logic with them.
class Checks {
 public:
  struct Job {
    std::string name;
    std::vector<Manifest> manifests;  // By generation, from 1.
    ShownStatus status;
    bool deleted = false;
    Instant write_began;  // That of the stored status. Whatever the next one adds was decided since.
    std::map<std::string, Instant> last_write_began_by;  // Each bridge, if it was stored.

    protocol::JobRef ref;
    std::vector<Instant> applied_at;  // Each manifest.
    std::string origin;               // The uid that it had before any restore.
    // Set if it was restored after it had begun to change nodes: the `retry` that came with it.
    std::optional<int64_t> restored_with_retry;
    bool rewound = false;                  // It went back to an etcd snapshot,
    std::vector<Manifest> lost_manifests;  // which lacked some of these.
    std::optional<Instant> first_stored_at;
    std::map<std::string, Instant> superseded;  // By node: when a newer job's success was first stored.

    std::map<std::string, std::vector<Instant>>
        repairs;  // By node: when a plan ran it again after a success.

    bool IsOfPlan() const { return manifests.front().plan.has_value(); }
    // The stored run, as messages name it.
    protocol::RunRef Run() const { return protocol::RunWithId(ref, status.run, status.run_id); }
    // Those that a bridge may have gone by since the stored status was written.
    std::span<const Manifest> RecentManifests() const;
  };

  // What an etcd snapshot holds of the checks' knowledge.
  struct Snapshot {
    std::map<std::string, Job> jobs;
    std::map<std::tuple<std::string, std::string, int64_t>, std::optional<Instant>> slots_given_at;
  };

  explicit Checks(Timeline& timeline) : timeline_(timeline) {}

  // What users did.
  void OnApplied(const protocol::JobRef& job, const Manifest& manifest);
  void OnDeleted(const protocol::JobRef& job) { jobs_.at(job.uid).deleted = true; }
  void OnLabelled(const std::string& node, const std::string& site) { devices_[node].sites.insert(site); }
  void OnConfirmedOnDevice(const std::string& node, const protocol::RunRef& run);
  void OnRevoked(const std::string& node) { ever_revoked_.insert(node); }
  Snapshot TakeSnapshot() const;
  void OnEtcdRestored(const Snapshot& snapshot);
  void OnJobRestored(const protocol::JobRef& job, const Job& original);
  // Until a bridge has written its own, it tells the user nothing.
  void OnStatusRestored(const protocol::JobRef& job) { jobs_.at(job.uid).status = {}; }
  void OnSecretMissing() { secret_was_missing_ = true; }

  // What bridges did. `reaches` is whether the bridge believes that it has the broker and the API server.
  void OnReach(const std::string& bridge, bool reaches);
  void OnClockRead(const std::string& bridge, WallTime time);
  void OnKeySeen(const std::string& bridge, const std::string& node, const PublicKey& key);
  // A Revocation is named by its key's fingerprint.
  void OnRevocationSeen(const std::string& bridge, const std::string& name, bool exists);
  void OnAccepted(const std::string& bridge, const std::string& node, const PublicKey& signer);
  void OnExpired(const std::string& bridge, const protocol::JobRef& ref);
  void OnOrder(const std::string& bridge, const protocol::Message& order);
  // The broker has it.
  void OnAcknowledged(const std::string& bridge, const protocol::Message& order);
  void OnTurn(const std::string& bridge, size_t room, size_t published);
  // Whether messages have reached the bridge that its engine has not been given.
  void OnBacklog(const std::string& bridge, bool has_backlog);
  void OnParsed(const std::string& bridge, std::string_view node, size_t bytes);
  void OnResultHeard(const std::string& bridge, const std::string& node, const protocol::TaskResult& result);
  // `names` are those in the status's NodeSets.
  void OnStatusStored(const std::string& bridge, Instant began, const protocol::JobRef& ref, JsonView status,
                      const std::vector<std::string>& names);
  // Text that the broker or a reader of statuses gets to see.
  void OnPublic(std::string_view text);

  // What nodes did.
  void OnBoot(const std::string& node, const Target& target, bool insists, const PublicKey& key);
  void OnGoAheadHeard(const std::string& node, const protocol::GoAhead& go_ahead);
  // `rotations` is how often the fleet's signing key has been replaced.
  void OnTrustChanged(const std::string& node, const PublicKey& before, const std::vector<PublicKey>& after,
                      size_t rotations);
  void OnHealthChecked(const std::string& node, bool healthy) {
    (healthy ? devices_.at(node).healthy_at : devices_.at(node).unhealthy_at) = timeline_.Time();
  }
  void OnSaved(const std::string& node, const protocol::TaskResult& result);
  void OnSaveFailed(const std::string& node, const protocol::RunRef& run) {
    PartOf(node, run).save_failed = true;
  }
  void OnStart(const std::string& node, const runner::Start& start);
  void OnActionEnded(const std::string& node, const runner::Start& start, const runner::Verdict& verdict);
  void OnReported(const std::string& node, const protocol::TaskResult& result);
  void OnJournalLost(const std::string& node);

  // By uid.
  const std::map<std::string, Job>& Jobs() const { return jobs_; }
  const Job& JobOf(const protocol::RunRef& run) const { return jobs_.at(JobOfRun(run).uid); }
  // Whether the job shows a success that the node's present device did not report.
  bool ShowsEarlierDevice(const Job& job, const std::string& node) const;
  bool IsChanging(const std::string& node) const { return devices_.at(node).change.has_value(); }
  // Whether both have only ever had one site, and the same, and neither was revoked.
  bool AlwaysShareASite(const std::string& node, const std::string& other) const {
    const std::set<std::string>& sites = devices_.at(node).sites;
    return sites.size() == 1 && sites == devices_.at(other).sites && !ever_revoked_.contains(node) &&
           !ever_revoked_.contains(other);
  }
  // Whether no bridge has had a wrong wall clock.
  bool ClocksAreTrue() const { return clocks_are_true_; }
  // Whether the node began the run more than once, because it had no record of the first time.
  bool BeganTwice(const std::string& node, const protocol::RunRef& run) {
    return PartOf(node, run).attempts.size() > 1;
  }

 private:
  // An attempt, and the action that it holds before.
  using Passage = std::pair<std::string, std::string>;
  struct Nonce {
    Passage passage;
    std::optional<Instant> issued_at;
    std::map<std::string, Instant> first_heard_by;
  };
  // An upgrade or a config change, from its backup until its end is saved.
  struct Change {
    protocol::RunRef run;
    std::string before;
    std::string after;
  };
  // Something that a device has really brought about, for a job.
  struct Achievement {
    std::string origin;
    std::string content;
    bool pulled_always = false;
    bool removed_image = false;
    std::string digest;
    std::string key;
  };

  struct Device {
    std::string key;
    bool was_replaced = false;
    std::map<std::string, Instant> key_seen_by;  // Each bridge.
    std::vector<Achievement> achievements;       // Also those of the devices that it replaced.
    const Target* target = nullptr;
    bool insists = false;
    std::set<std::string> sites;  // All that it has had.
    Instant booted_at;
    Instant healthy_at = Instant::min();
    Instant unhealthy_at = Instant::min();
    std::optional<Change> change;
  };
  // One node's part in one run.
  struct Part {
    std::optional<Instant> slot_given_at;  // The latest.
    bool ever_had_slot = false;            // A restore does not take this back.
    bool was_unknown = false;
    std::map<std::string, Instant> first_tasked_by;  // Each bridge: when it knew that the broker had it.
    size_t actions_heard = 0;
    std::multimap<std::string, Instant> progress_heard_by;

    std::optional<protocol::TaskResult> saved;
    bool save_failed = false;
    std::set<std::pair<protocol::Action, bool>> actions_done;  // With whether each succeeded.
    std::set<protocol::Outcome> reported;
    std::set<std::string> attempts;
    bool had_nothing_to_do = false;
    std::map<std::string, Nonce> nonces;
    std::set<Passage> go_aheads_stored;
    std::set<Passage> go_aheads_heard;  // While their nonce was fresh.
    std::set<Passage> go_aheads_confirmed;
    std::optional<Instant> confirmed_at;
    std::string swapped_in;         // An attempt.
    std::string forgotten_attempt;  // The one that was under way when etcd went back.
  };

  struct Span {
    Instant from;
    Instant to = kNever;
  };

  // A status that is about to replace the job's.
  struct Write {
    const std::string& bridge;
    const Job& job;
    protocol::RunRef run;
    ShownStatus status;

    // Asks of each manifest from the generation that the stored status shows to the one that this shows.
    bool AnyObserved(const std::function<bool(const Manifest&)>& holds) const;
  };

  Part& PartOf(const std::string& node, const protocol::RunRef& run) {
    return parts_[{node, run.job.uid, run.number}];
  }
  void CheckNotRevoked(const std::string& bridge, const protocol::Message& order);
  void CheckDismissal(const std::string& node, const protocol::RunRef& run, bool close);

  void CheckGoAhead(const std::string& bridge, const std::string& node, const protocol::GoAhead& go_ahead);
  void CheckPassage(const std::string& node, const runner::Start& start, const std::string& what);
  void CheckChange(const std::string& node, const runner::Start& start, const std::string& what);
  void CheckEndOfChange(const std::string& node, const protocol::TaskResult& result);

  void CheckRun(const Write& write);
  void CheckNewRun(const Write& write);
  void CheckRerun(const Write& write);
  void CheckPlannedRerun(const Write& write);
  void NoteAchievement(const std::string& node, const runner::Start& start, const runner::Verdict& verdict);
  void CheckSuccess(const Write& write, const std::string& node, bool carried);
  void CheckRestored(const Write& write);
  void CheckWaitForRetry(const Write& write);
  bool MayDoubtDevice(const Write& write, const std::string& node);
  void CheckReplacement(const Write& write, const std::string& node);
  void NoteSuperseding(const Job& newer);
  void CheckNotSuperseded(const Write& write, const std::string& node);
  void CheckSkip(const Write& write, const std::string& node);
  void CheckWrite(Job& job, const Write& write);

  void CheckSlots(const Write& write);
  void CheckHalts(const Write& write);
  void CheckGroup(const Write& write, const std::string& node);
  void CheckWindow(const Write& write, const std::string& node);
  void CheckLockstep(const Write& write, const std::string& node);
  void CheckTurn(const Write& write, const std::string& node);

  void CheckCancellation(const Write& write);
  void CheckMinHealthy(const Write& write, const std::string& node);
  void CheckNotOvertaken(const Write& write, const std::string& node);
  void CheckAcrossJobs(const std::string& node, const protocol::RunRef& run);
  // Whether the node has its go-ahead in a job whose limit for each site is one, across jobs.
  bool HoldsItsSite(const std::string& node, const protocol::RunRef& run);
  void CheckAdmission(const Write& write, const std::string& node);
  void CheckStages(const Write& write);
  void CheckPassedStage(const Write& write, size_t number, const Manifest::Stage& stage);
  void CheckSoak(const Write& write, const std::vector<std::string>& members, Duration soak,
                 const std::string& what);

  void CheckNode(const Write& write, const std::string& node);
  void CheckStop(const Write& write);
  void CheckVerdict(const Write& write);

  bool MayHaveTimedOut(const Write& write, const std::string& node);
  bool MayHaveStayedOffline(const Write& write) const;
  // Asks of each time that the bridge has read off its wall clock since `from`.
  bool AnyReading(const std::string& bridge, Instant from, const std::function<bool(WallTime)>& holds) const;
  // The longest time since `from` in which the bridge had both connections and none of `restarts` came.
  Duration LongestWait(const std::string& bridge, Instant from, std::vector<Instant> restarts) const;

  Timeline& timeline_;
  std::map<std::string, Job> jobs_;
  std::set<std::pair<std::string, int64_t>> run_numbers_;  // With the job's uid.
  std::map<std::tuple<std::string, std::string, int64_t>, Part> parts_;
  std::set<std::string> ever_revoked_;
  std::map<std::string, std::set<std::string>> revocations_seen_;       // By bridge.
  std::map<std::pair<std::string, std::string>, PublicKey> keys_seen_;  // By bridge and node.
  std::map<std::string, Device> devices_;
  std::map<std::string, std::vector<Now>> readings_;  // By bridge, each with the true instant.
  std::map<std::string, Instant> behind_since_;       // By bridge.
  // By bridge and node: since when, and how many bytes.
  std::map<std::pair<std::string, std::string>, std::pair<Instant, double>> parsed_;
  bool clocks_are_true_ = true;
  bool secret_was_missing_ = false;
  std::map<std::string, std::vector<Span>> reach_;                                      // By bridge.
  std::map<std::string, int64_t> bytes_heard_;                                          // By node.
  std::map<std::pair<std::string, std::string>, std::vector<Instant>> download_heard_;  // By bridge and node.
};

}  // namespace edgejobs::simulation
