#include "broker-bridge/kube/leader_election.h"

#include <algorithm>

#include "broker-bridge/kube/client.h"
#include "broker-bridge/kube/rate_limited_log.h"
#include "broker-bridge/kube/watcher.h"
#include "common/base/clock.h"
#include "common/base/invariant.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"

namespace edgejobs::kube {
namespace {

constexpr Duration kReleaseTimeout = 1s;
constexpr Duration kRetryInterval = 500ms;
// Tells two processes with one identity apart.
constexpr std::string_view kInstanceAnnotation = "edgejobs.io/holder-instance";

constexpr std::string_view kRenewalsAnnotation = "edgejobs.io/renewals";
constexpr int64_t kRenewalsMax = int64_t{1} << 60;

std::string HolderOf(JsonView lease) { return lease["spec"]["holderIdentity"].String(); }

// Zero if there is no count.
int64_t RenewalsOf(JsonView lease) {
  return ParseInteger(lease["metadata"]["annotations"][kRenewalsAnnotation].String()).value_or(0) %
         kRenewalsMax;
}

std::string InstanceOf(JsonView lease) {
  return lease["metadata"]["annotations"][kInstanceAnnotation].String();
}

// A Lease's times must have six decimals. They are for people: no rule here reads them.
std::string MicroTimeNow() {
  const WallTime now = ReadClocks().wall;
  std::string text = FormatTime(now);
  return text.insert(text.size() - 1, fmt::format(".{:03}000", now.time_since_epoch().count() % 1000));
}

}  // namespace

// Each round reads the Lease and, if we may hold it, writes it with that read's resourceVersion. The watch
// only starts a round early, so a stale event decides nothing.
class LeaderElection::State {
 public:
  State(Client& client, ElectionOptions options, ElectionHandlers handlers)
      : client_(client),
        options_(std::move(options)),
        handlers_(std::move(handlers)),
        leases_{"coordination.k8s.io/v1", "leases", options_.name_space},
        title_(fmt::format("the Lease {}/{}", options_.name_space, options_.lease_name)),
        failure_log_("compete for " + title_, "create its namespace"),
        next_round_(client.Loop(), [this] { StartRound(); }),
        overdue_(client.Loop(), [this] { StepDownIfOverdue(); }),
        call_(client) {
    Invariant(!options_.identity.empty(), "a candidate has an identity");
    Invariant(options_.renew_deadline < options_.lease_duration,
              "a leader steps down before its Lease expires");
    watcher_.emplace(client, WatchOptions{leases_, "", "metadata.name=" + options_.lease_name},
                     WatchHandlers{.on_object = [this](JsonView lease) { OnWatched(lease); }});
    StartRound();
  }

  bool IsLeading() const { return leading_until_ && ReadClocks().instant < *leading_until_; }

  void Release() {
    watcher_.reset();
    call_.Cancel();
    next_round_.Cancel();
    overdue_.Cancel();
    leading_until_.reset();
    if (!std::exchange(may_hold_, false)) return;

    const Instant deadline = ReadClocks().instant + kReleaseTimeout;
    Result<> released = TryRelease(deadline);
    // A renewal that was under way may have come between the read and the write.
    if (!released && released.error().kind == ErrorKind::kConflict) released = TryRelease(deadline);
    if (!released) log::Warning("{} is left to expire: {}", title_, released.error().message);
  }

 private:
  bool IsOurs(JsonView lease) const {
    return HolderOf(lease) == options_.identity && InstanceOf(lease) == instance_;
  }

  void OnWatched(JsonView lease) {
    if (IsOurs(lease)) return;
    changed_during_round_ = true;
    if (next_round_.IsSet()) next_round_.SetAfter(0ms);
  }

  void Send(Request request, void (State::*on_reply)(const Result<Json>&)) {
    // Short enough that one lost request leaves time for another.
    call_.Start(std::move(request).Urgent().Within(options_.renew_deadline / 3),
                [this, on_reply](const Reply& reply) {
                  StepDownIfOverdue();
                  (this->*on_reply)(reply.body);
                });
  }

  void StartRound() {
    changed_during_round_ = false;
    Send(Get(leases_, options_.lease_name), &State::OnRead);
  }

  void EndRound(Duration wait) {
    next_round_.SetAfter(changed_during_round_ ? 0ms : std::min(wait, options_.renew_interval));
  }

  void OnRead(const Result<Json>& lease) {
    if (!lease && lease.error().kind != ErrorKind::kNotFound) return OnFailure(lease.error());
    const Instant now = ReadClocks().instant;
    lease ? Observe(*lease, now) : ObserveAbsence(now);
    // What a leader remembers is then newer than the cluster, and its watches would miss changes.
    if (lease && RenewalsOf(*lease) < renewals_)
      StepDown("it has gone back in time, as when etcd is restored");
    if (now < taken_until_) {
      OnSuccess();
      return EndRound(taken_until_ - now);
    }
    may_hold_ = true;
    written_at_ = now;
    Send(lease ? Put(leases_, options_.lease_name, Claimed(*lease).Dump()) : Create(leases_, Claimed({})),
         &State::OnWritten);
  }

  void Observe(JsonView lease, Instant now) {
    const std::string holder = HolderOf(lease);
    const std::string version = lease["metadata"]["resourceVersion"].String();
    if (!observed_version_ && holder == options_.identity) predecessor_ = InstanceOf(lease);
    if (std::exchange(observed_version_, version) == version) return;

    const bool is_inherited = holder == options_.identity && InstanceOf(lease) == predecessor_;
    if (holder.empty() || IsOurs(lease) || is_inherited) {
      taken_until_ = Instant::min();
      other_holder_.clear();
      return;
    }
    const int64_t seconds = lease["spec"]["leaseDurationSeconds"].Integer();
    other_duration_ = seconds > 0 ? std::chrono::seconds(seconds) : options_.lease_duration;
    taken_until_ = now + other_duration_;
    may_hold_ = false;
    StepDown(holder + " has taken it");
    if (std::exchange(other_holder_, holder) == holder) return;
    log::Info("standing by: {} holds {}", holder, title_);
    if (holder == options_.identity)
      log::Warning("another process has the identity {}: give each bridge its own", holder);
  }

  // Another holder whose Lease was deleted still leads, and may have renewed it since we last looked.
  void ObserveAbsence(Instant now) {
    if (std::exchange(observed_version_, "") != "" && !other_holder_.empty())
      taken_until_ = now + other_duration_;
  }

  // `lease` is empty if there is none yet.
  Json Claimed(JsonView lease) const {
    const std::string now = MicroTimeNow();
    Json spec = lease["spec"];
    spec.Set("holderIdentity", options_.identity)
        .Set("leaseDurationSeconds", std::chrono::ceil<std::chrono::seconds>(options_.lease_duration).count())
        .Set("renewTime", now);
    if (!IsOurs(lease)) {
      spec.Set("acquireTime", now).Set("leaseTransitions", lease["spec"]["leaseTransitions"].Integer(-1) + 1);
    }
    Json annotations = lease["metadata"]["annotations"];
    annotations.Set(kInstanceAnnotation, instance_)
        .Set(kRenewalsAnnotation, std::to_string(RenewalsOf(lease) + 1));
    Json metadata = lease["metadata"];
    metadata.Set("name", options_.lease_name).Set("annotations", annotations);
    return Json::Object(
        {{"apiVersion", leases_.api_version}, {"kind", "Lease"}, {"metadata", metadata}, {"spec", spec}});
  }

  void OnWritten(const Result<Json>& lease) {
    if (!lease) return lease.error().kind == ErrorKind::kConflict ? EndRound(0ms) : OnFailure(lease.error());
    OnSuccess();
    other_holder_.clear();
    predecessor_.reset();
    renewals_ = RenewalsOf(*lease);
    // A standby counts from when it saw this write, which cannot be before we sent it.
    const Instant until = written_at_ + options_.renew_deadline;
    if (ReadClocks().instant >= until) return EndRound(0ms);
    EndRound(options_.renew_interval);
    overdue_.SetAt(until);
    if (std::exchange(leading_until_, until)) return;
    log::Info("leading as {}, with {}", options_.identity, title_);
    if (handlers_.on_leading) handlers_.on_leading();
  }

  void OnSuccess() {
    if (handlers_.on_reach) handlers_.on_reach(true);
    failure_log_.Succeeded();
  }

  void OnFailure(const Error& error) {
    if (handlers_.on_reach) handlers_.on_reach(false);
    failure_log_.Failed(error);
    EndRound(kRetryInterval);
  }

  void StepDownIfOverdue() {
    if (!IsLeading()) StepDown("it was not renewed in time");
  }

  void StepDown(const std::string& reason) {
    if (!std::exchange(leading_until_, std::nullopt)) return;
    overdue_.Cancel();
    log::Warning("lost {}: {}", title_, reason);
    if (handlers_.on_lost) handlers_.on_lost();
  }

  Result<> TryRelease(Instant deadline) {
    const auto send = [&](Request request) {
      return client_.SendAndWait(
          std::move(request).Urgent().Within(std::max(deadline - ReadClocks().instant, 0ms)));
    };
    Result<Json> lease = send(Get(leases_, options_.lease_name));
    if (!lease) return Forward(lease);
    if (!IsOurs(*lease)) return {};
    Json spec = (*lease)["spec"];
    spec.Erase("holderIdentity");
    const Result<Json> written = send(Put(leases_, options_.lease_name, lease->Set("spec", spec).Dump()));
    if (!written) return Forward(written);
    log::Info("released {}", title_);
    return {};
  }

  Client& client_;
  const ElectionOptions options_;
  const ElectionHandlers handlers_;
  const Collection leases_;
  const std::string title_;
  int64_t renewals_ = 0;  // As of our last write.
  const std::string instance_ = Random(RandomSeed()).Id();

  std::optional<std::string> observed_version_;  // Unset before the first read, empty for a missing Lease.
  std::optional<std::string> predecessor_;       // The instance that had our identity at the first read.
  std::string other_holder_;
  Duration other_duration_{};
  Instant taken_until_ = Instant::min();

  bool may_hold_ = false;  // We sent a claim, and have seen no other holder since.
  Instant written_at_;
  std::optional<Instant> leading_until_;
  bool changed_during_round_ = false;

  RateLimitedLog failure_log_;
  Timer next_round_;
  Timer overdue_;
  Call call_;
  std::optional<Watcher> watcher_;
};

LeaderElection::LeaderElection(Client& client, ElectionOptions options, ElectionHandlers handlers)
    : state_(std::make_unique<State>(client, std::move(options), std::move(handlers))) {}

LeaderElection::~LeaderElection() = default;

bool LeaderElection::IsLeading() const { return state_->IsLeading(); }

void LeaderElection::Release() { state_->Release(); }

}  // namespace edgejobs::kube
