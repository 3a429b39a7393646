#include "broker-bridge/core/transfers/transfer_controller.h"

#include <algorithm>

namespace edgejobs::core {
namespace {

using protocol::kGrantLifetime;
using protocol::kNoLimit;

// A node that has not asked for this long has nothing to ask for.
constexpr Duration kRequestLifetime = protocol::kSuspendedRenewal + kGrantLifetime;
// How often a peer is prompted until it holds a ticket.
constexpr Duration kPromptGap = 3s;
// Serial numbers stay exact in any reader of JSON.
constexpr uint64_t kFirstSerialMax = uint64_t{1} << 50;

int64_t HeldRate(const protocol::TransferRequest& request) {
  int64_t rate = 0;
  for (const protocol::DownloadRequest& download : request.downloads) rate += download.held_rate;
  return std::min(rate, kNoLimit);
}

}  // namespace

void TransferController::OnRequest(const std::string& node, protocol::TransferRequest request) {
  bandwidth_.OnHeld(node, request.held_serial, HeldRate(request));
  if (request.held_serial >= first_serial_ && request.held_serial < next_serial_)
    peers_.OnPeerHeard(node, request.held_serial, request.addresses);
  State& state = states_[node];
  // A node that has nothing to ask for takes a late answer for a prompt. On a thin line, that would never
  // end.
  state.owes_answer = !request.downloads.empty() || !peers_.TicketsOf(node).empty();
  state.request = std::move(request);
  state.heard_at = context_.now.instant;
  review_at_.Set(node, context_.now.instant);
}

bool TransferController::IsFresh(const State& state) const {
  return state.heard_at && context_.now.instant < *state.heard_at + kGrantLifetime;
}

void TransferController::TakeChanges() {
  const Instant now = context_.now.instant;
  for (const std::string& node : peers_.TakeChanged()) {
    states_.try_emplace(node);
    review_at_.Set(node, now);
  }
  for (const auto& changed : {bandwidth_.TakeChanged(), std::exchange(nodes_.stale_grants, {})}) {
    for (const std::string& node : changed) {
      if (states_.contains(node)) review_at_.Set(node, now);
    }
  }
}

void TransferController::Advance() {
  if (!began_at_) began_at_ = context_.now.instant;
  for (TakeChanges(); context_.outbox.HasSpace(); TakeChanges()) {
    const auto node = review_at_.TakeDue(context_.now.instant);
    if (!node) return;
    Review(*node, states_.at(*node));
  }
}

Instant TransferController::NextWake() const {
  return context_.outbox.HasSpace() ? review_at_.Earliest() : kNever;
}

void TransferController::Review(const std::string& node, State& state) {
  const Instant now = context_.now.instant;
  if (state.heard_at && now >= *state.heard_at + kRequestLifetime) state.request.downloads.clear();
  Draft draft;
  for (const protocol::DownloadRequest& download : state.request.downloads)
    AddDownload(node, state, download, draft);
  peers_.KeepOnly(node, draft.with_peer);
  AddRates(node, state, draft);
  draft.grant.tickets = peers_.TicketsOf(node);

  const bool prompts = peers_.AwaitsAnswerOf(node);
  const bool is_needed = !draft.grant.downloads.empty() || !draft.grant.tickets.empty();
  // A grant that has lapsed needs no end.
  const bool has_news = draft.grant != state.sent && (is_needed || IsFresh(state));
  if (state.owes_answer || has_news || (prompts && now >= state.sent_at + kPromptGap))
    Send(node, state, std::move(draft.grant));

  if (prompts) draft.wake = std::min(draft.wake, state.sent_at + kPromptGap);
  if (IsFresh(state)) {
    draft.wake = std::min(draft.wake, *state.heard_at + kGrantLifetime);
  } else if (!state.request.downloads.empty()) {
    draft.wake = std::min(draft.wake, *state.heard_at + kRequestLifetime);
  } else if (!is_needed) {
    bandwidth_.Forget(node);
    states_.erase(node);
    return;
  }
  if (draft.wake != kNever) review_at_.Set(node, draft.wake);
}

void TransferController::AddDownload(const std::string& node, const State& state,
                                     protocol::DownloadRequest download, Draft& draft) {
  // The node could take no source on an old nonce. A grant without one prompts it to ask again.
  if (!IsFresh(state)) download = {download.run};
  Run* run = find_run_(download.run);
  auto terms = run == nullptr ? std::nullopt : run->TermsFor(node, download, *state.heard_at);
  if (!terms) return;
  protocol::DownloadGrant& grant = draft.grant.downloads.emplace_back(std::move(terms->grant));
  if (!grant.is_open || !IsFresh(state)) return;
  draft.limits.push_back({terms->limit, terms->site_label});
  const Sites::Source& source = terms->source;
  if (source.is_registry) return draft.from_registry.push_back(draft.grant.downloads.size() - 1);
  // Between two images, it keeps its peer.
  if (source.fetcher.empty()) draft.with_peer.insert(download.run);
  if (download.blobs.empty()) return;
  if (source.peers.empty()) {
    grant.wait = fmt::format("waiting for {}, which downloads for the site", source.fetcher);
  } else {
    PeerAssignments::Answer answer = peers_.Assign(node, download, source.peers);
    if (!answer.failed_peer.empty()) run->OnFailedToShare(answer.failed_peer);
    grant.peer = std::move(answer.peer);
    draft.wake = std::min(draft.wake, answer.deadline);
  }
  if (!grant.peer) run->OnDownloadWaits(node, *state.heard_at + kGrantLifetime);
}

void TransferController::AddRates(const std::string& node, const State& state, Draft& draft) {
  const Instant now = context_.now.instant;
  bandwidth_.Set(node, std::move(draft.limits), /*wants=*/!draft.from_registry.empty(), now);
  const bool is_limited = bandwidth_.IsLimited(node);
  for (protocol::DownloadGrant& grant : draft.grant.downloads)
    grant.is_limited = grant.is_open && is_limited && IsFresh(state);
  if (draft.from_registry.empty()) return;

  int64_t allowance = bandwidth_.Allowance(node);
  // Until an earlier bridge's grants have lapsed, only their holders know of them.
  if (const Instant known_at = *began_at_ + kGrantLifetime; is_limited && now < known_at) {
    allowance = std::min(allowance, HeldRate(state.request));
    draft.wake = std::min(draft.wake, known_at);
  }
  for (const size_t place : draft.from_registry) {
    protocol::DownloadGrant& grant = draft.grant.downloads[place];
    grant.rate = allowance == kNoLimit ? kNoLimit : allowance / std::ssize(draft.from_registry);
    if (grant.rate > 0) continue;
    grant.wait = "waiting for its share of the bandwidth limit";
    find_run_(grant.run)->OnDownloadWaits(node, *state.heard_at + kGrantLifetime);
  }
}

void TransferController::Send(const std::string& node, State& state, protocol::TransferGrant grant) {
  if (first_serial_ == 0)
    first_serial_ = next_serial_ = 1 + static_cast<int64_t>(context_.random.Below(kFirstSerialMax));
  state.owes_answer = false;
  state.sent = grant;
  state.sent_at = context_.now.instant;
  grant.nonce = IsFresh(state) ? state.request.nonce : "none";
  grant.serial = next_serial_++;
  if (IsFresh(state)) {
    int64_t rate = 0;
    for (const protocol::DownloadGrant& download : grant.downloads) rate += download.rate;
    bandwidth_.OnGranted(node, grant.serial, std::min(rate, kNoLimit), *state.heard_at + kGrantLifetime);
  }
  peers_.OnTicketsSent(node, grant.serial);
  if (nodes_.cache.Find(node) != nullptr) context_.SendTo(node, std::move(grant));
}

}  // namespace edgejobs::core
