#include "edgecore/host/agent.h"

#include "common/base/clock.h"
#include "common/base/heap.h"
#include "common/base/invariant.h"
#include "common/base/log.h"
#include "common/base/version.h"
#include "common/protocol/codec.h"
#include "common/protocol/diagnosis.h"
#include "edgecore/control/api.h"
#include "edgecore/host/plans_file.h"
#include "edgecore/host/process.h"

namespace edgejobs::edgecore {
namespace {

// After this long without a message or an action's end, free memory goes back to the system.
constexpr Duration kTrimHeapDelay = 1s;

std::optional<std::string> FailureOf(const Result<>& result) {
  return result ? std::nullopt : std::optional(result.error().message);
}

std::vector<std::string> CapabilitiesOf(const pull::TransferSettings& transfer) {
  std::vector<std::string> capabilities = protocol::OwnCapabilities();
  if (transfer.helper.empty()) std::erase(capabilities, protocol::kTransferCapability);
  if (transfer.share.empty()) std::erase(capabilities, protocol::kShareCapability);
  return capabilities;
}

runner::Memory WithTrust(runner::Memory memory, const TrustFile& file) {
  memory.trust = file.State();
  return memory;
}

}  // namespace

Result<std::unique_ptr<Agent>> Agent::Start(EventLoop& loop, JoinFile join, const AgentSettings& settings) {
  auto journal = journal::Journal::Open(settings.state_directory);
  if (!journal) return journal.error().In("state directory (--state-dir)");
  auto memory = journal->Load();
  if (!memory) return memory.error().In("cannot use the journal");
  memory->plans = LoadPlans(settings.state_directory);
  log::Info("edgejobs-edgecore {} ({}) is node {}; its journal in {} has {} open runs", Version(),
            kArchitecture, join.node, settings.state_directory, memory->open.size());

  std::unique_ptr<Agent> agent(
      new Agent(loop, std::move(join), settings, *std::move(journal), *std::move(memory)));
  if (auto connecting = agent->Connect(); !connecting) return Forward(connecting);
  agent->control_ = control::OpenControlApi(loop, settings.state_directory, agent->runner_.Runs(),
                                            agent->doctor_, std::bind_front(&Agent::Handle, agent.get()));
  return agent;
}

Agent::Agent(EventLoop& loop, JoinFile join, const AgentSettings& settings, journal::Journal journal,
             runner::Memory memory)
    : loop_(loop),
      keep_alive_(settings.keep_alive),
      state_directory_(settings.state_directory),
      join_(std::move(join)),
      trust_file_(join_, settings.state_directory),
      journal_(std::move(journal)),
      runner_({.version = std::string(Version()),
               .architecture = std::string(kArchitecture),
               .presence_interval = settings.presence_interval,
               .kinds = settings.kinds,
               .insisting_targets = settings.targets.Insisting(),
               .capabilities = CapabilitiesOf(settings.actions.transfer),
               .broker_address_count = join_.broker.addresses.size(),
               .inventory_interval = settings.inventory_interval,
               .bandwidth_limit = settings.bandwidth_limit},
              WithTrust(std::move(memory), trust_file_), Random::From(RandomSeed)),
      runtime_(loop, settings.runtime_sockets),
      pull_executor_(loop, runtime_, settings.actions, join_.node_key,
                     [this](runner::Event event) { Handle(std::move(event)); }),
      update_executor_(loop,
                       {.state_directory = settings.state_directory,
                        .catalog = settings.targets,
                        .runtime_sockets = settings.runtime_sockets,
                        .architecture = std::string(kArchitecture),
                        .launcher = settings.launcher,
                        .node_key = join_.node_key,
                        .signed_images = settings.actions.signed_images},
                       pull_executor_,
                       {.on_event = [this](runner::Event event) { Handle(std::move(event)); },
                        .send = [this](protocol::Body body) { Perform(runner::Send{std::move(body)}); },
                        .connection_failure = [this] { return client_->Status().failure; },
                        .restart =
                            [this, &loop] {
                              wants_restart_ = true;
                              loop.Stop();
                            }}),
      inventory_taker_(loop, runtime_, settings.targets, settings.state_directory, join_.node_key,
                       [this](runner::InventoryTaken taken) { Handle(std::move(taken)); }),
      doctor_(loop, settings,
              {join_,
               runner_,
               runtime_,
               {[this] { return client_->Status(); },
                [this](mqtt::Publication publication) { client_->Publish(std::move(publication)); }}},
              [this] { Handle(runner::SelfChecked{}); }),
      wake_(loop, [this] { Handle(runner::Tick{}); }),
      trim_heap_(loop, ReleaseFreeMemory) {
  update_executor_.CleanUpWorkspaces(runner_.Runs().OpenResults());
  pull_executor_.SetConnected(false);
  wake_.SetAt(runner_.NextWake());
}

Result<> Agent::Connect() {
  auto client = mqtt::Client::Open(
      loop_,
      {.broker = join_.broker,
       .client_id = protocol::WireName(join_.node),
       .filters = join_.topics.NodeFilters(join_.node),
       .keep_alive = keep_alive_},
      {.make_will = [this] { return ToPublication(runner_.BeginConnection()); },
       .on_up =
           [this] {
             pull_executor_.SetConnected(true);
             Handle(runner::Connected{});
           },
       .on_down =
           [this] {
             pull_executor_.SetConnected(false);
             Handle(runner::Disconnected{});
           },
       .on_message = [this](const mqtt::Publication& publication) { OnMessage(publication); },
       .pick_certificates =
           [this](mqtt::BrokerAccess& broker) { UseCertificate(runner_.Certificate(), broker); }});
  if (!client) return client.error().In("the join file's broker settings");
  client_ = *std::move(client);
  return {};
}

void Agent::OnMessage(const mqtt::Publication& publication) {
  // The bridge clears a retained task with an empty payload.
  if (publication.payload.empty()) return;
  auto message = protocol::Decode(join_.topics, publication.topic, publication.payload, runner_.BridgeKeys());
  // The broker could pass on what the bridge signed for another node, on that node's topic.
  if (message && message->node != join_.node) {
    message =
        tl::unexpected(protocol::Rejection{protocol::RejectReason::kMisaddressed, "it is for another node"});
  }
  if (message) return Handle(runner::Received{std::move(message->body)});
  rejections_.Count(message.error(), publication.topic);
  Handle(runner::Rejected{message.error().reason});
}

mqtt::Publication Agent::ToPublication(protocol::Body body) const {
  const protocol::Message message{join_.node, std::move(body)};
  return {join_.topics.Of(message), protocol::Encode(message, join_.node_key),
          protocol::IsRetained(message.body)};
}

Executor& Agent::ExecutorOf(protocol::Kind kind) {
  if (InfoOf(kind).changes_target) return update_executor_;
  return pull_executor_;
}

void Agent::Handle(runner::Event event) {
  if (!std::holds_alternative<runner::Tick>(event)) trim_heap_.SetAfter(kTrimHeapDelay);
  for (Step(std::move(event)); !effects_.empty(); effects_.pop_front()) {
    std::visit([this](const auto& effect) { this->Perform(effect); }, effects_.front());
  }
  wake_.SetAt(runner_.NextWake());
}

void Agent::Step(runner::Event event) {
  for (runner::Effect& effect : runner_.Step(std::move(event), ReadClocks())) {
    effects_.push_back(std::move(effect));
  }
}

void Agent::Perform(const runner::Save& save) {
  const protocol::TaskResult& result = save.entry.result;
  Step(runner::Saved{runner::KeyOf(result.run), FailureOf(journal_.Save(save.entry, save.bytes_pulled))});
  if (result.IsFinal() && InfoOf(result.run.job.kind).changes_target)
    update_executor_.CleanUpWorkspaces(runner_.Runs().OpenResults());
}

void Agent::Perform(const runner::Archive& archive) {
  if (const auto archived = journal_.Archive(archive.entry); !archived) {
    log::Warning("cannot record that job {} is closed: {}", archive.entry.result.run.job.name,
                 archived.error().message);
  }
}

void Agent::Perform(const runner::Recall& recall) {
  auto result = journal_.Recall(recall.run);
  // Only a repeat or a replay asks for a closed run, so it is counted, and has no line of its own.
  std::string detail = fmt::format("the job with uid {} is closed, and is not run again", recall.run.uid);
  if (!result) detail += "; its result is lost: " + result.error().message;
  rejections_.Count({protocol::RejectReason::kStale, std::move(detail)}, "a task's topic");
  if (result) Step(runner::Recalled{*std::move(result)});
}

void Agent::Perform(const runner::Send& send) {
  mqtt::Publication publication = ToPublication(send.body);
  log::Debug("publishing {} bytes on {}", publication.payload.size(), publication.topic);
  client_->Publish(std::move(publication));
}

void Agent::Perform(const runner::SaveTrust& save) {
  Step(runner::TrustSaved{FailureOf(trust_file_.Save(save.state))});
}

void Agent::Perform(const runner::SavePlans& save) {
  Step(runner::PlansSaved{FailureOf(SavePlans(state_directory_, save.plans))});
}

void Agent::Perform(const runner::RejectRenewal& rejection) {
  rejections_.Count({protocol::RejectReason::kStale, rejection.reason},
                    join_.topics.Of({join_.node, protocol::RenewCertificate{}}));
}

void Agent::Perform(runner::Reconnect) {
  client_.reset();
  Step(runner::Disconnected{});
  Invariant(Connect().has_value(), "settings that opened a client open another");
}

void Agent::Perform(const runner::DeliverEcho& delivery) {
  update_executor_.OnEcho(delivery.echo);
  doctor_.OnEcho(delivery.echo);
}

void Agent::Perform(const runner::SendDiagnosis& send) {
  const protocol::Diagnose& request = send.request;
  protocol::Diagnosis diagnosis = doctor_.LatestDiagnosis(request.nonce);
  if (request.logs) return update_executor_.SendLogs(request, std::move(diagnosis.log));
  client_->Publish(ToPublication(request.seal_for ? Seal(diagnosis, *request.seal_for) : diagnosis));
}

}  // namespace edgejobs::edgecore
