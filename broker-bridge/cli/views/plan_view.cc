#include "broker-bridge/cli/views/plan_view.h"

#include <algorithm>

#include "broker-bridge/cli/jobs/config_flags.h"
#include "broker-bridge/cli/views/phrases.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

std::vector<PlanNodeGroup> GroupDifferingNodes(const std::vector<api::DifferingNode>& nodes) {
  std::vector<PlanNodeGroup> groups;
  for (const api::DifferingNode& node : nodes) {
    auto group = std::ranges::find_if(groups, [&](const PlanNodeGroup& one) {
      return one.state == node.state && one.reason == node.reason;
    });
    if (group == groups.end()) group = groups.insert(group, {node.state, node.reason});
    group->names.push_back(node.name);
  }
  return groups;
}

std::vector<std::string> NotesOnPlan(const api::PlanSnapshot& snapshot, const api::PlanStatus& status) {
  std::vector<std::string> notes;
  if (snapshot.deleting) notes.emplace_back("it is being deleted");
  if (!status.conflict.empty()) notes.push_back(status.conflict);
  if (status.counts.without_inventory > 0) {
    notes.push_back(fmt::format("it cannot see into {}, so a node's last success counts there",
                                FirstNames(status.without_inventory, status.counts.without_inventory)));
  }
  return notes;
}

}  // namespace

bool PlanView::HasFailed() const {
  using enum api::PlanPhase;
  return up_to_date && status.phase != kProgressing && status.phase != kReady && status.phase != kPaused;
}

PlanView ViewOfPlan(JsonView plan) {
  const api::PlanSnapshot snapshot = api::ReadPlan(plan);
  PlanView view{.plan = snapshot.ref,
                .created = snapshot.created,
                .status = snapshot.status.value_or(api::PlanStatus()),
                .content = DescribeContent(snapshot.spec_fields)};
  // A status from a backup may claim any generation.
  view.up_to_date = snapshot.HasOwnStatus() && view.status.observed_generation == snapshot.generation;
  view.reason = view.up_to_date ? view.status.reason
                : snapshot.status
                    ? "waiting for a bridge to act on the latest edit; the counts are from before that edit"
                    : "waiting for a bridge to pick the plan up";
  view.notes = NotesOnPlan(snapshot, view.status);
  view.is_quietly_paused = snapshot.spec_fields["rollout"]["paused"].Bool() && view.IsReady();
  if (view.is_quietly_paused)
    view.notes.emplace_back("it is paused, so it leaves alone any node that comes to differ");
  view.groups = GroupDifferingNodes(view.status.differing);
  return view;
}

std::string DescribeRevision(const api::Revision& revision, bool is_current) {
  std::vector<std::string> parts;
  if (is_current) parts.emplace_back("current");
  if (revision.undo_to > 0) parts.push_back(fmt::format("undo to {}", revision.undo_to));
  if (revision.rolled_out) parts.emplace_back("rolled out");
  if (!revision.stop_reason.empty()) parts.emplace_back("stopped");
  return Join(parts, ", ");
}

Json ContentOf(const api::Revision& revision) {
  return Json::Parse(revision.content).value_or(Json::Object());
}

std::string DescribeContent(JsonView content) {
  const std::string target =
      content["target"].String().empty() ? "the default target" : content["target"].String();
  std::vector<std::string> parts;
  if (const std::vector<std::string> images = content["images"].Strings(); !images.empty())
    parts.push_back(fmt::format("{}images {}", content["pin"].Bool() ? "pinned " : "", Join(images, ", ")));
  if (const std::string version = content["version"].String(); !version.empty()) {
    const std::string image = content["image"].String();
    parts.push_back(fmt::format("{} {}{}{}", target, version, image.empty() ? "" : " from " + image,
                                content["imageDigestGatter"].Exists() ? " by digest" : ""));
  }
  const std::vector<std::string> keys = ConfigPartsOf(content);
  if (!keys.empty()) parts.push_back(fmt::format("{} in the config of {}", Join(keys, ", "), target));
  return Join(parts, "; ");
}

}  // namespace edgejobs::cli
