#include "edgecore/containerd/pull_progress.h"

#include <algorithm>

#include "schemas/proto/content.pb.h"
#include "schemas/proto/leases.pb.h"
#include "schemas/proto/snapshots.pb.h"

namespace edgejobs::containerd {
namespace {

namespace content = ::containerd::services::content::v1;
namespace leases = ::containerd::services::leases::v1;
namespace snapshots = ::containerd::services::snapshots::v1;

// containerd gives this label to a manifest, and of an index's manifests it fetches only the node's own.
constexpr const char* kConfigLabel = "containerd.io/gc.ref.content.config";
// Keeps sums from overflowing, whatever a manifest claims.
constexpr int64_t kLayerBytesMax = int64_t{1} << 44;

content::InfoRequest InfoRequest(const std::string& digest) {
  content::InfoRequest request;
  request.set_digest(digest);
  return request;
}

}  // namespace

void PullProgress::Measure(bool pulled, Done done) {
  pulled_ = pulled;
  done_ = std::move(done);
  config_.empty() ? ListBlobs() : ReadConfig();
}

void PullProgress::ListBlobs() {
  leases::ListResourcesRequest request;
  request.set_id(lease_);
  Ask<leases::ListResourcesResponse>("containerd.services.leases.v1.Leases/ListResources", request,
                                     [this](const auto& held) {
                                       if (!held) return End(Forward(held));
                                       std::vector<std::string> blobs;
                                       for (const leases::Resource& resource : held->resources()) {
                                         if (resource.type() == "content") blobs.push_back(resource.id());
                                       }
                                       FindManifest(std::move(blobs));
                                     });
}

void PullProgress::FindManifest(std::vector<std::string> blobs) {
  if (blobs.empty()) return End(std::optional<pull::Extent>());
  const std::string digest = blobs.back();
  blobs.pop_back();
  Ask<content::InfoResponse>("containerd.services.content.v1.Content/Info", InfoRequest(digest),
                             [this, digest, blobs](const auto& blob) {
                               if (!blob && !IsNotFound(blob)) return End(Forward(blob));
                               if (blob && blob->info().labels().contains(kConfigLabel))
                                 return ReadManifest(digest);
                               FindManifest(blobs);
                             });
}

void PullProgress::ReadManifest(const std::string& digest) {
  call_ = client_.ReadJson(digest, [this](const Result<Json>& manifest) {
    if (!manifest) return End(Forward(manifest));
    config_ = (*manifest)["config"]["digest"].String();
    layers_.clear();
    for (const JsonView layer : (*manifest)["layers"].Items()) {
      layers_.push_back(
          {layer["digest"].String(), std::clamp<int64_t>(layer["size"].Integer(), 0, kLayerBytesMax)});
    }
    ReadConfig();
  });
}

// containerd does not fetch a layer that it has unpacked before, even if it has discarded the blob since.
void PullProgress::ReadConfig() {
  if (!snapshotter_.name.empty()) return ListDownloads();
  call_ = client_.ReadJson(config_, [this](const Result<Json>& config) {
    if (!config) return End(Forward(config));
    const std::vector<std::string> diff_ids = (*config)["rootfs"]["diff_ids"].Strings();
    for (size_t i = 0; i < std::min(diff_ids.size(), layers_.size()); ++i) {
      layers_[i].chain_id = ChainId(i == 0 ? "" : layers_[i - 1].chain_id, diff_ids[i]);
    }
    FindSnapshotter();
  });
}

void PullProgress::FindSnapshotter() {
  call_ = client_.FindSnapshotter([this](Result<Snapshotter> snapshotter) {
    if (!snapshotter) return End(Forward(snapshotter));
    snapshotter_ = *std::move(snapshotter);
    ListDownloads();
  });
}

// Comes before the look at whole blobs, so that a layer which ends in between is not missed.
void PullProgress::ListDownloads() {
  call_ = client_.ListDownloads([this](Result<pull::Downloads> downloads) {
    if (!downloads) return End(Forward(downloads));
    downloads_ = *std::move(downloads);
    LookFor(0);
  });
}

void PullProgress::LookFor(size_t place) {
  using State = Layer::State;
  while (place < layers_.size() && layers_[place].state >= State::kFetched) ++place;
  if (place == layers_.size()) return End(std::optional(Sum()));
  const auto on_blob = [this, place](const Result<content::InfoResponse>& blob) {
    State& state = layers_[place].state;
    if (blob) {
      const content::Timestamp& time = blob->info().created_at();
      const bool is_new =
          std::chrono::seconds(time.seconds()) + std::chrono::nanoseconds(time.nanos()) >= since_;
      state = is_new ? State::kFetched : State::kNotNeeded;
    } else if (!IsNotFound(blob)) {
      return End(Forward(blob));
    } else if (pulled_) {
      state = State::kNotNeeded;
    } else if (state == State::kUnknown) {
      return LookForSnapshot(place);
    }
    LookFor(place + 1);
  };
  Ask<content::InfoResponse>("containerd.services.content.v1.Content/Info",
                             InfoRequest(layers_[place].digest), on_blob);
}

void PullProgress::LookForSnapshot(size_t place) {
  snapshots::StatSnapshotRequest request;
  request.set_snapshotter(snapshotter_.name);
  request.set_key(layers_[place].chain_id);
  Ask<snapshots::StatSnapshotResponse>(
      "containerd.services.snapshots.v1.Snapshots/Stat", request, [this, place](const auto& snapshot) {
        if (!snapshot && snapshot.error().kind == ErrorKind::kUnavailable) return End(Forward(snapshot));
        layers_[place].state = snapshot ? Layer::State::kNotNeeded : Layer::State::kWanted;
        LookFor(place + 1);
      });
}

pull::Extent PullProgress::Sum() const {
  pull::Extent extent{.folder = snapshotter_.folder};
  for (const Layer& layer : layers_) {
    if (layer.state == Layer::State::kNotNeeded) continue;
    int64_t bytes = layer.state == Layer::State::kFetched ? layer.size : 0;
    for (const auto& [name, offset] : downloads_) {
      if (name.ends_with(layer.digest)) bytes = std::clamp(offset, bytes, layer.size);
    }
    extent.bytes += bytes;
    extent.total_bytes += layer.size;
    // Unpacked, a layer takes at least its size again. One that has arrived may have taken that already.
    if (bytes < layer.size) extent.disk_bytes += layer.size - bytes + layer.size;
  }
  return extent;
}

void PullProgress::End(Result<std::optional<pull::Extent>> outcome) {
  std::exchange(done_, nullptr)(std::move(outcome));
}

}  // namespace edgejobs::containerd
