#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "common/registry/images.h"
#include "edgecore/transfer/agent_link.h"
#include "edgecore/transfer/content_store.h"

namespace edgejobs::transfer {

// Tells the agent how the transfer goes.
class Reporter {
 public:
  // `registry` counts what comes from there.
  explicit Reporter(const registry::Http& registry) : registry_(registry) {}

  // A change to it goes out with the next report.
  pull::PullReport& Report() { return report_; }
  void Send();
  // Sends only if the last report is a second old. Gives whether it did.
  bool SendIfDue();
  void Note(std::string text);

 private:
  const registry::Http& registry_;
  pull::PullReport report_;
  int64_t registry_bytes_sent_ = 0;
  Instant sent_at_;
};

// Brings blobs into the store from whichever source the permit names, and follows it when that changes.
class BlobFetcher {
 public:
  struct Wanted {
    registry::Blob blob;
    registry::Repository* repository = nullptr;
    bool is_optional = false;
    int64_t unpacked_bytes = 0;  // The least that it leads to on the disk, besides itself.

    bool has_ended = false;
    Result<> outcome;
    int64_t offset = 0;
    int64_t peer_bytes = 0;
  };

  BlobFetcher(Store& store, const Permits& permits, Reporter& reporter, const registry::Http& registry,
              const PrivateKey& key)
      : store_(store), permits_(permits), reporter_(reporter), registry_(registry), key_(key) {}

  // It fails with the first blob that is not optional and that the registry does not give.
  Result<> Fetch(std::vector<Wanted>& wanted);
  bool HasUsedRegistry() const { return paid_until_ != Clock::time_point(); }

 private:
  using Clock = std::chrono::steady_clock;
  // Writes more of the blob. Gives false if the permit has taken the source away.
  using Source = std::function<Result<bool>(Wanted&, BlobWriter&)>;

  void TellProgress();
  void AskPeer(const protocol::Peer& peer);
  Result<> FetchOne(Wanted& wanted, const Source& source);
  Result<bool> ReadFromPeer(const protocol::Peer& peer, const std::string& address, Wanted& wanted,
                            BlobWriter& writer);
  Result<bool> ReadFromRegistry(Wanted& wanted, BlobWriter& writer);
  bool Take(std::string_view piece, Wanted& wanted, BlobWriter& writer);
  void Pace(int64_t bytes, int64_t rate);

  Store& store_;
  const Permits& permits_;
  Reporter& reporter_;
  const registry::Http& registry_;
  const PrivateKey& key_;
  registry::Http peers_{{}, {}};
  std::vector<Wanted>* wanted_ = nullptr;
  int64_t earlier_bytes_ = 0;  // Of the calls before this one.
  Result<> store_outcome_;     // A failure of the store ends everything.

  std::string direct_url_;  // Where the registry has sent us for the present blob.
  Clock::time_point paid_until_;
  Clock::duration request_time_{};
};

}  // namespace edgejobs::transfer
