#include "edgecore/transfer/image_transfer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/patch/reader.h"
#include "edgecore/containerd/sockets.h"
#include "edgecore/executors/pull/usage.h"
#include "edgecore/host/process.h"
#include "edgecore/transfer/blob_fetcher.h"
#include "edgecore/transfer/layer_plan.h"
#include "edgecore/transfer/node_registry.h"

namespace edgejobs::transfer {
namespace {

using registry::Image;
using registry::ListedPatch;

constexpr const char* kTarType = "application/vnd.oci.image.layer.v1.tar";

// The thread's root is the old image, so no path and no link leads out of it.
class FilesAtRoot final : public patch::OldFiles {
 public:
  Result<> Open(const std::string& path) override {
    path_ = "/" + path;
    struct stat status {};
    // Opening a device or a pipe would be more than a read.
    if (stat(path_.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
      return Invalid("the old image has no file {}", path_);
    file_ = Descriptor(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    return file_ ? Result<>() : Invalid("{}", SystemError("read the old image's", path_).value().message);
  }

  Result<> Read(int64_t offset, std::span<char> buffer) override {
    if (pread(file_.Get(), buffer.data(), buffer.size(), offset) == std::ssize(buffer)) return {};
    return Invalid("the old image's {} is shorter than the patch needs, or cannot be read", path_);
  }

 private:
  std::string path_;
  Descriptor file_;
};

// A registry's failure must not look like an outage of containerd.
template <typename T>
Result<T> FromRegistry(Result<T> result) {
  if (!result) result.error().kind = ErrorKind::kInvalid;
  return result;
}

class ImageTransfer {
 public:
  ImageTransfer(const pull::PullOrder& order, const std::string& socket, const Permits& permits,
                registry::Http& http, registry::RateLimits& limits, Reporter& reporter)
      : order_(order),
        key_(PrivateKey::FromText(order.node_key).value()),
        permits_(permits),
        http_(http),
        limits_(limits),
        reporter_(reporter),
        store_(socket, order.lease),
        fetcher_(store_, permits, reporter, http, key_) {}

  // Gives the digest to pull.
  Result<std::string> Run() {
    if (auto found = store_.FindSnapshotter(); !found) return Forward(found);
    auto digest = FromRegistry(Resolve());
    if (!digest) return digest;
    for (const auto step :
         {&ImageTransfer::FindMissing, &ImageTransfer::FindPatches, &ImageTransfer::FetchAll,
          &ImageTransfer::UnpackPatched, &ImageTransfer::KeepForPeers}) {
      if (auto done = (this->*step)(); !done) return Forward(done);
    }
    return digest;
  }

 private:
  // A layer that is not unpacked.
  struct Step {
    Image::Layer layer;
    std::string parent;
    bool has_blob = false;
    std::optional<ListedPatch> patch;
  };

  Result<> Connect(const std::string& image, std::optional<registry::Repository>& repository) {
    const auto name = ParseImage(image);
    if (!name) return Forward(name);
    auto hosts = HostsFor(order_, store_, name->registry);
    if (!hosts) return Forward(hosts);
    // The job's credentials are for the image's registry.
    const bool is_same = !images_ || images_->Name().registry == name->registry;
    repository.emplace(http_, limits_, *name, is_same ? order_.credentials : protocol::RegistryCredentials(),
                       *std::move(hosts));
    return {};
  }

  Result<std::string> Resolve() {
    if (auto connected = Connect(order_.image, images_); !connected) return Forward(connected);
    const auto top = GetDocument(*images_, registry::ReferenceOf(images_->Name()));
    if (!top) return Forward(top);
    const auto listed = ListManifests(*images_, *top);
    if (!listed) return Forward(listed);
    const auto chosen = ManifestForThisNode(*listed);
    if (!chosen) return Forward(chosen);
    auto image = GetImage(*images_, *top, *chosen);
    if (!image) return Forward(image);
    image_ = *std::move(image);
    return top->digest;
  }

  // A snapshot holds the layers below it too.
  Result<> FindMissing() {
    for (size_t count = image_.layers.size(); count > 0; --count) {
      const Image::Layer& layer = image_.layers[count - 1];
      const auto is_unpacked = order_.needs_every_blob ? false : store_.HoldSnapshot(layer.chain_id);
      if (!is_unpacked || *is_unpacked) return WithoutValue(is_unpacked);
      const auto has_blob = store_.HoldBlob(layer.blob.digest);
      if (!has_blob) return Forward(has_blob);
      steps_.insert(steps_.begin(), {layer, count > 1 ? image_.layers[count - 2].chain_id : "", *has_blob});
    }
    return {};
  }

  Result<> FindPatches() {
    const protocol::DownloadGrant grant = permits_.Current();
    if (!grant.deltas || order_.needs_every_blob || std::ranges::all_of(steps_, &Step::has_blob)) return {};
    const Result<> connected =
        grant.delta_repository.empty() ? Result<>() : Connect(grant.delta_repository, own_patches_);
    const auto patches = connected ? GetPatchList(Patches(), image_) : Forward(connected);
    if (!patches) {
      reporter_.Note("took whole layers, because the list of patches cannot be read: " +
                     patches.error().message);
      return {};
    }
    std::set<std::string> asked;
    std::set<std::string> bases;
    for (const ListedPatch& patch : *patches) {
      const auto is_there = asked.insert(patch.base).second ? store_.HoldSnapshot(patch.base) : false;
      if (!is_there) return Forward(is_there);
      if (*is_there) bases.insert(patch.base);
    }
    if (patches->empty()) {
      reporter_.Note("took whole layers, because no patches for the image are in " +
                     Patches().Name().FullRepository());
    } else if (bases.empty()) {
      reporter_.Note("took whole layers, because the node has none of the images that the patches are for");
    }
    for (Step& step : steps_) {
      if (step.has_blob) continue;
      const auto chosen = ChoosePatch(step.layer, *patches, bases);
      chosen ? void(step.patch = *chosen) : GiveUpPatch(step, chosen.error());
    }
    // The tars' sizes are only the list's word, and the layers may still fit.
    pull::Extent extent{.directory = store_.Snapshotter().directory};
    for (const Step& step : steps_)
      extent.disk_bytes += step.has_blob ? 0 : WantedFor(step).blob.size + WantedFor(step).unpacked_bytes;
    const Result<> space = pull::CheckDiskSpace(extent, order_.free_disk_percent);
    for (Step& step : steps_) {
      if (step.patch && !space) GiveUpPatch(step, space.error());
    }
    return {};
  }

  registry::Repository& Patches() { return own_patches_ ? *own_patches_ : *images_; }

  void GiveUpPatch(Step& step, const Error& why) {
    step.patch.reset();
    reporter_.Note(fmt::format("took the whole layer {}, because its patch failed: {}",
                               ShortDigest(step.layer.blob.digest), why.message));
  }

  BlobFetcher::Wanted WantedFor(const Step& step) {
    // The tar is on the disk beside its files, until they are unpacked.
    if (step.patch) return {step.patch->blob, &Patches(), /*is_optional=*/true, 2 * step.patch->tar_bytes};
    return {step.layer.blob, &*images_, /*is_optional=*/false, step.layer.blob.size};
  }

  Result<> FetchAll() {
    std::vector<BlobFetcher::Wanted> wanted;
    const auto find = [&](const std::string& digest) {
      return std::ranges::find(wanted, digest,
                               [](const BlobFetcher::Wanted& each) { return each.blob.digest; });
    };
    for (const Step& step : steps_) {
      BlobFetcher::Wanted next = WantedFor(step);
      if (step.has_blob || find(next.blob.digest) != wanted.end()) continue;
      // An earlier attempt may have brought the patch, and that needs no source.
      const auto is_there = step.patch ? store_.HoldBlob(next.blob.digest) : false;
      if (!is_there) return Forward(is_there);
      next.has_ended = *is_there;
      next.offset = *is_there ? next.blob.size : 0;
      wanted.push_back(std::move(next));
    }
    if (auto fetched = fetcher_.Fetch(wanted); !fetched) return fetched;
    bool has_lost_a_patch = false;
    for (Step& step : steps_) {
      step.has_blob |= !step.patch;
      if (!step.patch || find(step.patch->blob.digest)->outcome) continue;
      GiveUpPatch(step, find(step.patch->blob.digest)->outcome.error());
      has_lost_a_patch = true;
    }
    return has_lost_a_patch ? FetchAll() : Result<>();
  }

  // At the first missing snapshot, containerd would fetch that layer's blob and all above it. So there must
  // be no gap below a patched layer. It unpacks the rest itself.
  Result<> UnpackPatched() {
    const auto is_patched = [](const Step& step) { return step.patch.has_value(); };
    while (std::ranges::any_of(steps_, is_patched)) {
      Step& step = steps_.front();
      const Image::Layer& layer = step.layer;
      if (!step.patch) {
        auto unpacked = store_.Unpack(
            {layer.blob.media_type, layer.blob.digest, layer.blob.size, layer.diff_id, layer.chain_id},
            step.parent);
        if (!unpacked) return unpacked;
      } else if (const Result<> rebuilt = Rebuild(*step.patch); rebuilt) {
        auto unpacked = store_.Unpack(
            {kTarType, layer.diff_id, step.patch->tar_bytes, layer.diff_id, layer.chain_id}, step.parent);
        if (!unpacked) return unpacked;
        // Unless the layer is not compressed, and so is that very blob.
        if (layer.diff_id != layer.blob.digest) store_.DropBlob(layer.diff_id);
        used_patches_.push_back(step.patch->blob.digest);
        reporter_.Report().traffic.saved_bytes += layer.blob.size - step.patch->blob.size;
      } else {
        if (rebuilt.error().kind == ErrorKind::kUnavailable) return rebuilt;
        store_.DropPartialBlob(layer.diff_id);
        GiveUpPatch(step, rebuilt.error());
        if (auto fetched = FetchAll(); !fetched) return fetched;
        continue;
      }
      steps_.erase(steps_.begin());
    }
    return {};
  }

  // containerd takes the tar only if it has the diff ID of the image's config.
  Result<> Rebuild(const ListedPatch& patch) {
    store_.DropPartialBlob(patch.diff_id);
    const auto writer = store_.OpenWriter(patch.diff_id, patch.tar_bytes);
    if (!writer || (*writer)->IsPresent()) return WithoutValue(writer);
    // The write begins at the tar's end if containerd has it for another namespace, or has yet to collect it.
    (*writer)->StartOver();
    BlobReader reader(store_.Socket(), patch.blob.digest);
    auto applied = store_.Inside(patch.base, [&] {
      FilesAtRoot files;
      return patch::Apply([&] { return reader.Next(); }, files, patch.tar_bytes,
                          [&](std::string_view bytes) { return (*writer)->Write(bytes); });
    });
    if (!applied) return applied;
    const Result<bool> is_right = (*writer)->Commit();
    if (!is_right || *is_right) return WithoutValue(is_right);
    return Invalid("it does not give the layer, so either it or the old image is damaged");
  }

  Result<> KeepForPeers() {
    if (!permits_.Current().is_for_site) return {};
    if (!order_.keeps_for_peers) {
      if (fetcher_.HasUsedRegistry())
        reporter_.Note("downloaded for itself alone, because its agent has no `share`");
      return {};
    }
    std::vector<std::string> blobs = used_patches_;
    for (const Image::Layer& layer : image_.layers) blobs.push_back(layer.blob.digest);
    return store_.KeepForPeers(order_.image, blobs);
  }

  const pull::PullOrder& order_;
  const PrivateKey key_;
  const Permits& permits_;
  registry::Http& http_;
  registry::RateLimits& limits_;
  Reporter& reporter_;
  Store store_;
  BlobFetcher fetcher_;
  std::optional<registry::Repository> images_;
  std::optional<registry::Repository> own_patches_;  // If they are not beside the image.
  Image image_;
  std::vector<Step> steps_;  // The lowest first.
  std::vector<std::string> used_patches_;
};

}  // namespace

void TransferImage(const pull::PullOrder& order, const Permits& permits) {
  registry::Http http(NodeSettings(), {});
  registry::RateLimits limits;
  Reporter reporter(http);
  const Result<std::string> socket = containerd::FindSocket(order.sockets);
  const Result<std::string> digest =
      socket ? ImageTransfer(order, *socket, permits, http, limits, reporter).Run() : socket;
  pull::PullReport& report = reporter.Report();
  report.extent.disk_bytes = 0;
  report.digest = digest.value_or("");
  if (!digest) report.failure = digest.error();
  report.is_rate_limited = !digest && limits.HasAny();
  reporter.Send();
}

}  // namespace edgejobs::transfer
