#include "broker-bridge/cli/plans/edit_plan.h"

#include "broker-bridge/cli/author.h"
#include "broker-bridge/cli/jobs/warnings.h"
#include "broker-bridge/cli/plans/preview.h"
#include "broker-bridge/kube/collections.h"

namespace edgejobs::cli {
namespace {

// A merge patch would drop each null in `values`.
kube::Request PatchRequest(kube::BlockingClient& client, Json plan, const PlanEdit& edit, bool is_dry_run) {
  if (Json(plan["spec"]).Erase("rollout").Dump() != Json(edit.spec).Erase("rollout").Dump())
    plan = WithAuthor(client, std::move(plan));
  const JsonView metadata = plan["metadata"];
  StringMap annotations = metadata["annotations"].StringMembers();
  if (edit.undo_to) annotations.erase(std::string(api::kUndoAnnotation));
  if (edit.undo_to > 0) annotations.emplace(api::kUndoAnnotation, std::to_string(*edit.undo_to));
  const auto put = [](const char* path, Json value) {
    return Json::Object({{"op", "add"}, {"path", path}, {"value", std::move(value)}});
  };
  const Json patch = Json::Array({put("/metadata/resourceVersion", metadata["resourceVersion"]),
                                  put("/metadata/annotations", annotations), put("/spec", edit.spec)});
  return kube::JsonPatch(kube::NodePlans(), metadata["name"].String(), patch)
      .Strict()
      .With("dryRun", is_dry_run ? "All" : "");
}

// Only an edit of the groups or of the nodes is worth a look at every node's labels.
void WarnOfRegrouping(kube::BlockingClient& client, JsonView before, JsonView after) {
  const auto grouping = [](JsonView spec) {
    return Json::Array({spec["rollout"]["perGroup"], spec["nodeNames"], spec["labelSelector"]}).Dump();
  };
  if (grouping(before) == grouping(after)) return;
  if (const auto spec = api::ReadPlanSpec(after)) WarnOfPlan(client, *spec);
}

}  // namespace

Result<> EditPlan(const SharedOptions& shared, kube::BlockingClient& client, std::string_view argument,
                  const PlanEditor& editor, const WaitFlags& wait_flags) {
  for (int conflicts = 0;; ++conflicts) {
    const auto found = FindPlan(client, argument);
    if (!found) return Forward(found);
    const api::PlanSnapshot plan = api::ReadPlan(found->object);
    const auto edit = plan.deleting ? Invalid("it is being deleted") : editor(plan, client);
    if (!edit) return edit.error().In(fmt::format("{} {}", api::kPlanKind, plan.ref.name));

    const bool changes = edit->spec.Dump() != plan.spec_fields.Dump();
    const bool sends = changes && (!wait_flags.IsDryRun() || wait_flags.IsServerDryRun());
    const Result<Json> stored =
        sends ? client.Send(PatchRequest(client, found->object, *edit, wait_flags.IsDryRun()))
              : found->object;
    if (!stored && stored.error().kind == ErrorKind::kConflict && conflicts < kConflictsMax) continue;
    if (!stored) return Forward(stored);
    if (wait_flags.IsDryRun()) {
      wait_flags.PrintManifest(PlanManifest(plan.ref.name, edit->spec));
      PrintPreview(client, edit->spec);
      return {};
    }
    WarnOfRegrouping(client, plan.spec_fields, edit->spec);
    return wait_flags.Report(shared, FoundPlan{*stored}, changes ? edit->done : "unchanged");
  }
}

Json PlanManifest(const std::string& name, const Json& spec) {
  return Json::Object({{"apiVersion", kube::NodePlans().api_version},
                       {"kind", api::kPlanKind},
                       {"metadata", Json::Object({{"name", name}})},
                       {"spec", spec}});
}

}  // namespace edgejobs::cli
