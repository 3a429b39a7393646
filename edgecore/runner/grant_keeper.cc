#include "edgecore/runner/grant_keeper.h"

#include <algorithm>

namespace edgejobs::runner {
namespace {

using protocol::DownloadGrant;
using protocol::kGrantLifetime;

constexpr Backoff kRequestBackoff{2s, 30s};
// The broker can replay what prompts a request.
constexpr Duration kPromptGapMin = 1s;
// Of a permit that needs no grant.
constexpr Duration kEndless = 24h * 365;

}  // namespace

DownloadGrant* GrantKeeper::HeldFor(const protocol::RunRef& run) {
  const auto found = std::ranges::find(held_.downloads, run, &DownloadGrant::run);
  return found == held_.downloads.end() ? nullptr : &*found;
}

bool GrantKeeper::HasBusiness() const {
  return !held_.tickets.empty() ||
         std::ranges::any_of(downloads_, [](const auto& entry) { return entry.second.needs_grants; });
}

void GrantKeeper::On(DownloadChanged changed) {
  const Entry* entry = runs_.FindActing(changed.run);
  if (entry == nullptr) return;
  changed.blobs.resize(std::min(changed.blobs.size(), protocol::kWantedBlobsMax));
  std::vector<std::string>& failed = changed.failed_peers;
  failed.erase(failed.begin(),
               failed.end() - std::min<std::ptrdiff_t>(std::ssize(failed), protocol::kFailedPeersMax));

  Download& download = downloads_[changed.run];
  const protocol::DownloadRequest& before = download.state;
  const auto was_wanted = [&](const std::string& blob) { return std::ranges::count(before.blobs, blob) > 0; };
  const bool is_news = !download.needs_grants || failed != before.failed_peers ||
                       changed.blobs.empty() != before.blobs.empty() ||
                       !std::ranges::all_of(changed.blobs, was_wanted);
  download = {{entry->result.run, changed.is_active, std::move(changed.blobs), std::move(failed)},
              entry->spec.needs_grants};
  if (is_news && download.needs_grants) AskBy(context_.now.instant);
}

void GrantKeeper::On(SharingChanged changed) {
  addresses_ = std::move(changed.addresses);
  addresses_.resize(std::min(addresses_.size(), protocol::kShareAddressesMax));
  if (!addresses_.empty()) AskBy(context_.now.instant);
}

void GrantKeeper::On(protocol::TransferGrant grant) {
  const Instant now = context_.now.instant;
  if (grant.nonce != request_.nonce || now >= nonce_made_at_ + kGrantLifetime) {
    if (is_answered_ || !HasBusiness()) AskBy(std::max(now, nonce_made_at_ + kPromptGapMin));
    return;
  }
  if (grant.nonce == held_.nonce && grant.serial <= held_.serial) return;

  // Another node waits until the bridge has heard of a lower rate, or of a new ticket.
  bool must_confirm =
      !addresses_.empty() && !std::ranges::all_of(grant.tickets, [this](const protocol::Ticket& ticket) {
        return std::ranges::count(held_.tickets, ticket) > 0;
      });
  for (const DownloadGrant& before : held_.downloads) {
    const auto after = std::ranges::find(grant.downloads, before.run, &DownloadGrant::run);
    must_confirm |= before.rate > (after == grant.downloads.end() ? 0 : after->rate);
  }
  held_ = std::move(grant);
  held_until_ = nonce_made_at_ + kGrantLifetime;
  is_renewed_ = true;
  is_answered_ = true;
  const bool is_suspended =
      held_.tickets.empty() && std::ranges::all_of(downloads_, [this](const auto& entry) {
        const DownloadGrant* held = HeldFor(entry.second.state.run);
        return !entry.second.needs_grants || (held != nullptr && !held->is_open);
      });
  ask_at_ = HasBusiness()
                ? nonce_made_at_ + (is_suspended ? protocol::kSuspendedRenewal : protocol::kGrantRenewal)
                : kNever;
  if (must_confirm) AskBy(now);
}

void GrantKeeper::OnBridgeHeard() {
  if (HasBusiness()) AskBy(std::max(context_.now.instant, nonce_made_at_ + kPromptGapMin));
}

void GrantKeeper::Advance() {
  const Instant now = context_.now.instant;
  DropEndedDownloads();
  if (now >= held_until_) Lapse();
  GiveUpUnusedSources();
  PassOn();
  if (now >= ask_at_) Ask();
}

Instant GrantKeeper::NextWake() const { return std::min(ask_at_, held_until_); }

void GrantKeeper::DropEndedDownloads() {
  std::erase_if(downloads_, [this](const auto& entry) {
    const Entry* acting = runs_.FindActing(entry.first);
    const bool has_ended = acting == nullptr || acting->spec.needs_grants != entry.second.needs_grants;
    if (has_ended && entry.second.needs_grants) AskBy(context_.now.instant);
    return has_ended;
  });
}

// The next request tells the bridge, which may then give the rate to another node. So it is gone for good.
void GrantKeeper::GiveUpUnusedSources() {
  for (DownloadGrant& held : held_.downloads) {
    const auto download = downloads_.find(KeyOf(held.run));
    if (download != downloads_.end() && !download->second.state.blobs.empty()) continue;
    held.rate = 0;
    held.peer.reset();
    if (held.is_open) held.wait.clear();
  }
}

void GrantKeeper::Lapse() {
  held_until_ = kNever;
  held_.tickets.clear();
  for (DownloadGrant& held : held_.downloads) {
    if (held.is_open) held = {.run = held.run, .wait = "the download is suspended until the bridge answers"};
  }
}

DownloadGrant GrantKeeper::PermitFor(const Download& download, int64_t own_share) {
  const DownloadGrant* held = HeldFor(download.state.run);
  DownloadGrant permit{.run = download.state.run};
  if (!download.needs_grants) {
    permit.is_open = true;
    permit.rate = download.state.blobs.empty() ? 0 : protocol::kNoLimit;
  } else if (held != nullptr) {
    permit = *held;
  }
  if (own_limit_ == protocol::kNoLimit) return permit;
  permit.is_limited = true;
  permit.rate = std::min(permit.rate, own_share);
  return permit;
}

void GrantKeeper::PassOn() {
  const bool is_renewed = std::exchange(is_renewed_, false);
  const Duration left = held_until_ == kNever ? 0ms : held_until_ - context_.now.instant;
  const int64_t fetching = std::ranges::count_if(
      downloads_, [this](const auto& entry) { return PermitFor(entry.second, own_limit_).rate > 0; });
  for (auto& [key, download] : downloads_) {
    DownloadGrant permit = PermitFor(download, own_limit_ / std::max<int64_t>(fetching, 1));
    if (std::exchange(download.permitted, permit) != permit || (is_renewed && download.needs_grants))
      context_.Emit(PermitDownload{std::move(permit), download.needs_grants ? left : kEndless});
  }
  const bool was_sharing = std::exchange(is_sharing_, !held_.tickets.empty());
  if (is_sharing_ ? is_renewed : was_sharing) context_.Emit(Share{held_.tickets, left});
  if (!is_sharing_) addresses_.clear();
}

void GrantKeeper::Ask() {
  const Instant now = context_.now.instant;
  ask_at_ = kNever;
  if (!context_.connected) return;
  protocol::TransferRequest request{request_.nonce, held_.serial, {}, addresses_};
  size_t with_blobs = 0;
  for (const auto& [key, download] : downloads_) {
    if (!download.needs_grants || request.downloads.size() == protocol::kDownloadsMax) continue;
    protocol::DownloadRequest& listed = request.downloads.emplace_back(download.state);
    if (listed.blobs.empty() || ++with_blobs > protocol::kDownloadsWithBlobsMax)
      listed = {listed.run, listed.is_active};
    if (const DownloadGrant* held = HeldFor(listed.run)) listed.held_rate = held->rate;
  }
  // A repeat keeps its nonce, so that the answer to the first still counts on a slow line.
  if (std::exchange(is_answered_, false)) repeats_ = 0;
  if (repeats_ == 0 || request != request_ || now >= nonce_made_at_ + kGrantLifetime / 2) {
    request.nonce = context_.random.Id();
    nonce_made_at_ = now;
  }
  const Duration wait = kRequestBackoff.Wait(repeats_++, context_.random);
  if (HasBusiness()) ask_at_ = now + wait;
  request_ = request;
  context_.Emit(Send{std::move(request)});
}

}  // namespace edgejobs::runner
