#include "broker-bridge/cli/views/documents.h"
#include "broker-bridge/cli/views/follower.h"
#include "broker-bridge/cli/views/plan_text.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/table.h"

namespace edgejobs::cli {
namespace {

class PlanFollower : public Follower {
 public:
  PlanFollower(kube::Access access, const FoundPlan& plan, const FollowOptions& options)
      : Follower(std::move(access), kube::NodePlans(), plan.object, "plan", options) {}

 private:
  void OnObject(JsonView object) override {
    if (HasEnded()) return;
    view_ = ViewOfPlan(object);
    SetAwaitsBridge(!view_.up_to_date);
    if (view_.IsReady()) return End({});
    if (view_.HasFailed())
      return End(Invalid("{} is {}: {}", Title(), view_.PhaseName(), Printable(view_.reason)));
    ShowSoon();
  }

  std::string Frame(const FrameOptions& options) const override { return DrawPlan(view_, options); }
  Lines NewLines(WallTime /*now*/) override { return printer_.LinesFor(view_); }
  Json Document() const override { return PlanDocument(view_); }
  std::string Details(const Display& display) const override { return ListDifferingNodes(view_, display); }
  std::string Reason() const override { return view_.reason; }

  PlanView view_;
  PlanLinePrinter printer_;
};

}  // namespace

Result<> Follow(const SharedOptions& shared, const FoundPlan& plan, const FollowOptions& options) {
  auto access = PrepareToFollow(shared);
  if (!access) return Forward(access);
  return PlanFollower(*std::move(access), plan, options).Run();
}

}  // namespace edgejobs::cli
