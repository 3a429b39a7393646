// Finds out what a name stands for. CRI calls an image present as soon as it has the name.
#include "edgecore/containerd/stored_image.h"

#include <algorithm>

#include "common/base/json.h"
#include "common/crypto/keys.h"
#include "common/protocol/image_name.h"
#include "edgecore/containerd/operations.h"
#include "schemas/proto/content.pb.h"
#include "schemas/proto/introspection.pb.h"
#include "schemas/proto/snapshots.pb.h"

namespace edgejobs::containerd {
namespace {

namespace content = ::containerd::services::content::v1;
namespace introspection = ::containerd::services::introspection::v1;
namespace snapshots = ::containerd::services::snapshots::v1;

// Of an index and the indexes in it.
constexpr size_t kManifestsMax = 1024;

// CRI tells only its snapshotter's directory. Before 1.7 it gives the default one, even if that is not in
// use.
class SnapshotterSearch final : public CallChain {
 public:
  SnapshotterSearch(Client& client, Client::Done<Snapshotter> done) : CallChain(client) {
    Ask<cri::ImageFsInfoResponse>("runtime.v1.ImageService/ImageFsInfo", cri::ImageFsInfoRequest(),
                                  [this, done = std::move(done)](const auto& info) {
                                    if (!info) return done(Forward(info));
                                    if (info->image_filesystems().empty())
                                      return done(Invalid("containerd names no image file system"));
                                    Match(info->image_filesystems(0).fs_id().mountpoint(), done);
                                  });
  }

 private:
  void Match(const std::string& directory, const Client::Done<Snapshotter>& done) {
    introspection::PluginsRequest request;
    request.add_filters("type==io.containerd.snapshotter.v1");
    Ask<introspection::PluginsResponse>(
        "containerd.services.introspection.v1.Introspection/Plugins", request,
        [directory, done](const auto& listed) {
          if (!listed) return done(Forward(listed));
          for (const introspection::Plugin& plugin : listed->plugins()) {
            const std::string root = plugin.exports().contains("root") ? plugin.exports().at("root") : "";
            if (root == directory || directory.ends_with("/io.containerd.snapshotter.v1." + plugin.id()))
              return done(Snapshotter{plugin.id(), root.empty() ? directory : root});
          }
          done(Invalid("none of containerd's snapshotters has the directory that CRI names, {}", directory));
        });
  }
};

class Inspection final : public CallChain {
 public:
  Inspection(Client& client, const std::string& image, Client::Done<StoredImage> done)
      : CallChain(client), name_(StoredName(image)), done_(std::move(done)) {
    cri::ImageStatusRequest request = StatusRequest(name_);
    request.set_verbose(true);
    Ask<cri::ImageStatusResponse>(kImageStatus, request, [this](const auto& status) {
      if (!status) return End(Forward(status));
      if (status->has_image()) NoteStatus(*status);
      FindTarget();
    });
  }

 private:
  using Stage = StoredImage::Stage;

  void NoteStatus(const cri::ImageStatusResponse& status) {
    image_.config = status.image().id();
    for (const std::string& tag : status.image().repo_tags()) image_.has_other_tags |= tag != name_;
    for (const std::string& name : status.image().repo_digests())
      image_.digests.push_back(name.substr(name.find('@') + 1));
    if (!status.info().contains("info")) return;
    const Json info = Json::Parse(status.info().at("info")).value_or(Json());
    image_.os = info["imageSpec"]["os"].String();
    image_.architecture = info["imageSpec"]["architecture"].String();
    diff_ids_ = info["imageSpec"]["rootfs"]["diff_ids"].Strings();
  }

  void FindTarget() {
    Ask<images::GetImageResponse>(kGetImage, GetRequest(name_), [this](const auto& found) {
      if (IsNotFound(found)) return End(StoredImage());
      if (!found) return End(Forward(found));
      manifests_ = {found->image().target().digest()};
      ReadManifest(0);
    });
  }

  // Of an index's manifests, the one for this node is the one whose config CRI chose.
  void ReadManifest(size_t place) {
    if (place == manifests_.size()) return EndAt(Stage::kIncomplete);
    call_ = client_.ReadJson(manifests_[place], [this, place](const Result<Json>& manifest) {
      if (IsNotFound(manifest)) return ReadManifest(place + 1);
      if (!manifest) return End(Forward(manifest));
      for (const JsonView child : (*manifest)["manifests"].Items()) {
        if (manifests_.size() < kManifestsMax) manifests_.push_back(child["digest"].String());
      }
      const JsonView config = (*manifest)["config"];
      if (!config.Exists()) return ReadManifest(place + 1);
      image_.config_type = config["mediaType"].String();
      image_.manifest = manifests_[place];
      if (config["digest"].String() == image_.config) return NoteLayers((*manifest)["layers"].Items());
      // CRI may not know the name at all, since it cannot read the config of anything else.
      if (place == 0 && image_.config_type.find(".image.") == std::string::npos)
        return EndAt(Stage::kNotAnImage);
      ReadManifest(place + 1);
    });
  }

  void NoteLayers(const std::vector<JsonView>& layers) {
    if (layers.empty() || layers.size() != diff_ids_.size()) return EndAt(Stage::kNotAnImage);
    std::string chain_id;
    for (auto diff_id = diff_ids_.begin(); const JsonView layer : layers) {
      chain_id = ChainId(chain_id, *diff_id);
      image_.layers.push_back({layer["mediaType"].String(), layer["digest"].String(), layer["size"].Integer(),
                               *diff_id++, chain_id});
    }
    call_ = client_.FindSnapshotter([this](const Result<Snapshotter>& snapshotter) {
      if (!snapshotter) return End(Forward(snapshotter));
      image_.snapshotter = snapshotter->name;
      LookAtTopOf(image_.layers.size());
    });
  }

  // A snapshot holds the layers below it too. Their blobs may have been discarded.
  void LookAtTopOf(size_t count) {
    image_.unpacked_layers = count;
    if (count == 0) return EndAt(Stage::kPacked);
    snapshots::StatSnapshotRequest request;
    request.set_snapshotter(image_.snapshotter);
    request.set_key(image_.layers[count - 1].chain_id);
    Ask<snapshots::StatSnapshotResponse>(
        "containerd.services.snapshots.v1.Snapshots/Stat", request, [this, count](const auto& snapshot) {
          if (snapshot) return EndAt(count == image_.layers.size() ? Stage::kUnpacked : Stage::kPacked);
          IsNotFound(snapshot) ? LookForBlob(count - 1) : End(Forward(snapshot));
        });
  }

  void LookForBlob(size_t place) {
    content::InfoRequest request;
    request.set_digest(image_.layers[place].digest);
    Ask<content::InfoResponse>("containerd.services.content.v1.Content/Info", request,
                               [this, place](const auto& blob) {
                                 if (IsNotFound(blob)) return EndAt(Stage::kIncomplete);
                                 blob ? LookAtTopOf(place) : End(Forward(blob));
                               });
  }

  void EndAt(Stage stage) {
    image_.stage = stage;
    End(std::move(image_));
  }
  void End(Result<StoredImage> outcome) { std::exchange(done_, nullptr)(std::move(outcome)); }

  std::string name_;
  Client::Done<StoredImage> done_;
  StoredImage image_;
  std::vector<std::string> diff_ids_;
  std::vector<std::string> manifests_;
};

}  // namespace

std::unique_ptr<pull::Pending> StartSnapshotterSearch(Client& client, Client::Done<Snapshotter> done) {
  return std::make_unique<SnapshotterSearch>(client, std::move(done));
}

std::unique_ptr<pull::Pending> StartInspection(Client& client, const std::string& image,
                                               Client::Done<StoredImage> done) {
  return std::make_unique<Inspection>(client, image, std::move(done));
}

}  // namespace edgejobs::containerd
