// One attempt's download of an image: the lease that keeps what has arrived, and how far it has come.

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/crypto/keys.h"
#include "common/protocol/image_name.h"
#include "edgecore/containerd/operations.h"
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

constexpr const char* kImageLabel = "edgejobs.io/pull";

std::chrono::nanoseconds TimeOf(const leases::Lease& lease) {
  return std::chrono::seconds(lease.created_at().seconds()) +
         std::chrono::nanoseconds(lease.created_at().nanos());
}

// The download that came to its end and did not match its digest, if that is what failed. It would be resumed
// at its end, and fail again, for as long as it is kept.
std::string_view SpoiledDownload(std::string_view failure) {
  constexpr std::string_view kLead = "failed commit on ref \"";
  const size_t at = failure.find(kLead);
  if (at == std::string_view::npos) return {};
  failure.remove_prefix(at + kLead.size());
  return failure.substr(0, failure.find('"'));
}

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

// A Download as a containerd lease. CRI's own lease ends with its call, and takes the partial layers along.
//
// Each attempt makes a lease of its own, because a lease cannot be prolonged, and because one that pulls
// share would be deleted under all but the first to finish. The leases of one image share a label. They live
// in containerd alone, so they outlast the agent, its journal and the run.
class LeasedDownload final : public pull::Download, private CallChain {
 public:
  // `in_use` names the leases of all attempts that are under way, and must outlive this.
  LeasedDownload(Client& client, std::set<std::string>& in_use, std::string_view image);
  ~LeasedDownload() override { in_use_.erase(lease_); }

  void Open(Duration lifetime, Client::Done<void> done) override;
  const std::string& Lease() const override { return lease_; }
  void Measure(bool pulled, Client::Done<std::optional<pull::Extent>> done) override;
  void Close(Outcome outcome, std::string_view failure, std::function<void()> done) override;

 private:
  void ListLeases(bool with_shared, Client::Done<void> done);
  void CreateLease(Duration lifetime, Client::Done<void> done);
  void DeleteLeases(std::vector<std::string> doomed, bool at_once, std::function<void()> done);

  std::set<std::string>& in_use_;
  std::string image_key_;
  std::string lease_;
  std::vector<std::string> earlier_;
  std::chrono::nanoseconds since_ = std::chrono::nanoseconds::max();  // When the oldest lease was made.
  std::optional<PullProgress> progress_;                              // Set once the lease exists.
};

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
  pull::Extent extent{.directory = snapshotter_.directory};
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

LeasedDownload::LeasedDownload(Client& client, std::set<std::string>& in_use, std::string_view image)
    : CallChain(client),
      in_use_(in_use),
      image_key_(Sha256Hex(image)),
      lease_("edgejobs-pull-" + Random(RandomSeed()).Id()) {
  in_use_.insert(lease_);
}

void LeasedDownload::Open(Duration lifetime, Client::Done<void> done) {
  ListLeases(/*with_shared=*/false, [this, lifetime, done = std::move(done)](const Result<>& listed) {
    listed ? CreateLease(lifetime, done) : done(listed);
  });
}

void LeasedDownload::ListLeases(bool with_shared, Client::Done<void> done) {
  leases::ListRequest request;
  request.add_filters(fmt::format(R"(labels."{}"=="{}")", kImageLabel, image_key_));
  if (with_shared) request.add_filters(fmt::format(R"(labels."{}"=="{}")", kShareLabel, image_key_));
  Ask<leases::ListResponse>("containerd.services.leases.v1.Leases/List", request,
                            [this, done = std::move(done)](const auto& found) {
                              if (!found) return done(Forward(found));
                              for (const leases::Lease& lease : found->leases()) {
                                earlier_.push_back(lease.id());
                                since_ = std::min(since_, TimeOf(lease));
                              }
                              done({});
                            });
}

void LeasedDownload::CreateLease(Duration lifetime, Client::Done<void> done) {
  leases::CreateRequest request;
  request.set_id(lease_);
  (*request.mutable_labels())[kImageLabel] = image_key_;
  (*request.mutable_labels())[kExpiryLabel] = FormatTime(ReadClocks().wall + lifetime);
  Ask<leases::CreateResponse>("containerd.services.leases.v1.Leases/Create", request,
                              [this, done = std::move(done)](const auto& created) {
                                if (!created) return done(Forward(created));
                                progress_.emplace(client_, lease_,
                                                  std::min(since_, TimeOf(created->lease())));
                                done({});
                              });
}

void LeasedDownload::Measure(bool pulled, Client::Done<std::optional<pull::Extent>> done) {
  progress_->Measure(pulled, std::move(done));
}

void LeasedDownload::Close(Outcome outcome, std::string_view failure, std::function<void()> done) {
  const auto delete_leases = [this, outcome, done = std::move(done)] {
    std::vector<std::string> doomed;
    if (outcome == Outcome::kComplete || outcome == Outcome::kAbandoned) doomed = earlier_;
    std::erase_if(doomed, [this](const std::string& lease) { return in_use_.contains(lease); });
    if (progress_ && outcome != Outcome::kAdvanced) doomed.push_back(lease_);
    DeleteLeases(std::move(doomed), outcome == Outcome::kAbandoned, done);
  };
  if (!progress_)
    return ListLeases(outcome == Outcome::kAbandoned,
                      [delete_leases](const Result<>& /*listed*/) { delete_leases(); });
  progress_->Cancel();
  content::AbortRequest request;
  request.set_ref(std::string(SpoiledDownload(failure)));
  if (request.ref().empty()) return delete_leases();
  Ask<content::Empty>("containerd.services.content.v1.Content/Abort", request,
                      [delete_leases](const auto& /*aborted*/) { delete_leases(); });
}

void LeasedDownload::DeleteLeases(std::vector<std::string> doomed, bool at_once, std::function<void()> done) {
  if (doomed.empty()) return done();
  leases::DeleteRequest request;
  request.set_id(doomed.back());
  doomed.pop_back();
  request.set_sync(at_once && doomed.empty());
  Ask<leases::Empty>("containerd.services.leases.v1.Leases/Delete", request,
                     [this, doomed, at_once, done = std::move(done)](const auto& deleted) {
                       if (!deleted && !IsNotFound(deleted)) {
                         log::Warning("a pull's lease stays until it expires: {}", deleted.error().message);
                       }
                       DeleteLeases(doomed, at_once, done);
                     });
}

}  // namespace

std::unique_ptr<pull::Download> NewLeasedDownload(Client& client, std::set<std::string>& leases_in_use,
                                                  std::string_view image) {
  return std::make_unique<LeasedDownload>(client, leases_in_use, image);
}

}  // namespace edgejobs::containerd
