#include "tests/simulation/parts/downloader.h"

#include "common/protocol/transfer.h"
#include "tests/simulation/world/world.h"

namespace edgejobs::simulation {
namespace {

constexpr int64_t kBlobBytes = 64 << 10;
constexpr int64_t kLineBytesPerSecond = 16 << 10;
constexpr Duration kTransferStep = 1s;

}  // namespace

void Downloader::Start(const runner::Start& start, std::function<void()> done) {
  const runner::RunKey key = runner::KeyOf(start.run);
  downloads_[key] = {start.run, "sha256:" + Sha256Hex(start.run.job.uid + ContentOf(start.spec)),
                     std::move(done), ++serials_};
  process_.After(1ms, [this, key, serial = serials_] {
    if (const auto found = downloads_.find(key); found != downloads_.end() && found->second.serial == serial)
      Tell(found->second);
    Step(key, serial);
  });
}

void Downloader::Stop(const runner::RunKey& run) {
  if (const auto download = downloads_.extract(run))
    world_.transfer_checks.OnRate(node_.Name(), download.mapped().run, 0, {});
}

void Downloader::StopAll() {
  while (!downloads_.empty()) Stop(downloads_.begin()->first);
  tickets_.clear();
}

void Downloader::Permit(const runner::PermitDownload& permit) {
  const auto found = downloads_.find(runner::KeyOf(permit.grant.run));
  if (found == downloads_.end()) return;
  Download& download = found->second;
  if (world_.sabotage == Sabotage::kKeepHighestRate && permit.grant.rate < download.grant.rate) return;
  download.grant = permit.grant;
  download.granted_until = world_.timeline.Time() + permit.lasts;
  if (!permit.grant.is_open && !permit.grant.wait.empty()) world_.timeline.Tally("download suspended");
  world_.transfer_checks.OnRate(node_.Name(), download.run, permit.grant.rate, download.granted_until);
}

void Downloader::Tell(const Download& download) {
  runner::DownloadChanged changed{runner::KeyOf(download.run), download.is_active};
  if (download.is_active) changed = {changed.run, true, {download.blob}, download.failed_peers};
  on_event_(std::move(changed));
}

void Downloader::Step(const runner::RunKey& key, int64_t serial) {
  const auto found = downloads_.find(key);
  if (found == downloads_.end() || found->second.serial != serial) return;
  Download& download = found->second;
  const protocol::DownloadGrant& grant = download.grant;
  int64_t& held = node_.Blobs()[download.blob];
  bool has_news = std::exchange(download.is_active, grant.is_open) != grant.is_open;
  if (world_.timeline.Time() < download.granted_until && !has_news) {
    held += std::min(grant.rate, kLineBytesPerSecond);
    if (grant.peer && AskPeer(download)) {
      held = kBlobBytes;
      world_.timeline.Tally("blob from a peer");
    } else if (grant.peer && std::ranges::count(download.failed_peers, grant.peer->name) == 0) {
      download.failed_peers.push_back(grant.peer->name);
      has_news = true;
      world_.timeline.Tally("peer fails");
    }
  }
  if (held >= kBlobBytes) {
    const std::function<void()> done = std::move(download.done);
    Stop(key);
    done();
    return on_event_(runner::DownloadChanged{key});
  }
  process_.After(kTransferStep, [this, key, serial] { Step(key, serial); });
  if (has_news) Tell(download);
}

bool Downloader::AskPeer(const Download& download) const {
  Node& peer = *std::ranges::find(world_.nodes, download.grant.peer->name, &Node::Name);
  return peer.Blobs()[download.blob] >= kBlobBytes &&
         peer.Serves(KeyOf(node_.Signer()).Public().ToText(), download.blob);
}

void Downloader::Share(const runner::Share& share) {
  const bool begins = tickets_.empty() && !share.tickets.empty();
  tickets_ = share.tickets;
  shares_until_ = world_.timeline.Time() + share.lasts;
  if (!begins) return;
  process_.After(world_.dice.Between(1ms, 1s), [this] {
    if (!tickets_.empty()) on_event_(runner::SharingChanged{{"192.0.2.1:5000"}});
  });
}

bool Downloader::Serves(const std::string& key, const std::string& blob) const {
  return world_.timeline.Time() < shares_until_ && protocol::Admits(tickets_, key, blob);
}

}  // namespace edgejobs::simulation
