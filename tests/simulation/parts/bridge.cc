#include "tests/simulation/parts/bridge.h"

#include "broker-bridge/api/edge_node.h"
#include "tests/simulation/world/world.h"

namespace edgejobs::simulation {
namespace {

constexpr const char* kSecretName = "default/pull";

constexpr size_t kWaitingBytesMax = 10'000;

bool IsPublication(const core::Effect& effect) {
  return std::holds_alternative<core::Send>(effect) || std::holds_alternative<core::ClearTask>(effect);
}

std::string_view Outcome(const Result<JobVersion>& reply) {
  return reply ? std::string_view("done") : reply.error().message;
}

}  // namespace

template <std::derived_from<core::PlanRequest> Request>
void Bridge::Perform(const Request& request) {
  world_.api.Serve(process_, request, [this, plan = request.plan](const Result<JobVersion>& reply) {
    world_.timeline.Note(process_.Name(), "request for the plan {}: {}", plan, Outcome(reply));
    Tell().OnPlanWritten(process_.Clocks(), {plan}, WithoutValue(reply));
  });
}

Bridge::Bridge(World& world, size_t number)
    : world_(world),
      process_(world.timeline, world.dice, fmt::format("bridge-{}", number),
               world.sabotage == Sabotage::kHastyTimers ? 2 : 1),
      engine_({.topics = FleetTopics(),
               .retain = world.setup.retain,
               .write_budget = world.setup.write_budget,
               .statuses = world.setup.statuses,
               .v1alpha1 = world.setup.lockstep,
               .job_selector = world.setup.job_selector,
               .secret_namespaces = {"default"},
               .decode = [this](const protocol::Topics&, auto... arguments) { return Decode(arguments...); }},
              Random(number)),
      link_(world, {process_, FleetTopics().BridgeFilters(), [] { return std::nullopt; },
                    [this](bool up) { OnBroker(up); }, [this](const Packet& packet) { OnPacket(packet); },
                    world.setup.bridge_bytes_per_second}),
      watches_(
          world, process_,
          [this](const Change& change) {
            std::visit([this](const auto& typed) { this->On(typed); }, change);
          },
          [this](bool up) { OnApiServer(up); }) {
  ReadKeys();
}

void Bridge::ReloadKeys() {
  process_.After(world_.dice.Between(0ms, 2s), [this] { ReadKeys(); });
}

void Bridge::ReadKeys() {
  core::FleetKeys keys;
  for (size_t rotations = 0; rotations <= world_.key_rotations; ++rotations)
    keys.signing_keys.push_back(BridgeKey(rotations));
  Tell().OnKeys(process_.Clocks(), keys);
}

void Bridge::Crash() {
  process_.Kill();
  link_.Cut(0ms);
  world_.timeline.After(world_.dice.Between(10ms, world_.dice.OneOf<Duration>({1s, 20s})), [&world = world_] {
    if (world.LiveBridges().empty()) world.StartBridge();
  });
}

core::Engine& Bridge::Tell() {
  if (!std::exchange(advance_due_, true)) {
    process_.After(world_.dice.OneOf<Duration>({0ms, 0ms, 20ms}), [this] { Advance(); });
  }
  return engine_;
}

void Bridge::Advance() {
  advance_due_ = false;
  world_.checks.OnClockRead(process_.Name(), process_.Clocks().wall);
  core::Credit credit = Credit();
  const size_t room = credit.messages;
  if (world_.sabotage == Sabotage::kIgnoreWindow) credit.messages = SIZE_MAX;
  if (world_.sabotage == Sabotage::kAssumeDelivery) credit.unacknowledged = 0;
  if (world_.sabotage == Sabotage::kHideBacklog) credit.has_backlog = false;
  core::Effects effects = engine_.Advance(process_.Clocks(), credit);
  world_.checks.OnTurn(process_.Name(), room, std::ranges::count_if(effects, IsPublication));
  process_.WakeAt(engine_.NextWake(), [this] { Advance(); });
  for (core::Effect& effect : effects) {
    if (world_.faults.Strikes(Hazard::kBridgeCrash, process_.Name())) return Crash();
    std::visit([this](auto& typed) { this->Perform(std::move(typed)); }, effect);
  }
}

core::Credit Bridge::Credit() const {
  const size_t waiting = link_.Unacknowledged();
  return {.messages = world_.setup.window - std::min(world_.setup.window, waiting),
          .bytes = kWaitingBytesMax,
          .unacknowledged = waiting,
          .has_backlog = !unread_.empty()};
}

void Bridge::OnApiServer(bool up) {
  world_.timeline.Note(process_.Name(), "{}", up ? "has listed all objects" : "loses the API server");
  api_server_up_ = up;
  world_.checks.OnReach(process_.Name(), api_server_up_ && broker_up_);
  Tell().OnApiServer(process_.Clocks(), up);
  if (up) link_.Open();
}

void Bridge::OnBroker(bool up) {
  // A client hands over all that it has before it says that it is down.
  behind_until_ = {};
  CatchUp();
  broker_up_ = up;
  world_.checks.OnReach(process_.Name(), api_server_up_ && broker_up_);
  Tell().OnBroker(process_.Clocks(), up);
}

void Bridge::FallBehind(Duration duration) {
  behind_until_ = std::max(behind_until_, world_.timeline.Time() + duration);
  process_.At(behind_until_, [this] { CatchUp(); });
}

void Bridge::OnPacket(const Packet& packet) {
  unread_.push_back(packet);
  world_.checks.OnBacklog(process_.Name(), true);
  CatchUp();
}

void Bridge::CatchUp() {
  if (world_.timeline.Time() < behind_until_) return;
  for (; !unread_.empty(); unread_.pop_front()) Take(unread_.front());
  world_.checks.OnBacklog(process_.Name(), false);
}

void Bridge::Take(const Packet& packet) {
  if (world_.sabotage == Sabotage::kParseFirst)
    world_.checks.OnParsed(process_.Name(), FleetTopics().NodeOf(packet.topic), packet.payload->bytes.size());
  const auto [from_node, rejection] =
      Tell().OnPublication(process_.Clocks(), packet.topic, packet.payload->bytes, packet.retained);
  if (!from_node) return;
  const bool rejected = rejection && rejection->reason != protocol::RejectReason::kStale;
  world_.timeline.Note(process_.Name(), "{} {}", rejected ? "rejects" : "gets", packet.payload->summary);
  if (rejected) world_.timeline.Tally("bridge rejects a message");
}

tl::expected<protocol::Message, protocol::Rejection> Bridge::Decode(std::string_view topic,
                                                                    std::string_view payload,
                                                                    std::span<const PublicKey> senders) {
  world_.checks.OnParsed(process_.Name(), FleetTopics().NodeOf(topic), payload.size());
  auto message = Unpack(topic, payload, senders);
  if (!message && world_.sabotage == Sabotage::kSkipSignatures) {
    if (auto unverified = UnpackUnverified(payload);
        unverified && unverified->node == FleetTopics().NodeOf(topic))
      message = *std::move(unverified);
  }
  if (!message) return message;
  world_.checks.OnAccepted(process_.Name(), message->node, senders.front());
  if (auto* result = std::get_if<protocol::TaskResult>(&message->body)) {
    protocol::JobRef& job = result->run.job;
    if (world_.sabotage == Sabotage::kIdentifyByName && uids_by_name_.contains(job.name)) {
      job.uid = uids_by_name_[job.name];
    }
    if (const auto run = runs_.find(JobOfRun(result->run));
        run != runs_.end() && run->second.number == result->run.number)
      result->run = run->second;
    if (result->hold) latest_nonces_[{result->run, message->node}] = result->hold->nonce;
    world_.checks.OnResultHeard(process_.Name(), message->node, *result);
  }
  return message;
}

api::JobSnapshot Bridge::Read(const JobVersion& job) {
  api::JobSnapshot snapshot = job->snapshot;
  if (world_.sabotage == Sabotage::kIgnoreNewerJobs && snapshot.spec.run_spec)
    snapshot.spec.run_spec->work.task.target = snapshot.ref.name;
  if (world_.sabotage == Sabotage::kIgnoreSites) snapshot.spec.policy.transfer.site_label.clear();
  if (!snapshot.status) return snapshot;
  if (world_.sabotage == Sabotage::kIdentifyByNumber)
    runs_[snapshot.ref] = core::RunOf(snapshot.ref, *snapshot.status);
  if (world_.sabotage == Sabotage::kForgetKeys) {
    for (api::NodeStatus& node : snapshot.status->nodes) node.key.clear();
  }
  return snapshot;
}

void Bridge::On(const JobVersion& job) {
  const api::JobSnapshot snapshot = Read(job);
  world_.timeline.Note(process_.Name(), "sees {}/{} at version {}", snapshot.ref.name, snapshot.ref.uid,
                       snapshot.resource_version);
  uids_by_name_[snapshot.ref.name] = snapshot.ref.uid;
  Tell().OnJob(process_.Clocks(), snapshot);
}

void Bridge::On(const PlanVersion& plan) {
  api::PlanSnapshot snapshot = plan->snapshot;
  world_.timeline.Note(process_.Name(), "sees the plan {} at version {}", snapshot.ref.name,
                       snapshot.resource_version);
  world_.plan_checks.OnSeen(process_.Name(), snapshot.ref.name, plan->json);
  if (world_.sabotage == Sabotage::kSkipPlanAnnotation)
    snapshot.annotated_identity = api::IdentityOf(snapshot.ref);
  if (world_.sabotage == Sabotage::kIgnoreOlderPlans && snapshot.spec && snapshot.ref.name != kFirstPlan)
    snapshot.spec->steps.back().work.task.target = "service-of-" + snapshot.ref.name;
  Tell().OnPlan(process_.Clocks(), std::move(snapshot));
}

void Bridge::On(const PlanGone& gone) {
  world_.timeline.Note(process_.Name(), "sees that the plan {} is gone", gone.plan.name);
  world_.plan_checks.OnSeen(process_.Name(), gone.plan.name, {});
  Tell().OnPlanDeleted(process_.Clocks(), gone.plan);
}

void Bridge::On(const JobGone& gone) {
  world_.timeline.Note(process_.Name(), "sees that {}/{} is gone", gone.job.name, gone.job.uid);
  Tell().OnJobDeleted(process_.Clocks(), gone.job);
}

void Bridge::On(const api::EdgeNodeSnapshot& edge_node) {
  world_.checks.OnKeySeen(process_.Name(), edge_node.name, edge_node.node->key);
  Tell().OnEdgeNode(process_.Clocks(), edge_node);
}

void Bridge::On(const EdgeNodeGone& gone) { Tell().OnEdgeNodeDeleted(process_.Clocks(), gone.name); }

void Bridge::On(const api::Revocation& revocation) {
  world_.timeline.Note(process_.Name(), "sees the Revocation {} of {}", revocation.name, revocation.node);
  world_.checks.OnRevocationSeen(process_.Name(), revocation.name, /*exists=*/true);
  if (world_.sabotage != Sabotage::kIgnoreRevocations) Tell().OnRevocation(revocation);
}

void Bridge::On(const RevocationGone& gone) {
  world_.timeline.Note(process_.Name(), "sees that the Revocation {} is gone", gone.name);
  world_.checks.OnRevocationSeen(process_.Name(), gone.name, /*exists=*/false);
  Tell().OnRevocationDeleted(gone.name);
}

void Bridge::On(api::NodeSetInfo node_set) {
  if (world_.sabotage == Sabotage::kCollectNewSets) node_set.follows = "no write";
  Tell().OnNodeSet(process_.Clocks(), std::move(node_set));
}

void Bridge::On(const Secret& secret) {
  secret_ = secret;
  ShowSecret();
}

void Bridge::ShowSecret() {
  using enum core::SecretUpdate::Type;
  if (!watches_secret_) return;
  Tell().OnSecret(kSecretName, secret_.object ? core::SecretUpdate{kChanged, *secret_.object}
                                              : core::SecretUpdate{kDeleted});
}

void Bridge::Perform(core::Send send) {
  protocol::Message& message = send.message;
  if (const auto& sealing = send.sealing) {
    SealedPartOf(message.body) = SealFor(sealing->recipient, *sealing->text, world_.dice.Below(2));
  }
  if (world_.sabotage == Sabotage::kSkipKeyChain && std::holds_alternative<protocol::RotateKey>(message.body))
    return;
  link_.Publish(Pack(message, *send.signer), [this, message] {
    world_.checks.OnAcknowledged(process_.Name(), message);
    Tell();
  });
  world_.checks.OnOrder(process_.Name(), message);
}

void Bridge::Perform(const core::ClearTask& clear) {
  link_.Publish(
      {clear.topic, std::make_shared<Payload>(Payload{"", "nothing, to clear " + clear.topic}), true},
      [this] { Tell(); });
}

void Bridge::Perform(core::SweepTasks) { link_.FetchRetained(FleetTopics().TasksFilter()); }

void Bridge::SendTooEarly(const core::WriteStatus& write) {
  if (world_.sabotage != Sabotage::kPublishBeforeWrite && world_.sabotage != Sabotage::kGoAheadBeforeWrite)
    return;
  const api::JobStatus status = api::ReadStatus(Json::Parse(write.body).value()["status"]).value();
  const protocol::RunRef run = core::RunOf(write.job, status);
  const auto signer = std::make_shared<const PrivateKey>(BridgeKey(world_.key_rotations));
  for (const api::NodeStatus& node : status.nodes) {
    if (node.phase != api::NodePhase::kInProgress) continue;
    if (world_.sabotage == Sabotage::kPublishBeforeWrite)
      Perform(core::Send{{node.name, protocol::Task{run, status.work.task}}, signer});
    const auto nonce = latest_nonces_.find({run, node.name});
    if (world_.sabotage == Sabotage::kGoAheadBeforeWrite && nonce != latest_nonces_.end())
      Perform(core::Send{{node.name, protocol::GoAhead{run, nonce->second}}, signer});
  }
}

void Bridge::Perform(core::WriteStatus write) {
  SendTooEarly(write);
  world_.timeline.Note(process_.Name(), "writes {}", write.job.name);
  world_.api.PutStatus(process_, std::move(write.body),
                       [this, request = core::JobRequest{write.job, write.epoch}](
                           const Result<JobVersion>& reply) { OnWritten(request, reply); });
}

void Bridge::Perform(const core::CreateNodeSet& create) {
  const core::JobRequest request{create.job, create.epoch};
  const bool waits = world_.sabotage != Sabotage::kStatusBeforeSets;
  if (!waits) OnWritten(request, JobVersion());
  world_.api.CreateNodeSet(process_, create.node_set,
                           [this, request, waits](const Result<JobVersion>& reply) {
                             if (waits) OnWritten(request, reply);
                           });
}

void Bridge::Perform(const core::ReadNodeSets& read) {
  world_.timeline.Tally("NodeSets read");
  world_.api.GetNodeSets(process_, read.names, [this, read](Result<api::NodeSetContents> sets) {
    world_.timeline.Note(process_.Name(), "read of NodeSets: {}",
                         sets ? std::to_string(sets->size()) : "failed");
    Tell().OnNodeSetsRead(process_.Clocks(), read, std::move(sets));
  });
}

void Bridge::Perform(const core::DeleteNodeSet& deletion) {
  world_.api.DeleteNodeSet(process_, deletion.name, deletion.uid);
}

void Bridge::Perform(const core::AnnotateJob& annotate) {
  world_.timeline.Note(process_.Name(), "annotates {} over version {}", annotate.job.name,
                       annotate.resource_version);
  world_.api.PatchJob(process_, annotate.job.name,
                      api::AnnotationPatch(api::IdentityOf(annotate.job), annotate.resource_version),
                      [this, annotate](const Result<JobVersion>& reply) { OnWritten(annotate, reply); });
}

void Bridge::OnWritten(const core::JobRequest& request, const Result<JobVersion>& reply) {
  world_.timeline.Note(process_.Name(), "write of {}: {}", request.job.name, Outcome(reply));
  if (!reply) return Tell().OnStatusWritten(process_.Clocks(), request, Forward(reply));
  Tell().OnStatusWritten(process_.Clocks(), request,
                         api::Written{*reply ? (*reply)->snapshot.resource_version : ""});
}

void Bridge::Perform(const core::ReadJob& read) {
  world_.timeline.Note(process_.Name(), "reads {}", read.job.name);
  world_.api.GetJob(process_, read.job.name, [this, read](const Result<JobVersion>& reply) {
    world_.timeline.Note(process_.Name(), "read of {}: {} {}", read.job.name, reply ? "version" : "failed,",
                         reply ? (*reply)->snapshot.resource_version : reply.error().message);
    if (!reply) return Tell().OnJobRead(process_.Clocks(), read, Forward(reply));
    Tell().OnJobRead(process_.Clocks(), read, Read(*reply));
  });
}

void Bridge::Perform(const core::PatchEdgeNode& patch) {
  if (world_.timeline.IsTracing())
    world_.timeline.Note(process_.Name(), "patches {}: {}", patch.node, patch.patch.Dump());
  if (patch.patch["status"]["droppedMessages"].Exists()) world_.timeline.Tally("flood shown");
  world_.api.PatchEdgeNode(process_, patch.node, patch.patch,
                           [this, node = patch.node](const Result<JobVersion>& reply) {
                             Tell().OnEdgeNodePatched(process_.Clocks(), node, WithoutValue(reply));
                           });
}

void Bridge::Perform(const core::WatchSecret& /*watch*/) {
  watches_secret_ = true;
  process_.After(world_.dice.OneOf<Duration>({0ms, 30ms, 2s}), [this] { ShowSecret(); });
}

void Bridge::ShowDeliverable() {
  process_.After(world_.dice.OneOf<Duration>({0ms, 30ms, 2s}), [this] {
    if (!deliverables_) return;
    Json data = Json::Object({{"newcomer", ToBase64(std::to_string(world_.deliverable_changes))}});
    for (const Node& node : world_.nodes) data.Set(node.Name(), ToBase64(SecretOf(node.Name())));
    Tell().OnDeliverable(*deliverables_, "words",
                         {core::SecretUpdate::Type::kChanged, Json::Object({{"data", data}})});
    Tell().OnDeliverable(*deliverables_, "", {core::SecretUpdate::Type::kListed});
  });
}

void Bridge::Perform(const core::ResolveDigests& resolve) {
  process_.After(world_.dice.Between(1ms, 3s), [this, run = resolve.run] {
    Result<std::vector<std::string>> digests = std::vector{fmt::format("sha256:{:064}", world_.tag_moves)};
    if (world_.faults.Strikes(Hazard::kRegistryFails, process_.Name())) {
      digests =
          Fail(world_.dice.OneIn(5) ? ErrorKind::kNotFound : ErrorKind::kUnavailable, "the registry failed");
    }
    Tell().OnDigests(process_.Clocks(), run, digests);
  });
}

void Bridge::Perform(const core::DeleteJob& deletion) {
  world_.api.DeleteJobAt(process_, deletion.job, deletion.resource_version);
}

void Bridge::Perform(const core::CreateEvent& create) {
  world_.checks.OnPublic(create.event.text);
  world_.api.CreateEvent(process_, [this](const Result<JobVersion>& reply) {
    Tell().OnEventCreated(process_.Clocks(), WithoutValue(reply));
  });
}

void Bridge::Perform(const log::Line& line) {
  world_.checks.OnPublic(line.text);
  world_.timeline.Note(process_.Name(), "logs: {}", line.text);
}

}  // namespace edgejobs::simulation
