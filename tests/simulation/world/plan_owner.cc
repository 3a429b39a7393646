#include "tests/simulation/world/plan_owner.h"

#include "tests/simulation/parts/target.h"
#include "tests/simulation/world/world.h"

namespace edgejobs::simulation {
namespace {

Json PlanSpecOf(const PlanManifest& manifest) {
  const PlanManifest::Content& content = manifest.content;
  Manifest upgrade = manifest.pacing;
  upgrade.goal = {.content = content.version, .resolves_digest = content.resolves_digest};
  Json spec = SpecOf(upgrade);
  if (content.version.empty()) spec.Erase("version").Erase("image").Erase("imageDigestGatter");
  if (!content.image.empty()) spec.Set("images", Json::Array({content.image}));
  if (!content.greeting.empty()) AddGreeting(content.greeting, spec);
  return spec.Set("onDrift", manifest.reports_drift ? "Report" : "Repair");
}

}  // namespace

void PlanOwner::Begin(Duration length) {
  const Duration created_after = world_.dice.Between(0ms, length / 3);
  world_.timeline.After(created_after, [this] { Create(kFirstPlan); });
  for (size_t left = world_.dice.Below(3); left > 0; --left)
    world_.timeline.After(world_.dice.Between(created_after, length + 30s), [this] { Revise(); });
  LookAfterPlans();
}

void PlanOwner::Retire() {
  while (!plans_.empty()) Delete(plans_.begin()->first);
}

// No version comes twice, so that a withdrawn one is known by its name.
void PlanOwner::ChooseContent(PlanManifest& manifest) {
  Dice& dice = world_.dice;
  PlanManifest::Content& content = manifest.content = {};
  if (dice.OneIn(4))
    content.image = dice.OneOf({"registry.example/sidecar:v1", "registry.example/sidecar:v2"});
  if (dice.OneIn(4)) content.greeting = dice.OneOf({"hi", "welcome", kSecretGreeting});
  if ((!content.image.empty() || !content.greeting.empty()) && dice.OneIn(3)) return;
  content.version = fmt::format("v{}.0.{}", !is_calm_ && dice.OneIn(5) ? 13 : 10, ++versions_);
  // The one that each device has at first.
  if (versions_ == 1 && dice.OneIn(4)) content.version = "v1.0.0";
  content.resolves_digest = dice.OneIn(8);
}

void PlanOwner::ChoosePacing(Manifest& pacing) {
  ChoosePolicy(world_.dice, pacing);
  pacing.continuous = pacing.supersede = false;
  pacing.time_to_live.reset();
}

void PlanOwner::Create(const std::string& name) {
  if (plans_.contains(name)) return;
  PlanManifest& manifest = plans_[name] = {.pacing = {.kind = protocol::Kind::kNodeUpgrade}};
  if (!world_.dice.OneIn(3)) {
    for (const Node& node : world_.nodes) manifest.pacing.node_names.push_back(node.Name());
  }
  ChooseContent(manifest);
  ChoosePacing(manifest.pacing);
  ChooseStages(world_.dice, manifest.pacing);
  manifest.reports_drift = world_.dice.OneIn(5);
  Apply(name);
}

void PlanOwner::Apply(const std::string& name, const Json& annotations) {
  world_.api.ApplyPlan(name, PlanSpecOf(plans_.at(name)), annotations);
  const auto& spec = world_.api.StoredPlans().at(name)->snapshot.spec;
  if (spec) contents_[spec->content] = plans_.at(name).content;
}

void PlanOwner::Delete(const std::string& name) {
  world_.api.DeletePlan(name);
  plans_.erase(std::string(name));
}

void PlanOwner::Revise() {
  if (!plans_.contains(kFirstPlan)) return;
  ChooseContent(plans_.at(kFirstPlan));
  Apply(kFirstPlan);
}

void PlanOwner::Undo() {
  if (!plans_.contains(kFirstPlan)) return;
  const PlanVersion stored = world_.api.StoredPlans().at(kFirstPlan);
  const std::vector<JsonView> revisions = stored->json["status"]["revisions"].Items();
  if (revisions.size() < 2) return;
  const JsonView earlier = revisions[revisions.size() - 2];
  plans_.at(kFirstPlan).content = contents_.at(earlier["content"].Dump());
  Apply(kFirstPlan, Json::Object({{api::kUndoAnnotation, earlier["revision"].Dump()}}));
}

void PlanOwner::EditPacing() {
  if (!plans_.contains(kFirstPlan)) return;
  Manifest& pacing = plans_.at(kFirstPlan).pacing;
  ChoosePacing(pacing);
  pacing.mistyped = world_.dice.OneIn(6);
  if (world_.dice.OneIn(4) && !pacing.node_names.empty()) pacing.node_names.pop_back();
  Apply(kFirstPlan);
}

void PlanOwner::Recreate(Duration delay) {
  if (!plans_.contains(kFirstPlan)) return;
  Delete(kFirstPlan);
  world_.timeline.After(delay, [this] { Create(kFirstPlan); });
}

void PlanOwner::RestoreDump(Duration delay) {
  if (!plans_.contains(kFirstPlan)) return;
  world_.timeline.After(delay, [this, dump = world_.api.StoredPlans().at(kFirstPlan),
                                manifest = plans_.at(kFirstPlan)] {
    if (plans_.contains(kFirstPlan)) Delete(kFirstPlan);
    plans_[kFirstPlan] = manifest;
    Apply(kFirstPlan, Json::Object().SetIfAny(api::kIdentityAnnotation, dump->snapshot.annotated_identity));
    if (dump->json["status"]["revisions"].Exists())
      world_.plan_checks.OnRestored(world_.api.StoredPlans().at(kFirstPlan)->snapshot.ref.uid,
                                    manifest.pacing.resume);
  });
  Revise();
}

void PlanOwner::AddRival() {
  if (plans_.contains(kFirstPlan)) Create("plan-b");
}

void PlanOwner::RemoveJob() {
  for (const auto& [uid, job] : world_.checks.Jobs()) {
    if (job.deleted || !job.IsOfPlan() || job.manifests.back().cancelled) continue;
    return world_.dice.OneIn(2) ? world_.api.CancelJob(job.name) : world_.api.DeleteJob(job.name);
  }
}

void PlanOwner::LookAfterPlans() {
  world_.timeline.After(world_.dice.Between(2s, 30s), [this] { LookAfterPlans(); });
  for (auto& [name, manifest] : plans_) {
    const PlanVersion stored = world_.api.StoredPlans().at(name);
    const JsonView status = stored->json["status"];
    if (status["observedGeneration"].Integer() == stored->snapshot.generation &&
        DoAsStatusAsks(manifest, status))
      Apply(name);
  }
}

bool PlanOwner::DoAsStatusAsks(PlanManifest& manifest, JsonView status) {
  Dice& dice = world_.dice;
  Manifest& pacing = manifest.pacing;
  bool job_is_paused = false;
  bool waits_for_window = false;
  for (const auto& [uid, job] : world_.checks.Jobs()) {
    if (job.deleted || !job.IsOfPlan() || job.status.IsFinished()) continue;
    job_is_paused = job_is_paused || job.status.paused_at_resume == pacing.resume;
    waits_for_window = waits_for_window || job.status.HasCode("OutsideWindow");
    for (Node& node : world_.nodes) {
      if (job.status.Of(node.Name()).code == "WaitingLocalConfirmation") node.Confirm();
    }
  }

  const std::string phase = status["phase"].String();
  if (std::exchange(pacing.mistyped, false) || std::exchange(pacing.paused, false)) return true;
  if (phase == "Restored" || job_is_paused) {
    ++pacing.resume;
  } else if (phase == "Stopped") {
    IsBadVersion(manifest.content.version) || dice.OneIn(4) ? ChooseContent(manifest) : void(++pacing.retry);
    // Otherwise a slow or lonely node could stop every revision.
    if (is_calm_)
      pacing = {.kind = pacing.kind,
                .node_names = pacing.node_names,
                .resume = pacing.resume,
                .retry = pacing.retry};
  } else if (phase == "Degraded" && status["summary"]["failed"].Integer() > 0 && dice.OneIn(4) &&
             !(is_calm_ && IsBadVersion(manifest.content.version))) {
    // Endless retries would keep a group busy, and another plan waiting for it.
    ++pacing.retry;
  } else if ((waits_for_window || status["summary"]["waiting"].Integer() > 0) && pacing.window &&
             dice.OneIn(3)) {
    pacing.window.reset();
  } else if (is_calm_ && status["reason"].String().find("stage") != std::string::npos &&
             std::ranges::any_of(pacing.stages, &Manifest::Stage::only_north) && dice.OneIn(4)) {
    // Its nodes may be gone for good.
    pacing.stages.clear();
  } else {
    return false;
  }
  return true;
}

}  // namespace edgejobs::simulation
