#include "tests/simulation/world/manifest.h"

#include <algorithm>

#include "tests/simulation/parts/target.h"

namespace edgejobs::simulation {
namespace {

using protocol::Kind;

constexpr EnumNames<Manifest::OnFailure, 3> kOnFailures{{"Continue", "Stop", "Pause"}};

Json NorthSelector() { return Json::Object({{"matchLabels", Json::Object({{"site", "north"}})}}); }

std::string TimeOfDay(int minutes) { return fmt::format("{:02}:{:02}", minutes / 60, minutes % 60); }

void AddGoal(Kind kind, const Goal& goal, Json& fields) {
  if (kind == Kind::kImagePrePull) {
    fields.Set("images", Json::Array({goal.content})).SetIfAny("resolveDigests", goal.resolves_digest);
    if (goal.pulls_always) fields.Set("imagePullPolicy", "Always");
    if (goal.removes_image) fields.Set("removeImages", Json::Array({"registry.example/app:v0"}));
  } else if (kind == Kind::kNodeUpgrade) {
    fields.Set("version", goal.content).Set("image", "registry.example/service");
    if (!goal.resolves_digest) return;
    fields.Set("imageDigestGatter",
               Json::Object({{"registryAPI", Json::Object({{"host", "registry.example"}})}}));
  } else {
    AddGreeting(goal.content, fields);
  }
}

// To a task that takes a thin line some seconds.
void Widen(Json& fields) {
  Json images = fields["images"];
  for (int more = 0; more < 40; ++more) images.Add(fmt::format("registry.example/{:x>200}:v1", more));
  fields.Set("images", std::move(images));
}

Json StageOf(const Manifest::Stage& stage) {
  Json fields =
      Json::Object({{"nodes", stage.percent ? Json(fmt::format("{}%", stage.nodes)) : Json(stage.nodes)}});
  fields.SetIfAny("soakSeconds", WholeSeconds(stage.soak)).SetIfAny("pause", stage.pause);
  if (stage.only_north) fields.Set("labelSelector", NorthSelector());
  return fields;
}

Json WindowOf(const Manifest::Window& window) {
  return Json::Object({{"timeZone", window.follows_nodes ? "node" : "UTC"},
                       {"startTime", TimeOfDay(window.start)},
                       {"endTime", TimeOfDay(window.end)}});
}

Json TransferOf(const Manifest::Transfer& transfer) {
  Json fields = Json::Object().SetIfAny("bandwidthLimit", transfer.limit);
  if (transfer.by_site) fields.Set("siteLabel", "site");
  if (transfer.window) fields.Set("window", WindowOf(*transfer.window));
  return fields;
}

Json RolloutOf(const Manifest& manifest) {
  Json rollout = Json::Object({{"onFailure", kOnFailures.Of(manifest.on_failure)}});
  rollout.SetIfAny("stages", Json::ArrayOf(manifest.stages, StageOf));
  rollout.SetIfAny("paused", manifest.paused).SetIfAny("continuous", manifest.continuous);
  rollout.SetIfAny("resume", manifest.resume).SetIfAny("retry", manifest.retry);
  if (manifest.offline_wait) rollout.Set("offlineWaitSeconds", WholeSeconds(*manifest.offline_wait));
  rollout.SetIfAny("cancelled", manifest.cancelled).SetIfAny("supersede", manifest.supersede);
  if (manifest.window) rollout.Set("window", WindowOf(*manifest.window));
  if (manifest.concurrency_per_site > 0) {
    rollout.Set("perGroup", Json::Object({{"labelKey", "site"},
                                          {"concurrency", manifest.concurrency_per_site},
                                          {"acrossJobs", manifest.across_jobs},
                                          {"minHealthy", manifest.min_healthy}}));
  }
  return rollout;
}

std::optional<Duration> SecondsIn(JsonView field) {
  return field.Exists() ? std::optional<Duration>(std::chrono::seconds(field.Integer())) : std::nullopt;
}

void ReadRollout(JsonView rollout, Manifest& manifest) {
  const auto minutes = [](JsonView time) {
    return std::stoi(time.String()) * 60 + std::stoi(time.String().substr(3));
  };
  manifest.on_failure = kOnFailures.Parse(rollout["onFailure"].String()).value();
  for (const JsonView stage : rollout["stages"].Items()) {
    const JsonView nodes = stage["nodes"];
    manifest.stages.push_back(
        {static_cast<size_t>(nodes.IsString() ? std::stoi(nodes.String()) : nodes.Integer()),
         nodes.IsString(), stage["labelSelector"].Exists(), SecondsIn(stage["soakSeconds"]).value_or(0s),
         stage["pause"].Bool()});
  }
  if (const JsonView window = rollout["window"]; window.Exists())
    manifest.window = {minutes(window["startTime"]), minutes(window["endTime"]),
                       window["timeZone"].String() == "node"};
  manifest.concurrency_per_site = rollout["perGroup"]["concurrency"].Integer();
  manifest.across_jobs = rollout["perGroup"]["acrossJobs"].Bool();
  manifest.min_healthy = rollout["perGroup"]["minHealthy"].Integer();
  manifest.offline_wait = SecondsIn(rollout["offlineWaitSeconds"]);
  manifest.paused = rollout["paused"].Bool();
  manifest.cancelled = rollout["cancelled"].Bool();
  manifest.resume = rollout["resume"].Integer();
  manifest.retry = rollout["retry"].Integer();
}

}  // namespace

std::optional<TimeZone> TimeZoneOf(const std::string& node) {
  if (node == "edge-3") return std::nullopt;
  return node == "edge-2" ? TimeZone{"Etc/GMT-1", 1h} : TimeZone{"UTC", 0h};
}

Manifest ManifestOf(Kind kind, JsonView spec) {
  const JsonView fields = InfoOf(kind).changes_target ? spec : spec["imagePrePullTemplate"];
  Manifest manifest{
      .kind = kind,
      .node_names = fields["nodeNames"].Strings(),
      .goal = {.content = fields["images"].At(0).String() + fields["version"].String() + GreetingIn(fields),
               .resolves_digest = fields["imageDigestGatter"].Exists()},
      .concurrency = static_cast<size_t>(fields["concurrency"].Integer()),
      .timeout = SecondsIn(fields["timeoutSeconds"]),
      .tolerance_percent = std::stoul(fields["failureTolerate"].String()),
      .plan = protocol::ReadPlanRevision(spec["plan"]).value()};
  ReadRollout(spec["rollout"], manifest);
  return manifest;
}

bool Manifest::Window::Contains(WallTime time) const {
  const auto minute = (time - std::chrono::floor<std::chrono::days>(time)) / 1min;
  return start < end ? minute >= start && minute < end : minute >= start || minute < end;
}

bool Manifest::Confirms(int64_t run, const std::string& node) const {
  return confirmation.run == run &&
         (confirmation.nodes.empty() || std::ranges::count(confirmation.nodes, node) > 0);
}

Json SpecOf(const Manifest& manifest) {
  Json fields = Json::Object(
      {{"concurrency", manifest.concurrency},
       {"failureTolerate", manifest.mistyped ? "0,1" : fmt::format("{}%", manifest.tolerance_percent)}});
  AddGoal(manifest.kind, manifest.goal, fields);
  if (manifest.is_wide) Widen(fields);
  fields.SetIfAny("nodeNames", manifest.node_names)
      .SetIfAny("requireConfirmation", manifest.requires_confirmation);
  if (manifest.node_names.empty()) fields.Set("labelSelector", NorthSelector());
  if (manifest.uses_secret) fields.Set("imageSecrets", "default/pull");
  if (manifest.timeout) fields.Set("timeoutSeconds", WholeSeconds(*manifest.timeout));

  Json spec = InfoOf(manifest.kind).changes_target ? std::move(fields)
                                                   : Json::Object({{"imagePrePullTemplate", fields}});
  spec.Set("rollout", RolloutOf(manifest));
  if (manifest.transfer) spec.Set("transfer", TransferOf(*manifest.transfer));
  if (manifest.time_to_live) spec.Set("ttlSecondsAfterFinished", WholeSeconds(*manifest.time_to_live));
  if (const auto& [run, nodes] = manifest.confirmation; run > 0) {
    spec.Set("confirmation", Json::Object({{"run", run}, {"all", nodes.empty()}, {"nodeNames", nodes}}));
  }
  return spec;
}

void ChooseGoal(Dice& dice, Manifest& manifest) {
  Goal& goal = manifest.goal;
  if (manifest.kind == Kind::kImagePrePull) {
    goal.content = dice.OneOf({"registry.example/app:v1", "registry.example/app:v2"});
    goal.pulls_always = dice.OneIn(7);
    goal.removes_image = dice.OneIn(7);
  } else if (manifest.kind == Kind::kNodeUpgrade) {
    goal.content = dice.OneOf({"v2.0.0", "v3.0.0"});
  } else {
    goal.content = dice.OneOf({"hello", "howdy", kSecretGreeting});
  }
  const bool pulls = manifest.kind != Kind::kConfigUpdate;
  goal.resolves_digest = pulls && !manifest.is_wide && dice.OneIn(5);
  manifest.uses_secret = pulls && dice.OneIn(3);
  manifest.requires_confirmation = InfoOf(manifest.kind).changes_target && dice.OneIn(3);
}

void ChoosePolicy(Dice& dice, Manifest& manifest) {
  using enum Manifest::OnFailure;
  manifest.concurrency = dice.OneOf<size_t>({1, 1, 2, 3});
  manifest.concurrency_per_site = dice.OneOf<size_t>({0, 0, 0, 1, 2});
  manifest.timeout = dice.OneOf<std::optional<Duration>>({std::nullopt, 4s, 10s, 30s, 30s});
  manifest.offline_wait = dice.OneOf<std::optional<Duration>>({std::nullopt, 0s, 15s, 60s});
  manifest.tolerance_percent = dice.OneOf<size_t>({0, 10, 33, 50, 66, 100});
  manifest.on_failure = dice.OneOf({kContinue, kContinue, kStop, kPause});
  manifest.window.reset();
  if (dice.OneIn(7)) manifest.window = dice.OneOf<Manifest::Window>({{0, 1}, {1, 2}, {1, 1430}, {1430, 1}});
  if (manifest.window) manifest.window->follows_nodes = dice.OneIn(3);
  manifest.across_jobs = manifest.concurrency_per_site > 0 && dice.OneIn(2);
  manifest.min_healthy = manifest.concurrency_per_site > 0 && dice.OneIn(4) ? 1 : 0;
  manifest.supersede = InfoOf(manifest.kind).exclusive && dice.OneIn(8);
  manifest.paused = dice.OneIn(10);
  manifest.continuous = dice.OneIn(5);
  manifest.time_to_live.reset();
  if (dice.OneIn(8)) manifest.time_to_live = dice.OneOf<Duration>({0s, 5s, 30s});
}

void ChooseTransfer(Dice& dice, Manifest& manifest) {
  if (!InfoOf(manifest.kind).downloads) return;
  manifest.transfer = {.limit = dice.OneOf<int64_t>({0, 4096, 8192}), .by_site = !dice.OneIn(4)};
  if (dice.OneIn(6)) manifest.transfer->window = dice.OneOf<Manifest::Window>({{0, 1}, {1, 2}});
}

void ChooseStages(Dice& dice, Manifest& manifest) {
  manifest.stages.resize(dice.OneOf<size_t>({0, 0, 0, 0, 1, 1, 2}));
  for (Manifest::Stage& stage : manifest.stages) {
    stage.percent = dice.OneIn(3);
    stage.nodes = stage.percent ? dice.OneOf<size_t>({10, 50, 100}) : dice.OneOf<size_t>({1, 1, 2});
    stage.only_north = dice.OneIn(4);
    stage.soak = dice.OneOf<Duration>({0s, 8s, 20s});
    stage.pause = dice.OneIn(4);
  }
}

}  // namespace edgejobs::simulation
