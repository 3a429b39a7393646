#include "tests/simulation/world/workload.h"

#include "tests/simulation/world/world.h"

namespace edgejobs::simulation {

void Workload::Begin(Duration length) {
  for (const Node& node : world_.nodes) Enroll(node);
  ChangeSecret();
  const auto jobs = world_.dice.OneOf<size_t>({1, 1, 1, 1, 2, 2, 3});
  for (size_t job = world_.setup.has_plans ? jobs - 1 : jobs; job > 0; --job) {
    world_.timeline.After(world_.dice.Between(0ms, length / 2),
                          [this, job] { Create(fmt::format("job-{}", job)); });
  }
  LookAfterJobs();
}

void Workload::FixMistypedJobs() {
  storm_over_ = true;
  for (auto& [name, manifest] : jobs_) {
    if (std::exchange(manifest.mistyped, false)) Apply(name);
  }
}

void Workload::Enroll(const Node& node) {
  const std::string site = world_.dice.OneIn(4) ? "south" : "north";
  world_.checks.OnLabelled(node.Name(), site);
  world_.api.Enroll(node.Name(), KeyOf(node.Signer()).Public(), {{"site", site}});
}

void Workload::DeleteJob() {
  if (jobs_.empty()) return;
  const std::string name = world_.dice.Among(jobs_).first;
  jobs_.erase(name);
  world_.api.DeleteJob(name);
}

void Workload::RecreateJob() {
  if (jobs_.empty()) return;
  const std::string name = world_.dice.Among(jobs_).first;
  Create(name);
}

void Workload::EditSpec() {
  if (jobs_.empty()) return;
  auto& [name, manifest] = world_.dice.Among(jobs_);
  Dice& dice = world_.dice;
  if (dice.OneIn(3)) ChooseNodes(manifest);
  // The API server refuses an edit to what an upgrade or a config change applies.
  if (!InfoOf(manifest.kind).changes_target && dice.OneIn(3)) ChooseGoal(dice, manifest);
  if (dice.OneIn(6)) ChooseStages(dice, manifest);
  if (dice.OneIn(8)) manifest.transfer.reset();
  if (dice.OneIn(8)) ChooseTransfer(dice, manifest);
  ChoosePolicy(dice, manifest);
  manifest.mistyped = world_.dice.OneIn(6);
  Apply(name);
}

void Workload::Retry() {
  if (jobs_.empty()) return;
  auto& [name, manifest] = world_.dice.Among(jobs_);
  ++manifest.retry;
  Apply(name);
}

void Workload::Pause() {
  if (jobs_.empty()) return;
  auto& [name, manifest] = world_.dice.Among(jobs_);
  manifest.paused = true;
  Apply(name);
}

void Workload::Cancel() {
  if (jobs_.empty()) return;
  auto& [name, manifest] = world_.dice.Among(jobs_);
  manifest.cancelled = true;
  Apply(name);
}

void Workload::OvertakePausedJob(Duration delay) {
  const auto any_change = [this] {
    return world_.dice.OneOf({protocol::Kind::kNodeUpgrade, protocol::Kind::kConfigUpdate});
  };
  Create("job-paused", any_change());
  world_.timeline.After(delay, [this, any_change] {
    if (jobs_.contains("job-paused")) {
      jobs_.at("job-paused").paused = true;
      Apply("job-paused");
    }
    Create("job-rollback", any_change(), [](Manifest& manifest) { manifest.supersede = true; });
  });
}

void Workload::ShareASite() {
  for (const size_t half : {0, 1}) {
    Create(fmt::format("job-half-{}", half), protocol::Kind::kNodeUpgrade, [&](Manifest& manifest) {
      manifest = {.kind = manifest.kind,
                  .goal = manifest.goal,
                  .concurrency = 2,
                  .concurrency_per_site = 1,
                  .across_jobs = true};
      for (size_t node = half; node < world_.nodes.size(); node += 2)
        manifest.node_names.push_back(world_.nodes[node].Name());
    });
  }
}

void Workload::ShareAnUplink() {
  for (const size_t half : {0, 1}) {
    Create(fmt::format("job-uplink-{}", half), protocol::Kind::kImagePrePull, [&](Manifest& manifest) {
      manifest = {.goal = manifest.goal, .concurrency = 4, .transfer = {{.limit = 4096, .by_site = true}}};
      // So that the second job has another fetcher.
      for (size_t node = half; node < world_.nodes.size(); ++node)
        manifest.node_names.push_back(world_.nodes[node].Name());
    });
  }
}

void Workload::EditLabels() {
  if (!jobs_.empty()) world_.api.LabelJob(world_.dice.Among(jobs_).first);
  if (const Node& node = world_.dice.Among(world_.nodes); world_.api.IsEnrolled(node.Name())) Enroll(node);
}

void Workload::ChangeSecret() {
  const Json login =
      Json::Object({{"username", "ada"}, {"password", fmt::format("{}-{}", kPasswordStem, ++secrets_)}});
  const Json config = Json::Object({{"auths", Json::Object({{"registry.example", login}})}});
  world_.api.SetSecret(
      Json::Object({{"data", Json::Object({{".dockerconfigjson", ToBase64(config.Dump())}})}}));
}

void Workload::Diagnose(const Node& node) {
  const auto& edge_nodes = world_.api.EdgeNodes();
  const std::string& name = node.Name();
  if (!edge_nodes.contains(name)) return;
  const std::string asker = fmt::format("asker-{}", world_.dice.Below(1000));
  world_.api.EditEdgeNode(name,
                          api::DiagnosisPatch(Json::Object({{"requests", StringMap{{asker, "Requested"}}}})));
  world_.timeline.After(30s, [this, &edge_nodes, name, asker] {
    if (!edge_nodes.contains(name)) return;
    if (edge_nodes.at(name).json["status"]["diagnosis"]["requests"][asker].String() == "Answered")
      world_.timeline.Tally("diagnosis answered");
    // One that was killed leaves its request to the bridge.
    if (!world_.dice.OneIn(8)) world_.api.EditEdgeNode(name, api::DiagnosisPatch(Json()));
  });
}

// EdgeNodes and the Secret stay as they are. The bridges' terms end, as their Lease has gone back too.
void Workload::RestoreEtcd(Duration delay) {
  world_.timeline.After(delay, [this, manifests = jobs_, backup = world_.api.BackUp(),
                                known = world_.checks.TakeSnapshot(), plans = world_.plan_owner.Manifests()] {
    for (Bridge* bridge : world_.LiveBridges()) bridge->Crash();
    jobs_ = manifests;
    world_.api.RestoreEtcd(backup);
    world_.plan_owner.OnEtcdRestored(plans);
    world_.checks.OnEtcdRestored(known);
    if (world_.dice.OneIn(2)) EditImages();
    if (storm_over_) FixMistypedJobs();
  });
  if (world_.dice.OneIn(2)) EditImages();
  world_.plan_owner.Revise();
}

void Workload::EditImages() {
  for (auto& [name, manifest] : jobs_) {
    if (InfoOf(manifest.kind).changes_target) continue;
    ChooseGoal(world_.dice, manifest);
    Apply(name);
  }
}

void Workload::RestoreJob(Duration delay) {
  if (jobs_.empty()) return;
  const std::string name = world_.dice.Among(jobs_).first;
  const JobVersion backup = world_.api.StoredJobs().at(name);
  world_.timeline.After(delay, [this, name, backup, manifest = jobs_.at(name),
                                original = world_.checks.Jobs().at(backup->snapshot.ref.uid)] {
    if (jobs_.contains(name)) world_.api.DeleteJob(name);
    jobs_[name] = manifest;
    const protocol::JobRef job = world_.api.RestoreJob(*backup).snapshot.ref;
    world_.checks.OnApplied(job, manifest);
    world_.checks.OnJobRestored(job, original);
    if (storm_over_) FixMistypedJobs();
    if (!world_.checks.Jobs().at(job.uid).restored_with_retry || world_.dice.OneIn(2)) return;
    // As Velero does it: in a request of its own, which may come after the bridge's first write.
    world_.timeline.After(world_.dice.OneOf<Duration>({0ms, 50ms, 2s}), [this, job, backup] {
      const Checks::Job& restored = world_.checks.Jobs().at(job.uid);
      if (!restored.deleted && restored.manifests.size() == 1) world_.api.RestoreStatus(*backup);
    });
  });
}

void Workload::ReplaceDevice(Node& node) {
  if (node.IsRetired()) return;
  node.Replace();
  Enroll(node);
  if (world_.dice.OneIn(3)) return;
  // So that the new device gets all that the old one had.
  world_.timeline.After(world_.dice.Between(0ms, 10s), [this] {
    for (auto& [name, manifest] : jobs_) {
      ++manifest.retry;
      Apply(name);
    }
  });
}

void Workload::ReplaceDeviceAfterAJob(Node& node) {
  Create("job-before", protocol::Kind::kImagePrePull);
  world_.timeline.After(world_.dice.Between(10s, 30s), [this, &node] { ReplaceDevice(node); });
}

void Workload::SupersedeChange(Duration delay) {
  const auto kind = world_.dice.OneOf({protocol::Kind::kNodeUpgrade, protocol::Kind::kConfigUpdate});
  Create("job-older", kind, [](Manifest& manifest) { manifest.continuous = true; });
  world_.timeline.After(delay, [this, kind] { Create("job-newer", kind); });
}

bool Workload::AwaitsReplacement(const Checks::Job& job) const {
  const Manifest& manifest = job.manifests.back();
  if (!manifest.continuous || manifest.cancelled || job.status.stopped || job.status.restored) return false;
  return std::ranges::any_of(world_.nodes, [&](const Node& node) {
    const std::string site = world_.api.SiteOf(node.Name());
    const bool selected = manifest.node_names.empty()
                              ? site == "north"
                              : std::ranges::count(manifest.node_names, node.Name()) > 0;
    return selected && !site.empty() && !node.IsRetired() &&
           world_.checks.ShowsEarlierDevice(job, node.Name());
  });
}

void Workload::Create(const std::string& name) {
  using enum protocol::Kind;
  Create(name, world_.dice.OneOf({kImagePrePull, kImagePrePull, kNodeUpgrade, kNodeUpgrade, kConfigUpdate}));
}

void Workload::Create(const std::string& name, protocol::Kind kind,
                      const std::function<void(Manifest&)>& adjust) {
  if (jobs_.contains(name)) world_.api.DeleteJob(name);
  Manifest& manifest = jobs_[name] = {.kind = kind};
  manifest.is_wide = kind == protocol::Kind::kImagePrePull && world_.dice.OneIn(12);
  ChooseNodes(manifest);
  ChooseGoal(world_.dice, manifest);
  ChoosePolicy(world_.dice, manifest);
  ChooseStages(world_.dice, manifest);
  if (world_.dice.OneIn(5)) ChooseTransfer(world_.dice, manifest);
  if (adjust) adjust(manifest);
  Apply(name);
}

void Workload::Apply(const std::string& name) {
  const Manifest& manifest = jobs_.at(name);
  const JobObject& job = world_.api.ApplyJob(manifest.kind, name, SpecOf(manifest));
  world_.checks.OnApplied(job.snapshot.ref, manifest);
}

void Workload::ChooseNodes(Manifest& manifest) {
  Dice& dice = world_.dice;
  manifest.node_names.clear();
  if (!dice.OneIn(3)) {
    for (const Node& node : world_.nodes) {
      if (!dice.OneIn(5)) manifest.node_names.push_back(node.Name());
    }
    if (dice.OneIn(8)) manifest.node_names.emplace_back("stranger");
  }
}

void Workload::LookAfterJobs() {
  world_.timeline.After(world_.dice.Between(2s, 20s), [this] { LookAfterJobs(); });
  for (const auto& [uid, job] : world_.checks.Jobs()) {
    if (job.deleted || job.IsOfPlan()) continue;
    if (storm_over_ && WaitsForLostDevice(job.status)) {
      Forget(job.name);
      world_.api.DeleteJob(job.name);
    } else if (DoAsStatusAsks(jobs_.at(job.name), job)) {
      Apply(job.name);
    }
  }
}

bool Workload::DoAsStatusAsks(Manifest& manifest, const Checks::Job& job) {
  const ShownStatus& status = job.status;
  Dice& dice = world_.dice;
  for (Node& node : world_.nodes) {
    const std::string& code = status.Of(node.Name()).code;
    if (code == "WaitingLocalConfirmation") node.Confirm();
    if (code != "WaitingConfirmation" || manifest.Confirms(status.run, node.Name())) continue;
    if (manifest.confirmation.run != status.run) manifest.confirmation = {status.run};
    manifest.confirmation.nodes.push_back(node.Name());
    if (dice.OneIn(2)) manifest.confirmation.nodes.clear();
    return true;
  }
  if (status.paused_at_resume == manifest.resume) {
    ++manifest.resume;
  } else if (manifest.cancelled && status.IsFinished() && !storm_over_ && dice.OneIn(2)) {
    manifest.cancelled = false;
    ++manifest.retry;
  } else if ((status.HasCode("OutsideWindow") || status.HasCode("NoTimeZone")) && manifest.window &&
             dice.OneIn(4)) {
    manifest.window.reset();
  } else if (storm_over_ && manifest.transfer && manifest.transfer->window && dice.OneIn(4)) {
    manifest.transfer->window.reset();
  } else if (status.restored && manifest.retry == status.retry && dice.OneIn(3)) {
    ++manifest.retry;
  } else if (status.phase == "Failure" && manifest.retry == 0 && dice.OneIn(4)) {
    ++manifest.retry;
  } else if (storm_over_ && status.IsFinished() && manifest.continuous && !AwaitsReplacement(job) &&
             dice.OneIn(2)) {
    manifest.continuous = false;
  } else {
    return std::exchange(manifest.paused, false);
  }
  return true;
}

// Such a job would wait for ever, as its owner asked.
bool Workload::WaitsForLostDevice(const ShownStatus& status) const {
  return std::ranges::any_of(world_.nodes, [&](const Node& node) {
    return node.IsRetired() && status.Of(node.Name()).code == "WaitingLocalConfirmation";
  });
}

}  // namespace edgejobs::simulation
