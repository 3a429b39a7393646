#include "broker-bridge/cli/views/follower.h"

#include <cstdio>

#include "broker-bridge/cli/views/phrases.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/table.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

// Keeps the elapsed times in a frame current.
constexpr Duration kTickInterval = 1s;
// Updates that come faster share a frame.
constexpr Duration kShowGapMin = 100ms;
// An API server that has just started may refuse what it allows a moment later.
constexpr Duration kDenialGracePeriod = 5s;

}  // namespace

Follower::Follower(kube::Access access, const kube::Collection& collection, const Json& object,
                   std::string noun, const FollowOptions& options)
    : object_(object),
      noun_(std::move(noun)),
      options_(options),
      form_(options.output.IsDocument() ? Form::kDocument
            : CanRedraw()               ? Form::kFrames
                                        : Form::kLines),
      signals_(std::in_place, loop_,
               std::vector{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH},
               [this](int signal) { OnSignal(signal); }),
      show_(loop_, [this] { OnShowDue(); }),
      timeout_(loop_, [this] { OnTimeout(); }),
      denied_(loop_, [this] { End(watch_error_->In("cannot watch " + Title())); }),
      client_(loop_, std::move(access)),
      watcher_(client_,
               {.collection = collection,
                .field_selector = "metadata.name=" + object["metadata"]["name"].String(),
                .known = object},
               {.on_object = [this](JsonView changed) { OnObject(changed); },
                .on_deleted = [this](const kube::ObjectId&) { OnGone(); },
                .on_health = [this](bool healthy, const Error& error) { OnHealth(healthy, error); }}) {}

Result<> Follower::Run() {
  if (options_.timeout > 0s) timeout_.SetAfter(options_.timeout);
  OnObject(object_);
  loop_.Run();
  if (HasView()) Finish();
  screen_.Release();
  signals_.reset();
  if (interruption_ == 0) return *outcome_;
  if (interruption_ != SIGHUP) {
    fmt::print(stderr, "The {} is still running. To follow it again: kubectl edgejobs watch {}/{}\n", noun_,
               ToLower(object_["kind"].String()), object_["metadata"]["name"].String());
  }
  // A shell stops its script only for a program that the signal itself has ended.
  raise(interruption_);
  return *outcome_;
}

void Follower::SetAwaitsBridge(bool awaits) {
  bridge_due_ = awaits ? std::min(bridge_due_, ReadClocks().instant + kBridgeGracePeriod) : kNever;
}

void Follower::ShowSoon() { show_.SetAt(shown_at_ + kShowGapMin); }

void Follower::End(Result<> outcome) {
  if (!outcome_) outcome_ = std::move(outcome);
  loop_.Stop();
}

std::string Follower::Title() const {
  return fmt::format("{} {}", object_["kind"].String(), object_["metadata"]["name"].String());
}

void Follower::OnGone() {
  CatchUp(/*is_gone=*/true);
  End(Fail(ErrorKind::kNotFound, "{} was deleted before it ended", Title()));
}

void Follower::OnHealth(bool healthy, const Error& error) {
  watch_error_.reset();
  denied_.Cancel();
  has_watched_ = has_watched_ || healthy;
  if (!healthy) watch_error_ = {error.kind, Printable(error.message)};
  if (!healthy && error.kind == ErrorKind::kDenied) denied_.SetAfter(has_watched_ ? kDenialGracePeriod : 0s);
  ShowSoon();
}

void Follower::OnTimeout() {
  const std::string reason = Warning().empty() ? Printable(Reason()) : Warning();
  End(Fail(ErrorKind::kUnavailable, "{} has not ended within {}, and is still running{}{}", Title(),
           FormatSpan(options_.timeout), reason.empty() ? "" : ": ", reason));
}

void Follower::OnSignal(int signal) {
  if (signal == SIGWINCH) {
    screen_.Invalidate();
  } else if (signal == SIGTSTP) {
    screen_.Release();
    raise(SIGSTOP);
  } else if (signal != SIGCONT && !outcome_) {
    interruption_ = signal;
    return End(Fail(ErrorKind::kUnavailable, "interrupted"));
  }
  ShowSoon();
}

void Follower::OnShowDue() {
  CatchUp(/*is_gone=*/false);
  if (outcome_ || (!HasView() && Warning().empty())) return;
  Show(Warning());
  shown_at_ = ReadClocks().instant;
  show_.SetAfter(kTickInterval);
}

std::string Follower::Warning() const {
  if (watch_error_) return fmt::format("cannot watch the {}, retrying: {}", noun_, watch_error_->message);
  if (!problem_.empty()) return problem_;
  return ReadClocks().instant >= bridge_due_ ? kNoBridgeWarning : "";
}

void Follower::Show(const std::string& warning) {
  const WallTime now = ReadClocks().wall;
  Display display = StdoutDisplay();
  if (form_ == Form::kFrames) return screen_.Show(Frame({display, Screen::Height(), now, warning}));
  if (form_ == Form::kLines) {
    display.width = SIZE_MAX;
    Print(Render(NewLines(now), display));
  }
  if (std::exchange(printed_warning_, warning) != warning && !warning.empty())
    fmt::print(stderr, "warning: {}\n", Printable(warning));
}

void Follower::Finish() {
  Show("");
  screen_.Release();
  if (form_ == Form::kDocument) options_.output.Print(Document());
  if (options_.output.IsWide()) Print(Details(StdoutDisplay()));
  (void)std::fflush(stdout);
}

Result<kube::Access> PrepareToFollow(const SharedOptions& shared) {
  if (const auto quiet = log::SetLevel("error"); !quiet) return Forward(quiet);
  return kube::LoadAccess(shared.cluster);
}

}  // namespace edgejobs::cli
