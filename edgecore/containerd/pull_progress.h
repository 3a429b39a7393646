#pragma once

#include <optional>
#include <string>
#include <vector>

#include "edgecore/containerd/call_chain.h"

namespace edgejobs::containerd {

// Finds out how far one pull has come. CRI tells nothing of that, so this picks the image's manifest out of
// the pull's lease and looks for each of its layers in the content store.
class PullProgress final : public CallChain {
 public:
  using Done = Client::Done<std::optional<pull::Extent>>;

  // Blobs from before `since`, by containerd's clock, were on the node already.
  PullProgress(Client& client, std::string lease, std::chrono::nanoseconds since)
      : CallChain(client), lease_(std::move(lease)), since_(since) {}

  // As Download::Measure.
  void Measure(bool pulled, Done done);
  void Cancel() { call_.reset(); }

 private:
  struct Layer {
    enum class State { kUnknown, kWanted, kFetched, kNotNeeded };

    std::string digest;
    int64_t size = 0;
    std::string chain_id;  // The name of its snapshot, if known.
    State state = State::kUnknown;
  };

  void ListBlobs();
  void FindManifest(std::vector<std::string> blobs);
  void ReadManifest(const std::string& digest);
  void ReadConfig();
  void FindSnapshotter();
  void ListDownloads();
  void LookFor(size_t place);
  void LookForSnapshot(size_t place);
  pull::Extent Sum() const;
  void End(Result<std::optional<pull::Extent>> outcome);

  std::string lease_;
  std::chrono::nanoseconds since_;
  bool pulled_ = false;
  Done done_;
  std::string config_;  // Its digest, once the manifest is read.
  std::vector<Layer> layers_;
  Snapshotter snapshotter_;
  pull::Downloads downloads_;
};

}  // namespace edgejobs::containerd
