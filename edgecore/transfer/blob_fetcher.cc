#include "edgecore/transfer/blob_fetcher.h"

#include <algorithm>
#include <thread>

#include "common/base/clock.h"
#include "common/protocol/transfer.h"
#include "edgecore/transfer/peer_identity.h"

namespace edgejobs::transfer {
namespace {

using protocol::kNoLimit;
using Seconds = std::chrono::duration<double>;

constexpr int kOk = 200;
constexpr Duration kReportGap = 1s;

// Reading slowly would limit nothing until the buffers of every proxy on the way were full. So under a limit,
// each request asks for only so long a part of it. A far registry gets longer ones, or the wait for it would
// waste the line.
constexpr Seconds kPartTimeMin{0.4};
constexpr Seconds kPartTimeMax{5};
constexpr int64_t kPartBytesMin = 8 << 10;

// A peer that is slower than a thin line is no use.
constexpr int64_t kPeerRateMin = 16 << 10;
// The ticket may be a moment behind the grant.
constexpr int kTicketTriesMax = 4;
constexpr Duration kTicketWait = 1s;

}  // namespace

void Reporter::Send() {
  report_.traffic.registry_bytes =
      registry_.BytesReceived() - std::exchange(registry_bytes_sent_, registry_.BytesReceived());
  WriteLine(ToLine(report_));
  report_.traffic = {};
  sent_at_ = ReadClocks().instant;
}

bool Reporter::SendIfDue() {
  const bool is_due = ReadClocks().instant >= sent_at_ + kReportGap;
  if (is_due) Send();
  return is_due;
}

void Reporter::Note(std::string text) {
  report_.traffic.note = std::move(text);
  Send();
}

void BlobFetcher::TellProgress() {
  pull::PullReport& report = reporter_.Report();
  report.has_plan = true;
  report.blobs.clear();
  report.extent = {earlier_bytes_, earlier_bytes_, 0, store_.Snapshotter().directory};
  for (const Wanted& wanted : *wanted_) {
    if (!wanted.has_ended) report.blobs.push_back(wanted.blob.digest);
    if (!wanted.outcome) continue;
    report.extent.bytes += wanted.offset;
    report.extent.total_bytes += wanted.blob.size;
    report.extent.disk_bytes += wanted.blob.size - wanted.offset + wanted.unpacked_bytes;
  }
}

Result<> BlobFetcher::Fetch(std::vector<Wanted>& wanted) {
  wanted_ = &wanted;
  const std::vector<std::string>& failed = reporter_.Report().failed_peers;
  const auto has_source = [&](const protocol::DownloadGrant& grant) {
    return grant.rate > 0 || (grant.peer && std::ranges::count(failed, grant.peer->name) == 0);
  };
  for (;;) {
    TellProgress();
    reporter_.Send();
    const auto next = std::ranges::find(wanted, false, &Wanted::has_ended);
    if (next == wanted.end()) break;
    const protocol::DownloadGrant grant = permits_.Await(has_source);
    if (grant.peer) {
      AskPeer(*grant.peer);
    } else {
      direct_url_.clear();
      // The line was another node's until now.
      paid_until_ = std::max(paid_until_, Clock::now());
      next->outcome = FetchOne(*next, std::bind_front(&BlobFetcher::ReadFromRegistry, this));
      next->has_ended |= !next->outcome;
    }
    if (!store_outcome_) return store_outcome_;
    // kUnavailable would mean containerd.
    if (!next->outcome && !next->is_optional)
      return Invalid("layer {}: {}", next->blob.digest, next->outcome.error().message);
  }
  earlier_bytes_ = reporter_.Report().extent.bytes;
  return {};
}

// It takes all that the peer has, before it gives the peer up for what it lacks.
void BlobFetcher::AskPeer(const protocol::Peer& peer) {
  size_t address = 0;
  const Source source = [&](Wanted& wanted, BlobWriter& writer) -> Result<bool> {
    Result<bool> read = Invalid("it has no address");
    for (int tries = 0; address < peer.addresses.size();) {
      const int64_t before = writer.Offset();
      read = ReadFromPeer(peer, peer.addresses[address], wanted, writer);
      if (read || writer.Offset() > before || IsNotFound(read)) break;
      if (read.error().kind == ErrorKind::kDenied && ++tries < kTicketTriesMax) {
        std::this_thread::sleep_for(kTicketWait);
      } else {
        ++address;
      }
    }
    return read;
  };
  Result<> outcome;
  size_t asked = 0;
  for (Wanted& wanted : *wanted_) {
    if (wanted.has_ended || ++asked > protocol::kWantedBlobsMax) continue;
    const Result<> fetched = FetchOne(wanted, source);
    if (!store_outcome_ || (fetched && !wanted.has_ended)) return;
    if (!fetched) outcome = fetched;
    if (!fetched && !IsNotFound(fetched)) break;
  }
  if (outcome) return;
  reporter_.Report().failed_peers.push_back(peer.name);
  reporter_.Note(
      fmt::format("took another source, because the peer {} failed: {}", peer.name, outcome.error().message));
}

// A success without `has_ended` means that the source is gone.
Result<> BlobFetcher::FetchOne(Wanted& wanted, const Source& source) {
  const registry::Blob& blob = wanted.blob;
  for (;;) {
    auto opened = store_.OpenWriter(blob.digest, blob.size);
    if (!opened) return store_outcome_ = Forward(opened);
    BlobWriter& writer = **opened;
    const bool is_resumed = writer.Offset() > 0;
    Result<bool> goes_on = true;
    while (!writer.IsPresent() && writer.Offset() < blob.size && goes_on.value_or(false) && store_outcome_) {
      const int64_t before = wanted.offset = writer.Offset();
      goes_on = source(wanted, writer);
      if (goes_on.value_or(false) && writer.Offset() == before)
        goes_on = Invalid("it has fewer bytes than the manifest says");
    }
    if (store_outcome_) store_outcome_ = writer.Flush();
    if (!store_outcome_) return store_outcome_;
    if (!writer.IsPresent() && writer.Offset() < blob.size) return WithoutValue(goes_on);

    const Result<bool> is_whole = writer.IsPresent() ? true : writer.Commit();
    if (!is_whole) return store_outcome_ = Forward(is_whole);
    const int64_t peer_bytes = std::exchange(wanted.peer_bytes, 0);
    wanted.has_ended = *is_whole;
    wanted.offset = *is_whole ? blob.size : 0;
    if (*is_whole) {
      reporter_.Report().traffic.saved_bytes += peer_bytes;
      return {};
    }
    opened->reset();
    store_.DropPartialBlob(blob.digest);
    // The wrong bytes may be another source's, or may have been lost in a power cut.
    if (!is_resumed) return Invalid("its bytes do not have the digest {}", blob.digest);
  }
}

bool BlobFetcher::Take(std::string_view piece, Wanted& wanted, BlobWriter& writer) {
  // Bytes past the end are not even stored.
  const std::string_view fitting =
      piece.substr(0, std::min<int64_t>(std::ssize(piece), wanted.blob.size - writer.Offset()));
  store_outcome_ = writer.Write(fitting);
  wanted.offset = writer.Offset();
  TellProgress();
  // What containerd has is the progress that the bridge sees.
  if (reporter_.SendIfDue() && store_outcome_) store_outcome_ = writer.Flush();
  return store_outcome_ && fitting.size() == piece.size();
}

Result<bool> BlobFetcher::ReadFromPeer(const protocol::Peer& peer, const std::string& address, Wanted& wanted,
                                       BlobWriter& writer) {
  const PublicKey peer_key = PublicKey::FromText(peer.key).value();
  const auto is_permitted = [&] {
    return permits_.Current().peer.value_or(protocol::Peer()).name == peer.name;
  };
  const auto reply = peers_.Send({
      .url = fmt::format("https://{}/v2/edgejobs/blobs/{}", address, wanted.blob.digest),
      .authorization = ProveToPeer(key_, peer_key, wanted.blob.digest),
      .range = fmt::format("{}-", writer.Offset()),
      .tls = {.pinned_key = PinOf(peer_key)},
      .is_local = true,
      .sink =
          [&](int /*status*/, std::string_view piece) {
            wanted.peer_bytes += std::ssize(piece);
            reporter_.Report().traffic.peer_bytes += std::ssize(piece);
            return Take(piece, wanted, writer);
          },
      .goes_on = is_permitted,
      .bytes_per_second_min = kPeerRateMin,
  });
  // In small pieces, a slow peer would never be given up.
  if (reply && reply->status / 100 == 2)
    return writer.Offset() == wanted.blob.size ? Result<bool>(true)
                                               : Invalid("it sent only a part of {}", wanted.blob.digest);
  if (!is_permitted()) return false;
  if (!reply) return Forward(reply);
  if (reply->status == 404) return Fail(ErrorKind::kNotFound, "it lacks {}", wanted.blob.digest);
  return Fail(reply->status == 403 ? ErrorKind::kDenied : ErrorKind::kInvalid, "it answered HTTP {}",
              reply->status);
}

// Bytes are paid for before they are asked for, and time that was not used is not saved up.
void BlobFetcher::Pace(int64_t bytes, int64_t rate) {
  const auto cost = std::chrono::duration_cast<Clock::duration>(
      Seconds(static_cast<double>(bytes) / static_cast<double>(rate)));
  paid_until_ = std::max(paid_until_ + cost, Clock::now());
  std::this_thread::sleep_until(paid_until_);
}

Result<bool> BlobFetcher::ReadFromRegistry(Wanted& wanted, BlobWriter& writer) {
  const int64_t offset = writer.Offset();
  int64_t rate = permits_.Current().rate;
  if (rate == 0) return false;
  int64_t size = wanted.blob.size - offset;
  if (rate < kNoLimit) {
    const Seconds part = std::clamp<Seconds>(1.5 * request_time_, kPartTimeMin, kPartTimeMax);
    size = std::min(size,
                    std::max(kPartBytesMin, static_cast<int64_t>(part.count() * static_cast<double>(rate))));
    Pace(size, rate);
    if (permits_.Current().rate < rate) return false;
  }

  int64_t skipped = 0;
  const auto sink = [&](int status, std::string_view piece) {
    if (status != kOk) return Take(piece, wanted, writer);
    // The registry ignores ranges, so all that is left is to read slowly.
    if (rate = permits_.Current().rate; rate > 0 && rate < kNoLimit) Pace(std::ssize(piece), rate);
    const int64_t known = std::min<int64_t>(offset - skipped, std::ssize(piece));
    skipped += known;
    return Take(piece.substr(known), wanted, writer);
  };
  const auto goes_on = [&] { return permits_.Current().rate >= std::max<int64_t>(rate, 1); };
  const bool was_direct = !direct_url_.empty();
  const Clock::time_point began = Clock::now();
  const int64_t received_before = registry_.BytesReceived();
  const auto reply = wanted.repository->Send({
      .url = was_direct ? std::exchange(direct_url_, "") : "blobs/" + wanted.blob.digest,
      .range = size == wanted.blob.size ? "" : fmt::format("{}-{}", offset, offset + size - 1),
      .sink = sink,
      .goes_on = goes_on,
      .bytes_per_second_min = 1,
  });
  request_time_ = reply && reply->status != kOk ? Clock::now() - began : request_time_;
  // Headers count too.
  const int64_t overhead = registry_.BytesReceived() - received_before - skipped - (writer.Offset() - offset);
  if (rate > 0) paid_until_ += std::chrono::microseconds(1'000'000 * overhead / rate);
  if (reply) direct_url_ = reply->url;
  if (reply || !store_outcome_) return true;
  // A signed URL expires, and a line breaks. Neither is a failure while asking again brings more.
  if (!goes_on() || was_direct || writer.Offset() > offset) return false;
  return Forward(reply);
}

}  // namespace edgejobs::transfer
