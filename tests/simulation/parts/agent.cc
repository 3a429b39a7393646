#include "tests/simulation/parts/agent.h"

#include "tests/simulation/world/world.h"

namespace edgejobs::simulation {
namespace {

constexpr Duration kDownloadStep = 8s;
constexpr int64_t kBytesPerStep = 1000;

runner::Settings SettingsOf(const World& world, const Node& node) {
  runner::Settings settings{.version = "v1.0.0", .architecture = "arm64", .kinds = {}};
  for (const protocol::KindInfo& info : protocol::AllKinds()) settings.kinds.push_back(info.kind);
  if (node.InsistsOnConfirmation()) settings.insisting_targets = {""};
  if (!node.HasOldAgent())
    settings.inventory_interval = world.sabotage == Sabotage::kLookOnlyAfterJobs ? kYear : 2min;
  return settings;
}

runner::Memory MemoryOf(const Node& node, const Disk& disk) {
  runner::Memory memory = disk.Load();
  const runner::TrustState of_join_file{.bridge_keys = {node.JoinKey()}};
  memory.trust = disk.Read().trust.value_or(of_join_file);
  return memory;
}

}  // namespace

Agent::Agent(World& world, Node& node, Disk& disk, uint64_t seed)
    : world_(world),
      node_(node),
      disk_(disk),
      process_(world.timeline, world.dice, node.Name()),
      runner_(SettingsOf(world, node), MemoryOf(node, disk), Random(seed)),
      link_(world, {process_, FleetTopics().NodeFilters(node.Name()),
                    [this] {
                      return Pack({Name(), runner_.BeginConnection()}, KeyOf(node_.Signer()));
                    },
                    [this](bool up) { up ? Handle(runner::Connected{}) : Handle(runner::Disconnected{}); },
                    [this](const Packet& packet) { OnPacket(packet); }, world.setup.node_bytes_per_second,
                    world.setup.node_bytes_per_second}) {
  process_.WakeAt(runner_.NextWake(), [this] { Handle(runner::Tick{}); });
  link_.Open();
}

void Agent::Kill() {
  process_.Kill();
  downloader_.StopAll();
  link_.Cut(0ms);
}

void Agent::Confirm() {
  for (const protocol::RunRef& run : runner_.Runs().Confirmable()) {
    if (!IsAlive()) return;
    world_.checks.OnConfirmedOnDevice(Name(), run);
    Handle(runner::Confirmed{runner::KeyOf(run)});
  }
}

void Agent::OnPacket(const Packet& packet) {
  if (packet.payload->bytes.empty()) return;
  std::vector<PublicKey> trusted = TrustedKeys();
  if (world_.sabotage == Sabotage::kKeepOldKey) trusted.push_back(node_.JoinKey());
  auto message = Unpack(packet.topic, packet.payload->bytes, trusted);
  if (world_.sabotage == Sabotage::kSkipSignatures) {
    if (auto unverified = UnpackUnverified(packet.payload->bytes)) message = *std::move(unverified);
  }
  const bool accepted = message && message->node == Name();
  world_.timeline.Note(Name(), "{} {}", accepted ? "gets" : "rejects", packet.payload->summary);
  if (!accepted) {
    world_.timeline.Tally("node rejects a message");
    return Handle(runner::Rejected{message ? protocol::RejectReason::kMisaddressed : message.error().reason});
  }
  if (auto* go_ahead = std::get_if<protocol::GoAhead>(&message->body)) {
    world_.checks.OnGoAheadHeard(Name(), *go_ahead);
    if (world_.sabotage == Sabotage::kTakeAnyNonce) go_ahead->nonce = latest_nonces_[go_ahead->run];
  }
  const bool ignores_revisions = node_.HasOldAgent() || world_.sabotage == Sabotage::kIgnoreRevisions;
  if (auto* task = std::get_if<protocol::Task>(&message->body); task != nullptr && ignores_revisions)
    task->spec.plan.reset();
  if (auto* request = std::get_if<protocol::ShowInventory>(&message->body)) {
    if (node_.HasOldAgent()) return;
    if (ignores_revisions) request->plans.clear();
  }
  const std::vector<PublicKey> before = TrustedKeys();
  Handle(runner::Received{std::move(message->body)});
  if (TrustedKeys() != before)
    world_.checks.OnTrustChanged(Name(), before.back(), TrustedKeys(), world_.key_rotations);
}

void Agent::Handle(runner::Event event) {
  for (Step(std::move(event)); !effects_.empty(); effects_.pop_front()) {
    if (world_.faults.Strikes(Hazard::kNodeCrash, Name())) return node_.Crash(world_.dice.Between(10ms, 5s));
    std::visit([this](const auto& effect) { this->Perform(effect); }, effects_.front());
  }
  process_.WakeAt(runner_.NextWake(), [this] { Handle(runner::Tick{}); });
}

void Agent::Step(runner::Event event) {
  for (runner::Effect& effect : runner_.Step(std::move(event), process_.Clocks())) {
    effects_.push_back(std::move(effect));
  }
}

void Agent::Perform(const runner::Save& save) {
  runner::Saved answer{.run = runner::KeyOf(save.entry.result.run)};
  if (world_.faults.Strikes(Hazard::kSaveFails, Name())) {
    answer.failure = "input/output error";
    // It may have been the sync that failed.
    if (world_.dice.OneIn(2)) disk_.Write(save);
    world_.checks.OnSaveFailed(Name(), save.entry.result.run);
  } else {
    world_.timeline.Note(Name(), "saves {}", save.entry.result.run.job.uid);
    disk_.Write(save);
    if (world_.sabotage != Sabotage::kReportBeforeJournal || save.entry.result.progress.actions.empty()) {
      disk_.Sync();
      world_.checks.OnSaved(Name(), save.entry.result);
    }
  }
  Step(std::move(answer));
}

void Agent::Perform(const runner::Archive& archive) { disk_.Write(archive); }

void Agent::Perform(const runner::Recall& recall) {
  world_.timeline.Tally("closed run recalled");
  Step(runner::Recalled{disk_.Read().closed.at(recall.run)});
}

void Agent::Perform(const runner::Start& start) {
  const runner::RunKey key = runner::KeyOf(start.run);
  world_.checks.OnStart(Name(), start);
  world_.timeline.Require(!acting_.contains(key), Rule::kJournal, "{} runs two actions of {} at once", Name(),
                          key.uid);
  world_.timeline.Require(!look_ || start.action < protocol::Action::kBackUp, Rule::kInventory,
                          "{} begins a change during a look", Name());
  if (IsSwap(start.action) && !node_.HasOldAgent()) world_.plan_checks.OnSwap(Name(), start.run);
  node_.Service().Begin(start);
  const bool stalls = world_.faults.Strikes(Hazard::kActionStalls, Name());
  const Duration usual = start.action == protocol::Action::kCheck ? 300ms : 6s;
  const Duration length =
      world_.dice.Between(1ms, stalls ? world_.dice.OneOf<Duration>({40s, 40s, 400s}) : usual);
  const auto work = [this, start, length, action = acting_[key] = ++actions_] {
    Work(start, action, length);
  };
  const auto download_in =
      InfoOf(start.run.job.kind).lists_images ? protocol::Action::kPull : protocol::Action::kCheck;
  start.spec.needs_grants&& start.action == download_in ? downloader_.Start(start, work) : work();
}

void Agent::Work(const runner::Start& start, int64_t action, Duration left) {
  const Duration step = std::min(left, std::max(kDownloadStep, left / 3));
  process_.After(step, [this, start, action, left = left - step] {
    const runner::RunKey key = runner::KeyOf(start.run);
    const auto current = acting_.find(key);
    if (current == acting_.end() || current->second != action) return;
    if (left > 0ms) {
      Work(start, action, left);
      if (start.action == protocol::Action::kPull) Handle(runner::BytesArrived{kBytesPerStep});
      return;
    }
    acting_.erase(current);
    Handle(runner::ActionEnded{key, start.action, Finish(start)});
  });
}

// They may have been sealed for the device that this one has replaced.
bool Agent::HasItsValues(const runner::Start& start) {
  if (!start.spec.config.HasSources() || start.action != protocol::Action::kCheck) return true;
  const auto delivery = protocol::UnsealJson(start.sealed_credentials, KeyOf(node_.Signer()));
  if (!delivery) return false;
  world_.timeline.Tally("secret delivered");
  world_.timeline.Require(protocol::ReadDelivery(*delivery).fields["greeting"] == SecretOf(Name()),
                          Rule::kTruth, "{} has not been given its own secret for {}", Name(),
                          Label(start.run));
  return true;
}

runner::Verdict Agent::Finish(const runner::Start& start) {
  const bool is_bad = start.action == protocol::Action::kUpgrade && IsBadVersion(start.spec.version);
  const bool succeeded =
      !is_bad && HasItsValues(start) && !world_.faults.Strikes(Hazard::kActionFails, Name());
  runner::Verdict verdict{succeeded, succeeded ? "" : "it broke"};
  if (start.action == protocol::Action::kPull) {
    for (const std::string& image : start.spec.images)
      verdict.images.push_back({image, succeeded, verdict.reason});
  }
  Target& target = node_.Service();
  if (succeeded) target.Succeed(start);
  verdict.ends_flow = succeeded && start.action == protocol::Action::kCheck &&
                      target.Content(start.run.job.kind) == ContentOf(start.spec);
  world_.checks.OnActionEnded(Name(), start, verdict);
  return verdict;
}

void Agent::Perform(const runner::RenewCredentials& /*renewal*/) {
  world_.timeline.Tally("credentials renewed");
}

void Agent::Perform(const runner::Stop& stop) {
  acting_.erase(stop.run);
  downloader_.Stop(stop.run);
}

void Agent::Perform(const runner::CheckHealth& /*check*/) {
  const bool hangs = world_.faults.Strikes(Hazard::kHealthCheckHangs, Name());
  process_.After(world_.dice.Between(1ms, hangs ? 60s : 1s), [this] {
    const bool healthy = !world_.faults.Strikes(Hazard::kUnhealthy, Name());
    world_.checks.OnHealthChecked(Name(), healthy);
    Handle(runner::HealthChecked{healthy, healthy ? "" : "it is sick"});
  });
}

void Agent::Perform(const runner::Send& send) {
  const auto* result = std::get_if<protocol::TaskResult>(&send.body);
  if (result != nullptr && world_.sabotage == Sabotage::kNeverResend) {
    if (std::ranges::count(sent_, *result) > 0) return;
    sent_.push_back(*result);
  }
  if (result != nullptr && result->hold) latest_nonces_[result->run] = result->hold->nonce;
  link_.Publish(Pack({Name(), send.body}, KeyOf(node_.Signer())));
  if (result != nullptr) world_.checks.OnReported(Name(), *result);
}

void Agent::Perform(const runner::SaveTrust& save) {
  if (world_.faults.Strikes(Hazard::kSaveFails, Name()))
    return Step(runner::TrustSaved{"input/output error"});
  disk_.Write(save);
  Step(runner::TrustSaved{});
}

void Agent::Perform(const runner::SavePlans& save) {
  if (world_.faults.Strikes(Hazard::kSaveFails, Name()))
    return Step(runner::PlansSaved{"input/output error"});
  disk_.Write(save);
  Step(runner::PlansSaved{});
}

void Agent::Perform(const runner::TakeInventory& look) {
  world_.timeline.Require(!look_ && !world_.checks.IsChanging(Name()), Rule::kInventory,
                          "{} looks during a change or another look", Name());
  const bool hangs = world_.faults.Strikes(Hazard::kHealthCheckHangs, Name());
  look_ = ++actions_;
  process_.After(world_.dice.Between(1ms, hangs ? 20s : 200ms),
                 [this, serial = look_, seen = node_.Service().Describe(look.probes)] {
                   if (look_ != serial) return;
                   look_.reset();
                   Handle(runner::InventoryTaken{seen});
                 });
}

void Agent::Perform(const runner::CheckSelf& /*check*/) {
  process_.After(world_.dice.Between(1ms, 10s), [this] { Handle(runner::SelfChecked{}); });
}

void Agent::Perform(const log::Line& note) { world_.timeline.Note(Name(), "logs: {}", note.text); }

}  // namespace edgejobs::simulation
