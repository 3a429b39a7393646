#include "edgecore/runner/runner.h"

#include <algorithm>
#include <utility>

#include "common/base/overloaded.h"

namespace edgejobs::runner {
namespace {

// How often a bad signature may make the node repeat its presence.
constexpr Duration kAnnounceGapMin = 5s;

}  // namespace

Runner::Runner(Settings settings, Memory memory, Random random)
    : settings_(std::move(settings)),
      context_{.random = random},
      presence_{.connection = context_.random.Id(),
                .version = settings_.version,
                .architecture = settings_.architecture,
                .interval = settings_.presence_interval,
                .instance = context_.random.Id(),
                .capabilities = settings_.capabilities},
      plans_(context_, std::move(memory.plans)),
      runs_(context_, settings_, memory, plans_, inventory_),
      trust_(context_, std::move(memory.trust), settings_.broker_address_count) {}

Effects Runner::Step(Event event, Now now) {
  context_.now = now;
  // Before any event, so that none finds a run that is neither acting nor being saved.
  runs_.Resume();
  std::visit([this](auto& happened) { this->On(std::move(happened)); }, event);
  inventory_.Advance(runs_.IsChanging());
  grants_.Advance();
  return std::exchange(context_.effects, {});
}

Instant Runner::NextWake() const {
  return std::min(
      {presence_due_, runs_.NextWake(), diagnoses_.NextWake(), inventory_.NextWake(), grants_.NextWake()});
}

protocol::Presence Runner::BeginConnection() {
  trust_.BeginAttempt();
  presence_.connection = context_.random.Id();
  ++presence_.sequence;
  protocol::Presence will = presence_;
  will.online = false;
  // They may have changed by the time that the broker sends it.
  will.credentials = {};
  will.inventory_hash.clear();
  return will;
}

void Runner::On(Tick tick) {
  if (presence_due_ <= context_.now.instant) SendPresence();
  runs_.On(tick);
  diagnoses_.On(tick);
}

void Runner::On(Connected connected) {
  context_.connected = true;
  trust_.On(connected);
  SendPresence();
  runs_.On(connected);
  grants_.OnBridgeHeard();
}

void Runner::On(Disconnected disconnected) {
  context_.connected = false;
  presence_due_ = kNever;
  runs_.On(disconnected);
}

void Runner::On(const Received& received) {
  const Overloaded route{[this](const protocol::Task& task) {
                           runs_.On(task);
                           grants_.OnBridgeHeard();
                         },
                         [this](const protocol::TransferGrant& grant) { grants_.On(grant); },
                         [this](const protocol::GoAhead& go_ahead) { runs_.On(go_ahead); },
                         [this](const protocol::Cancel& cancel) { runs_.On(cancel); },
                         [this](const protocol::Close& close) { runs_.On(close); },
                         [this](const protocol::HealthCheck& check) { health_.On(check); },
                         [this](const protocol::Diagnose& request) { diagnoses_.On(request); },
                         [this](const protocol::ShowInventory& request) { inventory_.On(request); },
                         [this](const protocol::Ping& ping) {
                           presence_.inventory_hash = inventory_.Hash();
                           context_.Emit(Send{protocol::Pong{ping.nonce, presence_}});
                         },
                         [this](const protocol::Echo& echo) { context_.Emit(DeliverEcho{echo}); },
                         [this](const protocol::ShowCertificate& request) { trust_.On(request); },
                         [this](const protocol::RenewCertificate& renewal) {
                           context_.Emit(InspectCertificate{renewal.pem, renewal.authority});
                         },
                         [this](const protocol::RotateKey& rotation) {
                           trust_.On(rotation);
                           SendPresence();
                         },
                         [](const auto& /*what only nodes send*/) {}};
  std::visit(route, received.body);
}

// The bridge may have a newer key. It sends the way to that key once it knows which one the node has.
void Runner::On(Rejected rejected) {
  if (rejected.reason != protocol::RejectReason::kBadSignature || context_.now.instant < announce_again_at_)
    return;
  announce_again_at_ = context_.now.instant + kAnnounceGapMin;
  SendPresence();
}

void Runner::On(InventoryTaken taken) {
  const bool has_changed = inventory_.On(std::move(taken));
  runs_.OnInventoryTaken();
  if (has_changed && !inventory_.IsTold()) SendPresence();
}

void Runner::SendPresence() {
  if (!context_.connected) return;
  protocol::Credentials credentials = trust_.Summary();
  if (credentials != presence_.credentials) ++presence_.sequence;
  presence_.credentials = std::move(credentials);
  presence_.inventory_hash = inventory_.Hash();
  context_.Emit(Send{presence_});
  presence_due_ = context_.now.instant + presence_.interval;
}

}  // namespace edgejobs::runner
