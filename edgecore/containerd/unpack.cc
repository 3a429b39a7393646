// The unpacking of an image. CRI has no call for it, and would leave it to the first container: for
// an image that was only imported or fetched, and from 2.1 on for any snapshotter but overlayfs.
#include <fcntl.h>
#include <unistd.h>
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

class LayerUnpacking final : public CallChain {
 public:
  LayerUnpacking(Client& client, LayerToUnpack wanted, std::string lease, Client::Done<void> done)
      : CallChain(client), wanted_(std::move(wanted)), lease_(std::move(lease)), done_(std::move(done)) {
    snapshots::PrepareSnapshotRequest request;
    request.set_snapshotter(wanted_.snapshotter);
    request.set_key(Key());
    request.set_parent(wanted_.parent);
    call_ = client_.Ask<snapshots::PrepareSnapshotResponse>(
        "containerd.services.snapshots.v1.Snapshots/Prepare", request,
        [this](const auto& prepared) { prepared ? Apply(*prepared) : End(Forward(prepared)); }, lease_);
  }

 private:
  // Snapshotters know a layer's snapshot from a container's by this form.
  std::string Key() const { return fmt::format("extract-{} {}", lease_, wanted_.layer.chain_id); }

  void Apply(const snapshots::PrepareSnapshotResponse& prepared) {
    diff::ApplyRequest request;
    request.mutable_diff()->set_media_type(wanted_.layer.media_type);
    request.mutable_diff()->set_digest(wanted_.layer.digest);
    request.mutable_diff()->set_size(wanted_.layer.size);
    *request.mutable_mounts() = prepared.mounts();
    call_ = client_.Ask<diff::ApplyResponse>(
        "containerd.services.diff.v1.Diff/Apply", request,
        [this](const auto& applied) {
          if (!applied) return End(Forward(applied));
          // Commit checks nothing, and every image with this diff ID would share the snapshot.
          if (applied->applied().digest() == wanted_.layer.diff_id) return Commit();
          End(Invalid("layer {} is not the one that the image's config lists", wanted_.layer.digest));
        },
        lease_);
  }

  void Commit() {
    if (const std::string& directory = wanted_.sync_directory; !directory.empty()) {
      // An agent in a container may not see containerd's directories.
      const Descriptor on_its_disk(open(directory.c_str(), O_RDONLY | O_CLOEXEC));
      if (!on_its_disk) sync();
      if (on_its_disk && syncfs(on_its_disk.Get()) != 0) return End(SystemError("sync", directory));
    }
    snapshots::CommitSnapshotRequest request;
    request.set_snapshotter(wanted_.snapshotter);
    request.set_name(wanted_.layer.chain_id);
    request.set_key(Key());
    call_ = client_.Ask<snapshots::CommitSnapshotResponse>(
        "containerd.services.snapshots.v1.Snapshots/Commit", request,
        [this](const auto& committed) {
          // Another pull may have unpacked the same layer meanwhile.
          const bool exists = committed || committed.error().kind == ErrorKind::kConflict;
          exists ? End({}) : End(Forward(committed));
        },
        lease_);
  }

  void End(Result<> outcome) { std::exchange(done_, nullptr)(std::move(outcome)); }

  LayerToUnpack wanted_;
  std::string lease_;
  Client::Done<void> done_;
};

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
        [this](const auto& added) { added ? Unpack(image_.unpacked_layers) : End(Forward(added)); });
  }

  void Unpack(size_t place) {
    if (place == image_.layers.size()) return TieToImage();
    call_ = client_.UnpackLayer(
        {image_.snapshotter, image_.layers[place], place > 0 ? image_.layers[place - 1].chain_id : ""},
        lease_, [this, place](const Result<>& unpacked) { unpacked ? Unpack(place + 1) : End(unpacked); });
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

std::unique_ptr<pull::Pending> StartLayerUnpacking(Client& client, LayerToUnpack layer,
                                                   const std::string& lease, Client::Done<void> done) {
  return std::make_unique<LayerUnpacking>(client, std::move(layer), lease, std::move(done));
}

}  // namespace edgejobs::containerd
