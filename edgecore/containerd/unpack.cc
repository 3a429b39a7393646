// The unpacking of an image. CRI has no call for it, and would leave it to the first container: for
// an image that was only imported or fetched, and from 2.1 on for any snapshotter but overlayfs.
#include "edgecore/containerd/operations.h"
#include "schemas/proto/content.pb.h"
#include "schemas/proto/diff.pb.h"
#include "schemas/proto/leases.pb.h"

namespace edgejobs::containerd {
namespace {

namespace content = ::containerd::services::content::v1;
namespace diff = ::containerd::services::diff::v1;
namespace leases = ::containerd::services::leases::v1;
namespace snapshots = ::containerd::services::snapshots::v1;

// The lease holds each snapshot until the image does, and takes along what a failure leaves.
class Unpacking final : public CallChain {
 public:
  Unpacking(Client& client, const std::string& image, std::string lease, Client::Done<void> done)
      : CallChain(client), lease_(std::move(lease)), done_(std::move(done)) {
    call_ = client.FindImage(image, [this](Result<StoredImage> found) {
      if (!found) return End(Forward(found));
      if (found->stage < StoredImage::Stage::kPacked) return End(Invalid("it was removed meanwhile"));
      image_ = *std::move(found);
      HoldManifest();
    });
  }

 private:
  void HoldManifest() {
    leases::AddResourceRequest request;
    request.set_id(lease_);
    request.mutable_resource()->set_id(image_.manifest);
    request.mutable_resource()->set_type("content");
    Ask<leases::Empty>(
        "containerd.services.leases.v1.Leases/AddResource", request,
        [this](const auto& added) { added ? Prepare(image_.unpacked_layers) : End(Forward(added)); });
  }

  // Snapshotters know a layer's snapshot from a container's by this form.
  std::string KeyOf(size_t place) const {
    return fmt::format("extract-{} {}", lease_, image_.layers[place].chain_id);
  }

  void Prepare(size_t place) {
    if (place == image_.layers.size()) return TieToImage();
    snapshots::PrepareSnapshotRequest request;
    request.set_snapshotter(image_.snapshotter);
    request.set_key(KeyOf(place));
    if (place > 0) request.set_parent(image_.layers[place - 1].chain_id);
    call_ = client_.Ask<snapshots::PrepareSnapshotResponse>(
        "containerd.services.snapshots.v1.Snapshots/Prepare", request,
        [this, place](const auto& prepared) { prepared ? Apply(place, *prepared) : End(Forward(prepared)); },
        lease_);
  }

  void Apply(size_t place, const snapshots::PrepareSnapshotResponse& prepared) {
    const StoredImage::Layer& layer = image_.layers[place];
    diff::ApplyRequest request;
    request.mutable_diff()->set_media_type(layer.media_type);
    request.mutable_diff()->set_digest(layer.digest);
    request.mutable_diff()->set_size(layer.size);
    *request.mutable_mounts() = prepared.mounts();
    call_ = client_.Ask<diff::ApplyResponse>(
        "containerd.services.diff.v1.Diff/Apply", request,
        [this, place](const auto& applied) {
          if (!applied) return End(Forward(applied));
          // Commit checks nothing, and every image with this diff ID would share the snapshot.
          if (applied->applied().digest() == image_.layers[place].diff_id) return Commit(place);
          End(Invalid("layer {} is not the one that the image's config lists", image_.layers[place].digest));
        },
        lease_);
  }

  void Commit(size_t place) {
    snapshots::CommitSnapshotRequest request;
    request.set_snapshotter(image_.snapshotter);
    request.set_name(image_.layers[place].chain_id);
    request.set_key(KeyOf(place));
    call_ = client_.Ask<snapshots::CommitSnapshotResponse>(
        "containerd.services.snapshots.v1.Snapshots/Commit", request,
        [this, place](const auto& committed) {
          // Another pull may have unpacked the same layer meanwhile.
          const bool exists = committed || committed.error().kind == ErrorKind::kConflict;
          exists ? Prepare(place + 1) : End(Forward(committed));
        },
        lease_);
  }

  void TieToImage() {
    const std::string label = "containerd.io/gc.ref.snapshot." + image_.snapshotter;
    content::UpdateRequest request;
    request.mutable_info()->set_digest(image_.config);
    (*request.mutable_info()->mutable_labels())[label] = image_.layers.back().chain_id;
    request.mutable_update_mask()->add_paths("labels." + label);
    Ask<content::Empty>("containerd.services.content.v1.Content/Update", request,
                        [this](const auto& updated) { updated ? End({}) : End(Forward(updated)); });
  }

  void End(Result<> outcome) { std::exchange(done_, nullptr)(std::move(outcome)); }

  std::string lease_;
  Client::Done<void> done_;
  StoredImage image_;
};

}  // namespace

std::unique_ptr<pull::Pending> StartUnpacking(Client& client, const std::string& image,
                                              const std::string& lease, Client::Done<void> done) {
  return std::make_unique<Unpacking>(client, image, lease, std::move(done));
}

}  // namespace edgejobs::containerd
