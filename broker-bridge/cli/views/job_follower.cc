#include <string>

#include "broker-bridge/cli/views/details.h"
#include "broker-bridge/cli/views/documents.h"
#include "broker-bridge/cli/views/follower.h"
#include "broker-bridge/cli/views/line_printer.h"
#include "broker-bridge/kube/collections.h"
#include "broker-bridge/kube/node_sets.h"
#include "common/base/clock.h"
#include "common/base/table.h"

namespace edgejobs::cli {
namespace {

constexpr Duration kNodeSetsRetryAfter = 1s;

class JobFollower : public Follower {
 public:
  JobFollower(kube::Access access, const FoundJob& job, const FollowOptions& options)
      : Follower(std::move(access), kube::JobsOf(job.kind), job.object, "job", options),
        view_{.job = {job.kind, job.object["metadata"]["name"].String()}},
        printer_(options.output.IsWide()),
        read_again_(Cluster().Loop(), [this] { ReadNodeSets(); }) {}

 private:
  // A large job's update waits until the NodeSets of its run have been read.
  void OnObject(JsonView object) override {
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

  void CatchUp(bool is_gone) override {
    if (const std::optional<Json>& object = is_gone ? waiting_ : unshown_) Take(*object);
  }

  bool HasView() const override { return has_view_; }
  std::string Frame(const FrameOptions& options) const override { return DrawFrame(view_, options); }
  Lines NewLines(WallTime now) override { return printer_.LinesFor(view_, now); }
  Json Document() const override { return JobDocument(view_); }
  std::string Details(const Display& display) const override {
    return view_.nodes.empty() ? "" : "\n" + ListNodes(view_, display);
  }
  std::string Reason() const override { return view_.reason; }

  void ReadNodeSets() {
    const std::vector<std::string> names = NodeSetsOf(*waiting_);
    kube::ReadNodeSets(Cluster(), names, [this, names](Result<api::NodeSetContents> sets) {
      if (!sets && sets.error().kind == ErrorKind::kDenied) return End(sets.error().In(kCannotReadNodeSets));
      SetProblem(
          sets ? "" : fmt::format("{}, retrying: {}", kCannotReadNodeSets, Printable(sets.error().message)));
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
    if (HasEnded()) return;
    JobView view = ViewOf(view_.job.kind, object, sets_);
    has_view_ = true;
    unshown_.reset();
    TrackUnchangedNodes(view_, ReadClocks().wall, view);
    view_ = std::move(view);
    SetAwaitsBridge(view_.AwaitsBridge());
    if (view_.phase == ViewPhase::kCompleted) return End({});
    if (view_.phase == ViewPhase::kFailure)
      return End(
          Invalid("{} failed{}{}", Title(), view_.reason.empty() ? "" : ": ", Printable(view_.reason)));
    ShowSoon();
  }

  JobView view_;
  bool has_view_ = false;
  std::optional<Json> waiting_;  // For its NodeSets.
  std::optional<Json> unshown_;
  std::vector<std::string> set_names_;
  api::NodeSetContents sets_;
  LinePrinter printer_;
  Timer read_again_;
};

}  // namespace

Result<> Follow(const SharedOptions& shared, const FoundJob& job, const FollowOptions& options) {
  auto access = PrepareToFollow(shared);
  if (!access) return Forward(access);
  return JobFollower(*std::move(access), job, options).Run();
}

}  // namespace edgejobs::cli
