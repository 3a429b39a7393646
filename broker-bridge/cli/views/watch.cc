#include "broker-bridge/cli/views/watch.h"

#include <memory>
#include <string>

#include "broker-bridge/cli/views/details.h"
#include "broker-bridge/cli/views/documents.h"
#include "broker-bridge/cli/views/frame.h"
#include "broker-bridge/cli/views/line_printer.h"
#include "broker-bridge/cli/views/phrases.h"
#include "broker-bridge/cli/views/screen.h"
#include "broker-bridge/cli/views/signal_relay.h"
#include "broker-bridge/kube/collections.h"
#include "broker-bridge/kube/node_sets.h"
#include "broker-bridge/kube/watcher.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/table.h"

namespace edgejobs::cli {
namespace {

constexpr Duration kTimeoutMax = 365 * 24h;
// Keeps the elapsed times in a frame current.
constexpr Duration kTickInterval = 1s;
// Updates that come faster share a frame.
constexpr Duration kShowGapMin = 100ms;
// An API server that has just started may refuse what it allows a moment later.
constexpr Duration kDenialGracePeriod = 5s;
constexpr Duration kNodeSetsRetryAfter = 1s;

// Shows a job that is being followed in the form that suits standard output: frames on a terminal, lines
// elsewhere, or one document at the end.
class Presenter {
 public:
  explicit Presenter(const Output& output);

  // `warning` is about the watching itself, and empty if all is well. Showing the same again prints nothing.
  void Show(const JobView& view, const std::string& warning);
  // Gives the terminal back, until the next Show.
  void Pause() { screen_.Release(); }
  void OnResize() { screen_.Invalidate(); }
  void Finish(const JobView& view);

 private:
  enum class Form { kFrames, kLines, kDocument };

  const Output& output_;
  const Form form_;
  Screen screen_;
  LinePrinter printer_;
  std::string warning_;
};

Presenter::Presenter(const Output& output)
    : output_(output),
      form_(output.IsDocument() ? Form::kDocument
            : CanRedraw()       ? Form::kFrames
                                : Form::kLines),
      printer_(output.IsWide()) {}

void Presenter::Show(const JobView& view, const std::string& warning) {
  const WallTime now = ReadClocks().wall;
  Display display = StdoutDisplay();
  if (form_ == Form::kFrames) return screen_.Show(DrawFrame(view, {display, Screen::Height(), now, warning}));
  if (form_ == Form::kLines) {
    display.width = SIZE_MAX;
    Print(Render(printer_.LinesFor(view, now), display));
  }
  if (std::exchange(warning_, warning) != warning && !warning.empty())
    fmt::print(stderr, "warning: {}\n", Printable(warning));
}

void Presenter::Finish(const JobView& view) {
  Show(view, "");
  screen_.Release();
  if (form_ == Form::kDocument) output_.Print(JobDocument(view));
  if (output_.IsWide() && !view.nodes.empty()) Print("\n" + ListNodes(view, StdoutDisplay()));
  std::fflush(stdout);
}

class Follower {
 public:
  Follower(kube::Access access, const FoundJob& job, const FollowOptions& options)
      : view_{.job = {job.kind, job.object["metadata"]["name"].String()}},
        presenter_(options.output),
        signals_(loop_, {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH},
                 [this](int signal) { OnSignal(signal); }),
        show_(loop_, [this] { Show(); }),
        timeout_(loop_, [this, &options] { OnTimeout(options.timeout); }),
        denied_(loop_, [this] { End(watch_error_->In("cannot watch " + TitleOf(view_.job))); }),
        read_again_(loop_, [this] { ReadNodeSets(); }),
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
    if (has_view_) presenter_.Finish(view_);
    return *outcome_;
  }

  // The signal that ended the run, or zero.
  int Interruption() const { return interruption_; }

 private:
  // A large job's update waits until the NodeSets of its run have been read.
  void OnObject(JsonView object) {
    if (waiting_ || NodeSetsOf(object) != set_names_) {
      if (!std::exchange(waiting_, object)) ReadNodeSets();
    } else if (has_view_ && !set_names_.empty() && object["status"]["phase"].String() == "InProgress") {
      // Its updates can come faster than they can be unpacked.
      unshown_ = object;
      ShowSoon();
    } else {
      Take(object);
    }
  }

  void ReadNodeSets() {
    const std::vector<std::string> names = NodeSetsOf(*waiting_);
    kube::ReadNodeSets(client_, names, [this, names](Result<api::NodeSetContents> sets) {
      if (!sets && sets.error().kind == ErrorKind::kDenied) return End(sets.error().In(kCannotReadNodeSets));
      sets_error_ = sets ? "" : Printable(sets.error().message);
      ShowSoon();
      if (!sets) return read_again_.SetAfter(kNodeSetsRetryAfter);
      set_names_ = names;
      sets_ = *std::move(sets);
      unshown_.reset();
      const Json object = *std::exchange(waiting_, std::nullopt);
      NodeSetsOf(object) == names ? Take(object) : OnObject(object);
      // The bridge makes a deleted set again.
      if (sets_.size() < names.size()) set_names_.clear();
    });
  }

  // Each update is checked as it comes, because a job may be deleted the moment that it ends.
  void Take(JsonView object) {
    if (outcome_) return;
    JobView view = ViewOf(view_.job.kind, object, sets_);
    has_view_ = true;
    unshown_.reset();
    const Now now = ReadClocks();
    TrackUnchangedNodes(view_, now.wall, view);
    view_ = std::move(view);
    bridge_due_ = view_.AwaitsBridge() ? std::min(bridge_due_, now.instant + kBridgeGracePeriod) : kNever;
    if (view_.phase == ViewPhase::kCompleted) return End({});
    if (view_.phase == ViewPhase::kFailure) {
      return End(Invalid("{} failed{}{}", TitleOf(view_.job), view_.reason.empty() ? "" : ": ",
                         Printable(view_.reason)));
    }
    ShowSoon();
  }

  void OnGone() {
    if (waiting_) Take(*waiting_);
    End(Fail(ErrorKind::kNotFound, "{} was deleted before it ended", TitleOf(view_.job)));
  }

  void OnHealth(bool healthy, const Error& error) {
    watch_error_.reset();
    denied_.Cancel();
    has_watched_ = has_watched_ || healthy;
    if (!healthy) watch_error_ = {error.kind, Printable(error.message)};
    if (!healthy && error.kind == ErrorKind::kDenied)
      denied_.SetAfter(has_watched_ ? kDenialGracePeriod : 0s);
    ShowSoon();
  }

  void OnTimeout(Duration timeout) {
    const std::string reason = Warning().empty() ? Printable(view_.reason) : Warning();
    End(Fail(ErrorKind::kUnavailable, "{} has not ended within {}, and is still running{}{}",
             TitleOf(view_.job), FormatSpan(timeout), reason.empty() ? "" : ": ", reason));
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
    if (watch_error_) return "cannot watch the job, retrying: " + watch_error_->message;
    if (!sets_error_.empty()) return fmt::format("{}, retrying: {}", kCannotReadNodeSets, sets_error_);
    return ReadClocks().instant >= bridge_due_ ? kNoBridgeWarning : "";
  }

  void ShowSoon() { show_.SetAt(shown_at_ + kShowGapMin); }

  void Show() {
    if (unshown_) Take(*unshown_);
    if (outcome_ || (!has_view_ && Warning().empty())) return;
    presenter_.Show(view_, Warning());
    shown_at_ = ReadClocks().instant;
    show_.SetAfter(kTickInterval);
  }

  void End(Result<> outcome) {
    if (!outcome_) outcome_ = std::move(outcome);
    loop_.Stop();
  }

  JobView view_;
  bool has_view_ = false;
  std::optional<Json> waiting_;  // For its NodeSets.
  std::optional<Json> unshown_;
  std::vector<std::string> set_names_;
  api::NodeSetContents sets_;
  std::string sets_error_;
  bool has_watched_ = false;
  Instant bridge_due_ = kNever;
  Instant shown_at_;
  std::optional<Error> watch_error_;
  std::optional<Result<>> outcome_;
  int interruption_ = 0;

  Presenter presenter_;
  EventLoop loop_;
  SignalRelay signals_;
  Timer show_;
  Timer timeout_;
  Timer denied_;
  Timer read_again_;
  kube::Client client_;
  kube::Watcher watcher_;
};

struct WatchOptions {
  std::string job;
  FollowOptions follow;
};

Result<> Watch(const SharedOptions& shared, const WatchOptions& options) {
  auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  kube::BlockingClient client(*std::move(access));
  const auto found = FindJob(client, options.job);
  return found ? Follow(shared, *found, options.follow) : Forward(found);
}

}  // namespace

void FollowOptions::Declare(CommandLine& line) {
  output.Declare(line);
  line.Add("timeout", "Stop waiting after this long, and leave the job running; 0 means no limit", timeout,
           0s, kTimeoutMax);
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
    fmt::print(stderr, "The job is still running. To follow it again: kubectl edgejobs watch {}/{}\n",
               InfoOf(job.kind).lower_case, job.object["metadata"]["name"].String());
  }
  // A shell stops its script only for a program that the signal itself has ended.
  raise(signal);
  return outcome;
}

Command DeclareWatch(CommandLine& program) {
  CommandLine& line = program.Subcommand("watch", "Follow a job until it ends, and exit with 1 if it fails");
  const auto options = std::make_shared<WatchOptions>();
  line.Add("job", kJobArgumentHelp, options->job).ValueName("JOB").Positional().Required();
  options->follow.Declare(line);
  return {line, [options](const SharedOptions& shared) { return Watch(shared, *options); }};
}

}  // namespace edgejobs::cli
