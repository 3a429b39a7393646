#include "edgecore/host/agent.h"

#include "common/base/clock.h"
#include "common/base/invariant.h"
#include "common/base/log.h"
#include "common/base/version.h"
#include "common/crypto/pem.h"
#include "common/protocol/codec.h"
#include "edgecore/control/api.h"
#include "edgecore/host/architecture.h"
#include "edgecore/host/footprint.h"

namespace edgejobs::edgecore {
namespace {

// After this long without a message or an action's end, free memory goes back to the system.
constexpr Duration kTidyDelay = 1s;
// How often a bad signature may make the node repeat its presence.
constexpr Duration kAnnounceGapMin = 5s;

}  // namespace

Result<std::unique_ptr<Agent>> Agent::Start(EventLoop& loop, JoinFile join, const AgentSettings& settings) {
  auto journal = journal::Journal::Open(settings.state_folder);
  if (!journal) return journal.error().In("state folder (--state-dir)");
  auto memory = journal->Load();
  if (!memory) return memory.error().In("cannot use the journal");
  log::Info("edgejobs-edgecore {} ({}) is node {}; its journal in {} has {} open runs", Version(),
            kArchitecture, join.node, settings.state_folder, memory->open.size());

  std::unique_ptr<Agent> agent(
      new Agent(loop, std::move(join), settings, *std::move(journal), *std::move(memory)));
  if (auto connecting = agent->Connect(); !connecting) return Forward(connecting);
  agent->local_ = control::OpenControlApi(loop, settings.state_folder, agent->runner_, agent->doctor_,
                                          std::bind_front(&Agent::Handle, agent.get()));
  return agent;
}

Agent::Agent(EventLoop& loop, JoinFile join, const AgentSettings& settings, journal::Journal journal,
             runner::Memory memory)
    : loop_(loop),
      keep_alive_(settings.keep_alive),
      join_(std::move(join)),
      trust_(join_, settings.state_folder),
      journal_(std::move(journal)),
      runner_({.version = std::string(Version()),
               .architecture = std::string(kArchitecture),
               .presence_interval = settings.presence_interval,
               .kinds = settings.kinds,
               .insisting_targets = settings.targets.Insisting()},
              std::move(memory), Random::From(RandomSeed)),
      runtime_(loop, settings.runtime_sockets),
      pull_executor_(loop, runtime_, settings.actions, join_.node_key,
                     [this](runner::Event event) { update_executor_.OnPerformerEvent(std::move(event)); }),
      update_executor_(loop,
                       {settings.state_folder, settings.targets, settings.runtime_sockets,
                        std::string(kArchitecture), settings.slots},
                       pull_executor_,
                       {.on_event = [this](runner::Event event) { Handle(std::move(event)); },
                        .send = [this](protocol::Body body) { Perform(runner::Send{std::move(body)}); },
                        .link_trouble = [this] { return link_->Condition().trouble; },
                        .restart =
                            [this, &loop] {
                              wants_restart_ = true;
                              loop.Stop();
                            }}),
      doctor_(loop, settings,
              {join_,
               trust_,
               runner_,
               runtime_,
               {[this] { return link_->Condition(); },
                [this](mqtt::Publication publication) { link_->Publish(std::move(publication), ""); }}}),
      wake_(loop, [this] { Handle(runner::Tick{}); }),
      tidy_(loop, ReleaseFreeMemory) {
  update_executor_.TidyUp(runner_.OpenResults());
  pull_executor_.SetLink(false);
  wake_.SetAt(runner_.NextWake());
}

Result<> Agent::Connect() {
  auto link = mqtt::Link::Open(
      loop_,
      {.broker = join_.broker,
       .client_id = protocol::WireName(join_.node),
       .filters = join_.topics.NodeFilters(join_.node),
       .keep_alive = keep_alive_},
      {.make_will = [this] { return ToPublication(runner_.BeginConnection()); },
       .on_up = [this] { OnLinkUp(); },
       .on_down =
           [this] {
             pull_executor_.SetLink(false);
             Handle(runner::Disconnected{});
           },
       .on_message = [this](const mqtt::Publication& publication) { OnMessage(publication); },
       .pick_certificate = [this] { return trust_.BeginAttempt(); }});
  if (!link) return link.error().In("the join file's broker settings");
  link_ = *std::move(link);
  return {};
}

void Agent::Reconnect() {
  link_.reset();
  Handle(runner::Disconnected{});
  Invariant(Connect().has_value(), "settings that opened a link open another");
}

void Agent::OnLinkUp() {
  pull_executor_.SetLink(true);
  trust_.OnConnected();
  AnnounceCredentials();
  Handle(runner::Connected{});
}

void Agent::OnMessage(const mqtt::Publication& publication) {
  // The bridge clears a retained task with an empty payload.
  if (publication.payload.empty()) return;
  auto message = protocol::Decode(join_.topics, publication.topic, publication.payload, trust_.BridgeKeys());
  // The broker could pass on what the bridge signed for another node, on that node's topic.
  if (message && message->node != join_.node) {
    message =
        tl::unexpected(protocol::Rejection{protocol::RejectReason::kMisaddressed, "it is for another node"});
  }
  if (!message) return Reject(message.error(), publication.topic);
  if (!TakeControl(message->body, publication.topic)) Handle(runner::Received{std::move(message->body)});
}

void Agent::Reject(const protocol::Rejection& rejection, std::string_view topic) {
  rejections_.Count(rejection, topic);
  // The bridge may have a newer key, and sends the way to it once it knows ours.
  const Instant now = ReadClocks().instant;
  if (rejection.reason != protocol::RejectReason::kBadSignature || now < announce_again_at_) return;
  announce_again_at_ = now + kAnnounceGapMin;
  AnnounceCredentials();
}

bool Agent::TakeControl(const protocol::Body& body, std::string_view topic) {
  if (const auto* rotation = std::get_if<protocol::RotateKey>(&body)) {
    trust_.Rotate(rotation->key);
    AnnounceCredentials();
  } else if (const auto* request = std::get_if<protocol::ShowCertificate>(&body)) {
    Perform(runner::Send{protocol::Certificate{request->nonce, trust_.Certificate()}});
  } else if (const auto* renewal = std::get_if<protocol::RenewCertificate>(&body)) {
    const auto renewed = trust_.Renew(renewal->pem);
    renewed ? Reconnect() : Reject({protocol::RejectReason::kStale, renewed.error().message}, topic);
  } else if (const auto* echo = std::get_if<protocol::Echo>(&body)) {
    update_executor_.OnEcho(*echo);
    doctor_.OnEcho(*echo);
  } else if (const auto* diagnose = std::get_if<protocol::Diagnose>(&body)) {
    doctor_.OnDiagnose(*diagnose);
  } else {
    return false;
  }
  return true;
}

void Agent::AnnounceCredentials() {
  Handle(
      runner::CredentialsKnown{{trust_.BridgeKeys().back().Fingerprint(), ExpiryOf(trust_.Certificate())}});
}

mqtt::Publication Agent::ToPublication(protocol::Body body) const {
  const protocol::Message message{join_.node, std::move(body)};
  return {join_.topics.Of(message), protocol::Encode(message, join_.node_key),
          protocol::IsRetained(message.body)};
}

void Agent::Handle(runner::Event event) {
  if (!std::holds_alternative<runner::Tick>(event)) tidy_.SetAfter(kTidyDelay);
  for (Step(std::move(event)); !effects_.empty(); effects_.pop_front()) {
    std::visit([this](const auto& effect) { Perform(effect); }, effects_.front());
  }
  wake_.SetAt(runner_.NextWake());
}

void Agent::Step(runner::Event event) {
  for (runner::Effect& effect : runner_.Step(std::move(event), ReadClocks())) {
    effects_.push_back(std::move(effect));
  }
}

void Agent::Perform(const runner::Save& save) {
  runner::Saved answer{.run = runner::KeyOf(save.entry.result.run)};
  if (const auto saved = journal_.Save(save.entry, save.bytes_pulled); !saved) {
    answer.failure = saved.error().message;
  }
  Step(std::move(answer));
  const protocol::TaskResult& result = save.entry.result;
  if (result.IsFinal() && InfoOf(result.run.job.kind).changes_target)
    update_executor_.TidyUp(runner_.OpenResults());
}

void Agent::Perform(const runner::Start& start) {
  InfoOf(start.run.job.kind).changes_target ? update_executor_.Start(start) : pull_executor_.Start(start);
}

void Agent::Perform(const runner::RenewLogins& renewal) {
  pull_executor_.RenewLogins(renewal);
  update_executor_.RenewLogins(renewal);
}

void Agent::Perform(const runner::Stop& stop) {
  pull_executor_.Stop(stop);
  update_executor_.Stop(stop);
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
  // One lane for all, so that the bridge learns of a new connection before it gets its results.
  link_->Publish(std::move(publication), "");
}

}  // namespace edgejobs::edgecore
