#pragma once

#include <optional>
#include <string>

#include "broker-bridge/cli/views/frame.h"
#include "broker-bridge/cli/views/screen.h"
#include "broker-bridge/cli/views/signal_relay.h"
#include "broker-bridge/cli/views/watch.h"
#include "broker-bridge/kube/watcher.h"

namespace edgejobs::cli {

// Watches one object, and shows it in the form that suits standard output: frames on a terminal, lines
// elsewhere, or one document at the end. A subclass reads the object, and says when the following ends.
class Follower {
 public:
  // `object` and `options` must outlive it. `noun` is "job" or "plan".
  Follower(kube::Access access, const kube::Collection& collection, const Json& object, std::string noun,
           const FollowOptions& options);
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;
  virtual ~Follower() = default;

  // Call it once. A signal that ends the following also ends the program.
  Result<> Run();

 protected:
  virtual void OnObject(JsonView object) = 0;
  // The last chance to take an update that was put off, before the object is shown or reported as deleted.
  virtual void CatchUp(bool /*is_gone*/) {}

  virtual bool HasView() const { return true; }
  virtual std::string Frame(const FrameOptions& options) const = 0;
  // What has changed since the last call.
  virtual Lines NewLines(WallTime now) = 0;
  virtual Json Document() const = 0;
  // What `-o wide` adds at the end.
  virtual std::string Details(const Display& display) const = 0;
  // What the object waits for.
  virtual std::string Reason() const = 0;

  // Warns if this stays true for longer than a bridge needs.
  void SetAwaitsBridge(bool awaits);
  // A problem with the following itself. Empty if there is none.
  void SetProblem(std::string problem) { problem_ = std::move(problem); }
  void ShowSoon();
  // The first outcome counts.
  void End(Result<> outcome);
  bool HasEnded() const { return outcome_.has_value(); }
  // "ImagePrePullJob nightly".
  std::string Title() const;
  kube::Client& Cluster() { return client_; }

 private:
  enum class Form { kFrames, kLines, kDocument };

  void OnGone();
  void OnHealth(bool healthy, const Error& error);
  void OnTimeout();
  void OnSignal(int signal);
  void OnShowDue();
  std::string Warning() const;
  // Showing the same again prints nothing.
  void Show(const std::string& warning);
  void Finish();

  const Json& object_;
  const std::string noun_;
  const FollowOptions& options_;
  const Form form_;
  std::string problem_;
  std::string printed_warning_;
  bool has_watched_ = false;
  Instant bridge_due_ = kNever;
  Instant shown_at_;
  std::optional<Error> watch_error_;
  std::optional<Result<>> outcome_;
  int interruption_ = 0;

  Screen screen_;
  EventLoop loop_;
  std::optional<SignalRelay> signals_;
  Timer show_;
  Timer timeout_;
  Timer denied_;
  kube::Client client_;
  kube::Watcher watcher_;
};

// The access for a Follower. It also quietens the log, whose lines would land in the middle of a frame.
Result<kube::Access> PrepareToFollow(const SharedOptions& shared);

}  // namespace edgejobs::cli
