#include "tests/simulation/parts/bridge.h"

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/pull_secret.h"
#include "tests/simulation/world/world.h"

namespace edgejobs::simulation {
namespace {

Result<std::string> LoginsText(const Secret& secret, const api::Work& work) {
  if (!secret.object) return Fail(ErrorKind::kNotFound, "cannot use the Secret: not found");
  const auto logins = api::CredentialsFor(*secret.object, ImagesNamedBy(work.task));
  if (!logins) return Forward(logins);
  return protocol::WriteCredentials(*logins);
}

std::string_view Outcome(const Result<JobVersion>& reply) {
  return reply ? std::string_view("done") : reply.error().message;
}

}  // namespace

Bridge::Bridge(World& world, size_t number)
    : world_(world),
      process_(world.timeline, world.dice, fmt::format("bridge-{}", number),
               world.sabotage == Sabotage::kHastyTimers ? 2 : 1),
      engine_({.topics = FleetTopics(),
               .write_budget = world.setup.write_budget,
               .lockstep = world.setup.lockstep},
              Random(number)),
      link_(world, {process_, FleetTopics().BridgeFilters(), [] { return std::nullopt; },
                    [this](bool up) { OnBroker(up); }, [this](const Packet& packet) { OnPacket(packet); }}),
      watches_(
          world, process_,
          [this](const Change& change) {
            std::visit([this](const auto& typed) { this->On(typed); }, change);
          },
          [this](bool up) { OnApiServer(up); }) {}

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
  core::Effects effects = engine_.Advance(process_.Clocks());
  process_.WakeAt(engine_.NextWake(), [this] { Advance(); });
  for (core::Effect& effect : effects) {
    if (world_.faults.Strikes(Hazard::kBridgeCrash, process_.Name())) return Crash();
    std::visit([this](auto& typed) { this->Perform(std::move(typed)); }, effect);
  }
}

void Bridge::OnApiServer(bool up) {
  world_.timeline.Note(process_.Name(), "{}", up ? "has listed all objects" : "loses the API server");
  api_server_up_ = up;
  world_.checks.OnReach(process_.Name(), api_server_up_ && broker_up_);
  Tell().OnApiServer(process_.Clocks(), up);
  if (up) link_.Open();
}

void Bridge::OnBroker(bool up) {
  broker_up_ = up;
  world_.checks.OnReach(process_.Name(), api_server_up_ && broker_up_);
  Tell().OnBroker(process_.Clocks(), up);
}

void Bridge::OnPacket(const Packet& packet) {
  if (packet.payload->bytes.empty()) return;
  if (FleetTopics().IsTask(packet.topic)) {
    if (packet.retained) Tell().OnRetainedTask(process_.Clocks(), packet.topic);
    return;
  }
  const api::EdgeNode* sender = engine_.Enrolled().FindByWireName(FleetTopics().NodeOf(packet.topic));
  std::optional<protocol::Message> message;
  if (sender != nullptr) {
    message =
        world_.sabotage == Sabotage::kSkipSignatures ? UnpackUnverified(packet) : Unpack(packet, sender->key);
  }
  world_.timeline.Note(process_.Name(), "{} {}", message ? "gets" : "rejects", packet.payload->summary);
  if (!message) return world_.timeline.Tally("bridge rejects a message");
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
  Tell().OnMessage(process_.Clocks(), *message);
}

api::JobSnapshot Bridge::Read(const JobVersion& job) {
  api::JobSnapshot snapshot = job->snapshot;
  if (world_.sabotage == Sabotage::kIgnoreNewerJobs && snapshot.spec.plan)
    snapshot.spec.plan->work.task.target = snapshot.ref.name;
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

void Bridge::On(const JobGone& gone) {
  world_.timeline.Note(process_.Name(), "sees that {}/{} is gone", gone.job.name, gone.job.uid);
  Tell().OnJobDeleted(process_.Clocks(), gone.job);
}

void Bridge::On(const EdgeNode& edge_node) {
  world_.checks.OnKeySeen(process_.Name(), edge_node.device.name, edge_node.device.key);
  Tell().OnDevice(process_.Clocks(), edge_node.device, edge_node.status);
}

void Bridge::On(const EdgeNodeGone& gone) {
  world_.timeline.Note(process_.Name(), "sees that {} is revoked", gone.name);
  Tell().OnDeviceDeleted(process_.Clocks(), gone.name);
}

void Bridge::On(const Secret& secret) {
  secret_ = secret;
  for (const auto& [job, follower] : followers_) RefreshLogins(job);
}

// A job keeps its last credentials when its Secret goes.
void Bridge::RefreshLogins(const protocol::JobRef& job) {
  const auto found = followers_.find(job);
  if (found == followers_.end()) return;
  Follower& follower = found->second;
  const auto logins = LoginsText(secret_, follower.work);
  if (logins && follower.logins != *logins) {
    follower.logins = *logins;
    Tell().OnCredentials(process_.Clocks(), job, {});
  } else if (!logins && !follower.logins) {
    Tell().OnCredentials(process_.Clocks(), job, Forward(logins));
  }
}

void Bridge::Perform(core::Send send) {
  protocol::Message& message = send.message;
  if (auto* task = std::get_if<protocol::Task>(&message.body)) {
    const auto follower = followers_.find(JobOfRun(task->run));
    if (follower != followers_.end() && follower->second.logins) {
      if (engine_.Enrolled().Find(message.node) == nullptr) return;
      task->sealed_credentials = SealFor(message.node, *follower->second.logins, world_.dice.Below(2));
    }
  }
  link_.Publish(Pack(message, kBridgeSigner));
  world_.checks.OnOrder(process_.Name(), message);
}

void Bridge::Perform(const core::ClearTask& clear) {
  if (!world_.setup.retain) return;
  link_.Publish(
      {clear.topic, std::make_shared<Payload>(Payload{"", "nothing, to clear " + clear.topic}), true});
}

void Bridge::Perform(core::SweepTasks) {
  if (world_.setup.retain) link_.FetchRetained(FleetTopics().TasksFilter());
}

void Bridge::SendTooEarly(const core::WriteStatus& write) {
  const protocol::RunRef run = core::RunOf(write.job, write.status);
  for (const api::NodeStatus& node : write.status.nodes) {
    if (node.phase != api::NodePhase::kInProgress) continue;
    if (world_.sabotage == Sabotage::kPublishBeforeWrite)
      Perform(core::Send{{node.name, protocol::Task{run, write.status.work.task}}});
    const auto nonce = latest_nonces_.find({run, node.name});
    if (world_.sabotage == Sabotage::kReleaseBeforeWrite && nonce != latest_nonces_.end())
      Perform(core::Send{{node.name, protocol::GoAhead{run, nonce->second}}});
  }
}

void Bridge::Perform(core::WriteStatus write) {
  SendTooEarly(write);
  world_.timeline.Note(process_.Name(), "writes {} over version {}", write.job.name, write.resource_version);
  write.bytes_max = std::min(write.bytes_max, world_.setup.status_bytes_max);
  std::string body = api::StatusUpdate(write.job, write.resource_version, write.status,
                                       {world_.setup.listed_nodes_max, write.bytes_max, write.job.kind});
  const auto on_reply = [this, job = write.job, bytes = body.size()](const Result<JobVersion>& reply) {
    OnWritten(job, reply, bytes);
  };
  world_.api.PutStatus(process_, std::move(body), on_reply);
}

void Bridge::Perform(const core::AnnotateJob& annotate) {
  world_.timeline.Note(process_.Name(), "annotates {} over version {}", annotate.job.name,
                       annotate.resource_version);
  world_.api.PatchJob(
      process_, annotate.job.name, api::AnnotationPatch(annotate.job, annotate.resource_version),
      [this, job = annotate.job](const Result<JobVersion>& reply) { OnWritten(job, reply, 0); });
}

void Bridge::OnWritten(const protocol::JobRef& job, const Result<JobVersion>& reply, size_t bytes) {
  world_.timeline.Note(process_.Name(), "write of {}: {}", job.name, Outcome(reply));
  if (!reply) return Tell().OnStatusWritten(process_.Clocks(), job, Forward(reply));
  Tell().OnStatusWritten(process_.Clocks(), job, api::Written{(*reply)->snapshot.resource_version, bytes});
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

void Bridge::Perform(const core::WriteDevice& write) {
  world_.timeline.Note(process_.Name(), "marks {} {}", write.node,
                       write.status.online ? "online" : "offline");
  world_.api.PatchEdgeNode(process_, write.node, api::EdgeNodeStatusPatch(write.status),
                           [this, write](const Result<JobVersion>& reply) {
                             Tell().OnDeviceWritten(process_.Clocks(), write, reply.has_value());
                           });
}

void Bridge::Perform(const core::WatchSecret& watch) {
  followers_[watch.job] = {watch.work};
  process_.After(world_.dice.OneOf<Duration>({0ms, 30ms, 2s}),
                 [this, job = watch.job] { RefreshLogins(job); });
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

void Bridge::Perform(const core::RecordEvent& announce) {
  world_.timeline.Note(process_.Name(), "logs: {} {}", announce.job.name, announce.text);
}

}  // namespace edgejobs::simulation
