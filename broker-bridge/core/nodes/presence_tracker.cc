#include "broker-bridge/core/nodes/presence_tracker.h"

namespace edgejobs::core {
namespace {

constexpr Duration kPingGapMin = 1s;
// On top of the missed repeats, so that the last of them is not missed by a hair.
constexpr Duration kPresenceGrace = 1s;

bool IsOlder(const protocol::Presence& presence, const protocol::Presence& than) {
  return presence.instance == than.instance && presence.sequence < than.sequence;
}

void Describe(const protocol::Presence& presence, EdgeNodeStatus& status) {
  status.version = presence.version;
  status.architecture = presence.architecture;
  if (!presence.online) return;
  const auto& [signing_key, expiry] = presence.credentials;
  status.signing_key = signing_key;

  if (std::exchange(status.certificate_expiry, expiry) != expiry) status.authority.clear();
}

}  // namespace

Duration PresenceTracker::State::SilenceMax() const {
  return protocol::kPresenceMissesMax * (believed ? believed->interval : protocol::kPresenceInterval) +
         kPresenceGrace;
}

void PresenceTracker::Track(const std::string& node) {
  const auto [entry, added] = states_.try_emplace(node);
  if (!added) return;
  ExpectPresence(node, entry->second);
  if (statuses_.Latest(node).shared_join_file)
    shared_until_.Set(node, context_.now.instant + entry->second.SilenceMax());
}

void PresenceTracker::Forget(const std::string& node) {
  if (states_.erase(node) == 0) return;
  silent_at_.Clear(node);
  ping_at_.Clear(node);
  shared_until_.Clear(node);
  statuses_.ForgetPresence(node);
}

const protocol::Presence* PresenceTracker::OfOnline(const std::string& node) const {
  const auto found = states_.find(node);
  if (found == states_.end()) return nullptr;
  const State& state = found->second;
  return state.online && state.believed ? &*state.believed : nullptr;
}

bool PresenceTracker::Can(const std::string& node, std::string_view capability) const {
  if (!IsOnline(node)) return false;
  const Shared<std::vector<std::string>>& capabilities = states_.at(node).capabilities;
  return capabilities && std::ranges::count(*capabilities, capability) > 0;
}

void PresenceTracker::ForEachOnline(
    const std::function<void(const std::string&, const protocol::Presence&)>& visit) const {
  for (const auto& [node, state] : states_) {
    if (state.online && state.believed) visit(node, *state.believed);
  }
}

PresenceTracker::Change PresenceTracker::OnPresence(const std::string& node,
                                                    const protocol::Presence& presence) {
  State& state = states_.at(node);
  if (!presence.online) return OnWill(node, state, presence);
  const bool new_process = state.duplicates.Hear(presence.instance);
  if (!state.believed) return Believe(node, state, presence);
  if (IsOlder(presence, *state.believed)) return Change::kStale;
  const bool after_its_will = presence.connection == state.believed->connection && state.will == Will::kSent;
  if (presence.instance == state.believed->instance && !after_its_will) return Believe(node, state, presence);
  SchedulePing(node, state);
  if (new_process) state.announced_at = context_.now.instant;
  return new_process ? Change::kNone : Change::kStale;
}

PresenceTracker::Change PresenceTracker::OnWill(const std::string& node, State& state,
                                                const protocol::Presence& will) {
  const bool ours = state.believed && will.connection == state.believed->connection;
  if (state.online) {
    // Devices that evict each other would rewrite the status every few seconds. Silence still counts.
    if (!ours || state.will == Will::kDisproved || shared_until_.Has(node)) return Change::kStale;
  } else if (!ours && state.believed && IsOlder(will, *state.believed)) {
    return Change::kStale;
  }
  // The will of another process ends nothing that we believe in, but is the best news of a node not heard
  // from.
  if (ours || !state.believed || will.instance == state.believed->instance) {
    if (!ours) Remember(state, will);
    state.will = Will::kSent;
  }
  const bool was_online = std::exchange(state.online, false);
  silent_at_.Clear(node);
  Show(node, state);
  return was_online ? Change::kLeft : Change::kNone;
}

PresenceTracker::Change PresenceTracker::OnPong(const std::string& node, const protocol::Pong& pong) {
  State& state = states_.at(node);
  const protocol::Presence& presence = pong.presence;
  const auto proof = state.duplicates.OnEcho(presence.instance, pong.nonce, context_.now.instant);
  if (!proof || !presence.online) return Change::kStale;
  if (proof->twin_alive_at && *proof->twin_alive_at + state.SilenceMax() > context_.now.instant) {
    shared_until_.Set(node, *proof->twin_alive_at + state.SilenceMax());
    Show(node, state);
  }
  if (!state.believed) return Believe(node, state, presence);
  if (IsOlder(presence, *state.believed)) return Change::kStale;
  // Of two that echo one nonce, the later may be a process that has ended since.
  if (!proof->first && presence.instance != state.believed->instance) return Change::kNone;
  return Believe(node, state, presence);
}

PresenceTracker::Change PresenceTracker::Believe(const std::string& node, State& state,
                                                 const protocol::Presence& presence) {
  const bool same_connection = state.believed && presence.connection == state.believed->connection;
  // A node that trusts another key than before has ignored what was signed in between.
  const bool unchanged = same_connection && presence.credentials == state.believed->credentials;
  if (!same_connection) state.will = Will::kUnsent;
  if (state.will == Will::kSent) state.will = Will::kDisproved;
  Remember(state, presence);
  const bool was_online = std::exchange(state.online, true);
  Show(node, state);
  ExpectPresence(node, state);
  return was_online && unchanged ? Change::kNone : Change::kConnected;
}

void PresenceTracker::Remember(State& state, const protocol::Presence& presence) {
  state.believed = presence;
  state.capabilities = statuses_.ShareCapabilities(std::exchange(state.believed->capabilities, {}));
}

void PresenceTracker::OnBrokerChanged() {
  for (auto& [node, state] : states_) {
    state.online = false;
    state.pinged_at.reset();
    if (shared_until_.Has(node)) shared_until_.Set(node, context_.now.instant + state.SilenceMax());
    ExpectPresence(node, state);
  }
}

void PresenceTracker::Ping(const std::string& node) {
  const auto found = states_.find(node);
  if (found == states_.end()) return;
  const std::optional<Instant>& pinged_at = found->second.pinged_at;
  if (!pinged_at || context_.now.instant >= *pinged_at + kPingGapMin) SchedulePing(node, found->second);
}

// Unlike Ping, it is put off and not dropped if there was one just now.
void PresenceTracker::SchedulePing(const std::string& node, const State& state) {
  const Instant now = context_.now.instant;
  if (!ping_at_.Has(node))
    ping_at_.Set(node, state.pinged_at ? std::max(now, *state.pinged_at + kPingGapMin) : now);
}

void PresenceTracker::SendPings() {
  while (context_.broker_up && context_.outbox.HasSpace()) {
    const auto node = ping_at_.TakeDue(context_.now.instant);
    if (!node) return;
    State& state = states_.at(*node);
    state.pinged_at = context_.now.instant;
    context_.SendTo(*node, protocol::Ping{state.duplicates.Nonce(context_.random)});
  }
}

void PresenceTracker::Advance() {
  if (!context_.broker_up) return;
  while (const auto node = shared_until_.TakeDue(context_.now.instant)) {
    State& state = states_.at(*node);
    if (state.shown) Show(*node, state);
  }
}

std::optional<std::string> PresenceTracker::TakeSilent() {
  if (!context_.broker_up) return std::nullopt;
  auto node = silent_at_.TakeDue(context_.heard_until);
  if (node) {
    State& state = states_.at(*node);
    state.online = false;
    Show(*node, state);
  }
  return node;
}

void PresenceTracker::ExpectPresence(const std::string& node, const State& state) {
  silent_at_.Set(node, context_.now.instant + state.SilenceMax());
}

void PresenceTracker::Show(const std::string& node, State& state) {
  EdgeNodeStatus status = statuses_.Latest(node);
  if (status.online != state.online) status.since = ToTheSecond(context_.now.wall);
  status.online = state.online;
  status.shared_join_file = shared_until_.Has(node);
  // Two devices would take turns to describe themselves.
  if (state.believed && !status.shared_join_file) {
    Describe(*state.believed, status);
    status.capabilities = state.capabilities;
  }
  state.shown = true;
  statuses_.SetPresence(node, std::move(status));
}

Instant PresenceTracker::NextWake() const {
  if (!context_.broker_up) return kNever;
  return std::min({silent_at_.Earliest(), context_.outbox.HasSpace() ? ping_at_.Earliest() : kNever,
                   shared_until_.Earliest()});
}

}  // namespace edgejobs::core
