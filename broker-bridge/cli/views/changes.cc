#include "broker-bridge/cli/views/changes.h"

#include <algorithm>

#include "broker-bridge/cli/views/details.h"
#include "broker-bridge/cli/views/plan_view.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

constexpr size_t kChangeBytesMax = 200;

FleetChange ChangeOfJob(const protocol::KindInfo& kind, JsonView job) {
  const JsonView metadata = job["metadata"];
  const JsonView work = kind.template_field.empty() ? job["spec"] : job["spec"][kind.template_field];
  const std::string content = DescribeContent(work);
  return {.time = ParseTime(metadata["creationTimestamp"].String()).value_or(WallTime()),
          .author = metadata["annotations"][api::kAuthorAnnotation].String(),
          .object = fmt::format("{}/{}", kind.lower_case, metadata["name"].String()),
          .content = !content.empty()         ? content
                     : work["restart"].Bool() ? "a restart"
                                              : "the removal of images"};
}

}  // namespace

Result<std::vector<FleetChange>> ReadChanges(kube::BlockingClient& client) {
  std::vector<FleetChange> changes;
  Result<> listed = client.ForEachItem(kube::List(kube::NodePlans()), [&](JsonView plan) {
    const PlanView view = ViewOfPlan(plan);
    for (const api::Revision& revision : view.status.revisions)
      changes.push_back({revision.time, revision.author, "nodeplan/" + view.plan.name, revision.number,
                         DescribeContent(ContentOf(revision))});
  });
  for (const protocol::KindInfo& kind : protocol::AllKinds()) {
    if (!listed) break;
    listed = client.ForEachItem(
        kube::List(kube::JobsOf(kind.kind)).With("labelSelector", fmt::format("!{}", api::kPlanLabel)),
        [&](JsonView job) { changes.push_back(ChangeOfJob(kind, job)); });
  }
  if (!listed) return listed.error().In("cannot list the plans and jobs");
  std::ranges::stable_sort(changes, {}, &FleetChange::time);
  return changes;
}

std::string ListChanges(const std::vector<FleetChange>& changes, const Display& display) {
  Table rows{{"TIME", "AUTHOR", "OBJECT", "REVISION", "CHANGE"}};
  for (const FleetChange& change : changes)
    rows.push_back({FormatTime(change.time), change.author, change.object,
                    change.revision > 0 ? std::to_string(change.revision) : "",
                    Shorten(change.content, kChangeBytesMax)});
  return DrawTable(std::move(rows), display);
}

}  // namespace edgejobs::cli
