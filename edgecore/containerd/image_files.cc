#include "edgecore/containerd/image_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "common/base/clock.h"
#include "common/base/files.h"
#include "edgecore/containerd/mounts.h"
#include "edgecore/executors/pull/action.h"
#include "edgecore/executors/pull/platform.h"
#include "schemas/proto/snapshots.pb.h"

namespace edgejobs::containerd {
namespace {

namespace snapshots = ::containerd::services::snapshots::v1;

constexpr size_t kDirectoryFilesMax = 128;
// Always the same, so that a view that a crash left behind is removed by the next.
constexpr const char* kViewKey = "edgejobs-image-files";

using OpenFiles = std::vector<std::pair<std::string, Descriptor>>;

Result<> OpenAll(ImageFiles::Wanted wanted, OpenFiles& files) {
  const auto names = NamesIn(wanted.files_in);
  if (!names) return Forward(names);
  if (names->size() > kDirectoryFilesMax)
    return Invalid("the image's {} has over {} files", wanted.files_in, kDirectoryFilesMax);
  for (const std::string& name : *names) wanted.files.push_back(fmt::format("{}/{}", wanted.files_in, name));
  for (const mode_t type : {S_IFREG, S_IFDIR}) {
    for (const std::string& path : type == S_IFREG ? wanted.files : wanted.directories) {
      struct stat status {};
      if (stat(path.c_str(), &status) != 0 || (status.st_mode & S_IFMT) != type)
        return type == S_IFREG ? Invalid("the image has no regular file {}", path)
                               : Invalid("the image has no directory {}", path);
      if (!files.emplace_back(path, open(path.c_str(), O_RDONLY | O_CLOEXEC)).second)
        return SystemError("read the image's", path);
    }
  }
  return {};
}

// Runs `inside` on a thread whose root is the snapshot, and then `after`, while the view still exists.
Result<> WithView(BlockingClient& client, const ImageFiles::View& wanted,
                  const std::function<Result<>()>& inside, const std::function<Result<>()>& after) {
  const auto remove_view = [&] {
    snapshots::RemoveSnapshotRequest request;
    request.set_snapshotter(wanted.snapshotter);
    request.set_key(wanted.key);
    static_cast<void>(client.Call<snapshots::RemoveSnapshotResponse>(
        "containerd.services.snapshots.v1.Snapshots/Remove", request));
  };
  remove_view();
  snapshots::ViewSnapshotRequest request;
  request.set_snapshotter(wanted.snapshotter);
  request.set_key(wanted.key);
  request.set_parent(wanted.snapshot);
  // Without this label, containerd's collector may take the view while we read.
  if (wanted.lease.empty())
    (*request.mutable_labels())["containerd.io/gc.root"] = FormatTime(ReadClocks().wall);
  const auto view = client.Call<snapshots::ViewSnapshotResponse>(
      "containerd.services.snapshots.v1.Snapshots/View", request, wanted.lease);
  Result<> outcome = WithoutValue(view);
  if (view) {
    std::vector<Mount> mounts;
    for (const snapshots::Mount& mount : view->mounts())
      mounts.push_back({mount.type(), mount.source(), {mount.options().begin(), mount.options().end()}});
    std::thread([&] {
      const Result<> entered = EnterSnapshot(mounts);
      outcome = entered ? inside() : Invalid("{}", entered.error().message);
    }).join();
  }
  if (outcome) outcome = after();
  remove_view();
  return outcome;
}

}  // namespace

Result<StoredImage> ImageFiles::Find(const std::string& image) {
  auto found = client_.Await<StoredImage>([&](Client& client, Client::Done<StoredImage> done) {
    return client.FindImage(image, std::move(done));
  });
  if (!found) return found;
  if (found->stage != StoredImage::Stage::kUnpacked)
    return Invalid("{} was removed from the node just after its pull", image);
  // An emulator is good enough for a container, and not for the device's own programs.
  if (const Result<> native = pull::CheckPlatform(*found); !native) return native.error().In(image);
  return found;
}

bool ImageFiles::KeepsCrashing() const { return client_.Crashes() > pull::kCrashesForgivenMax; }

Result<> ImageFiles::Read(const StoredImage& image, Wanted wanted, const Take& take) {
  OpenFiles files;
  const auto open_all = [&]() -> Result<> {
    const Result<> opened = OpenAll(std::move(wanted), files);
    return opened ? opened : Invalid("{}", opened.error().message);
  };
  const auto take_all = [&]() -> Result<> {
    for (const auto& [path, file] : files) {
      if (auto taken = take(path, file); !taken) return taken;
    }
    return {};
  };
  return WithView(client_, {image.snapshotter, image.layers.back().chain_id, kViewKey}, open_all, take_all);
}

Result<> ImageFiles::Inside(BlockingClient& client, const View& view, const std::function<Result<>()>& work) {
  return WithView(client, view, work, [] { return Result<>(); });
}

}  // namespace edgejobs::containerd
