#include "broker-bridge/cli/views/follow.h"

#include "broker-bridge/cli/views/phrases.h"
#include "broker-bridge/cli/views/presenter.h"
#include "broker-bridge/cli/views/signal_relay.h"
#include "broker-bridge/kube/collections.h"
#include "broker-bridge/kube/watcher.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/table.h"

namespace edgejobs::cli {
namespace {

constexpr Duration kTimeoutMax = 365 * 24h;
// For the clocks in a frame.
constexpr Duration kTickInterval = 1s;
// Updates that come faster share a frame.
constexpr Duration kShowGapMin = 100ms;
// An API server that has just started may refuse what it allows a moment later.
constexpr Duration kDenialPatience = 5s;

class Follower {
 public:
  Follower(kube::Access access, const FoundJob& job, const FollowOptions& options)
      : view_{.job = {job.kind}},
        presenter_(options.output),
        signals_(loop_, {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH},
                 [this](int signal) { OnSignal(signal); }),
        show_(loop_, [this] { Show(); }),
        timeout_(loop_, [this, &options] { OnTimeout(options.timeout); }),
        denied_(loop_, [this] { End(trouble_->In("cannot watch " + TitleOf(view_.job))); }),
        client_(loop_, std::move(access)),
        watcher_(client_,
                 {.collection = kube::JobsOf(job.kind),
                  .field_selector = "metadata.name=" + job.object["metadata"]["name"].String(),
                  .known = job.object},
                 {.on_object = [this](JsonView object) { OnObject(object); },
                  .on_deleted = [this](const kube::ObjectId&) { OnGone(); },

                  .on_health = [this](bool healthy, const Error& error) { OnHealth(healthy, error); }}) {
    if (options.timeout > 0s) timeout_.SetAfter(options.timeout);
    OnObject(job.object);
  }

  Result<> Run() {
    loop_.Run();
    presenter_.Finish(view_);
    return *outcome_;
  }

  // The signal that ended the run, or zero.
  int Interruption() const { return interruption_; }

 private:
  // Each update is judged as it comes, because a job may be deleted the moment that it ends.
  void OnObject(JsonView object) {
    if (outcome_) return;
    JobView view = ViewOf(view_.job.kind, object);
    const Now now = ReadClocks();
    CarryOver(view_, now.wall, view);
    view_ = std::move(view);
    bridge_due_ = view_.AwaitsBridge() ? std::min(bridge_due_, now.instant + kBridgePatience) : kNever;
    if (view_.phase == ViewPhase::kCompleted) return End({});
    if (view_.phase == ViewPhase::kFailure) {
      return End(Invalid("{} failed{}{}", TitleOf(view_.job), view_.reason.empty() ? "" : ": ",
                         Printable(view_.reason)));
    }
    ShowSoon();
  }

  void OnGone() { End(Fail(ErrorKind::kNotFound, "{} was deleted before it ended", TitleOf(view_.job))); }

  void OnHealth(bool healthy, const Error& error) {
    trouble_.reset();
    denied_.Cancel();
    has_watched_ = has_watched_ || healthy;
    if (!healthy) trouble_ = {error.kind, Printable(error.message)};
    if (!healthy && error.kind == ErrorKind::kDenied) denied_.SetAfter(has_watched_ ? kDenialPatience : 0s);
    ShowSoon();
  }

  void OnTimeout(Duration timeout) {
    const std::string reason_code = Warning().empty() ? Printable(view_.reason) : Warning();
    End(Fail(ErrorKind::kUnavailable, "{} has not ended within {}, and goes on{}{}", TitleOf(view_.job),
             FormatSpan(timeout), reason_code.empty() ? "" : ": ", reason_code));
  }

  void OnSignal(int signal) {
    if (signal == SIGWINCH) {
      presenter_.OnResize();
    } else if (signal == SIGTSTP) {
      presenter_.Pause();
      raise(SIGSTOP);
    } else if (signal != SIGCONT && !outcome_) {
      interruption_ = signal;
      return End(Fail(ErrorKind::kUnavailable, "interrupted"));
    }
    ShowSoon();
  }

  std::string Warning() const {
    if (trouble_) return "cannot watch the job, and keeps trying: " + trouble_->message;
    return ReadClocks().instant >= bridge_due_ ? kNoBridge : "";
  }

  void ShowSoon() { show_.SetAt(shown_at_ + kShowGapMin); }

  void Show() {
    if (outcome_) return;
    presenter_.Show(view_, Warning());
    shown_at_ = ReadClocks().instant;
    show_.SetAfter(kTickInterval);
  }

  void End(Result<> outcome) {
    if (!outcome_) outcome_ = std::move(outcome);
    loop_.Stop();
  }

  JobView view_;
  bool has_watched_ = false;
  Instant bridge_due_ = kNever;
  Instant shown_at_;
  std::optional<Error> trouble_;
  std::optional<Result<>> outcome_;
  int interruption_ = 0;

  Presenter presenter_;
  EventLoop loop_;
  SignalRelay signals_;
  Timer show_;
  Timer timeout_;
  Timer denied_;
  kube::Client client_;
  kube::Watcher watcher_;
};

}  // namespace

void FollowOptions::Declare(CommandLine& line) {
  output.Declare(line);
  line.Add("timeout", "Stop waiting after this long, while the job goes on; 0 waits for ever", timeout, 0s,
           kTimeoutMax);
}

Result<> Follow(const SharedOptions& shared, const FoundJob& job, const FollowOptions& options) {
  auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  // The watcher's log lines would land in the middle of a frame.
  if (auto quiet = log::SetLevel("error"); !quiet) return quiet;
  std::optional<Follower> follower(std::in_place, *std::move(access), job, options);
  Result<> outcome = follower->Run();
  const int signal = follower->Interruption();
  follower.reset();
  if (signal == 0) return outcome;
  if (signal != SIGHUP) {
    fmt::print(stderr, "The job goes on. To follow it again: kubectl edgejobs watch {}/{}\n",
               InfoOf(job.kind).lower_case, job.object["metadata"]["name"].String());
  }
  // A shell stops its script only for a program that the signal itself has ended.
  raise(signal);
  return outcome;
}

}  // namespace edgejobs::cli
