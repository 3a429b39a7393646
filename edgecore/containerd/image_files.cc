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
// A stopped read must still remove its view, which would keep the image's layers on the disk.
constexpr Duration kStopGrace = 500ms;
// Always the same, so that a view that a crash left behind is removed by the next.
constexpr const char* kViewKey = "edgejobs-image-files";

Result<> OpenInside(const std::vector<Mount>& mounts, std::vector<std::string>& paths,
                    const std::string& directory, std::vector<Descriptor>& files) {
  if (auto entered = EnterSnapshot(mounts); !entered) return entered;
  const auto names = NamesIn(directory);
  if (!names) return Forward(names);
  if (names->size() > kDirectoryFilesMax)
    return Invalid("the image's {} has over {} files", directory, kDirectoryFilesMax);
  for (const std::string& name : *names) paths.push_back(fmt::format("{}/{}", directory, name));
  for (const std::string& path : paths) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
      return Invalid("the image has no regular file {}", path);
    }
    if (!files.emplace_back(open(path.c_str(), O_RDONLY | O_CLOEXEC)))
      return SystemError("read the image's", path);
  }
  return {};
}

Result<> TakeFrom(const snapshots::ViewSnapshotResponse& view, std::vector<std::string> paths,
                  const std::string& directory, const ImageFiles::Take& take) {
  std::vector<Mount> mounts;
  for (const snapshots::Mount& mount : view.mounts())
    mounts.push_back({mount.type(), mount.source(), {mount.options().begin(), mount.options().end()}});
  std::vector<Descriptor> files;
  Result<> opened;
  std::thread([&] { opened = OpenInside(mounts, paths, directory, files); }).join();
  if (!opened) return Invalid("{}", opened.error().message);
  for (size_t place = 0; place < paths.size(); ++place) {
    if (auto taken = take(paths[place], files[place]); !taken) return taken;
  }
  return {};
}

}  // namespace

template <typename T>
Result<T> ImageFiles::Await(const std::function<std::unique_ptr<pull::Pending>(Client::Done<T>)>& start) {
  Result<T> outcome = Invalid("the agent is stopping");
  const auto call = start([&](Result<T> answer) {
    outcome = std::move(answer);
    loop_.Stop();
  });
  const std::stop_callback on_stop(stop_, [this] { loop_.Post([this] { give_up_.SetAfter(kStopGrace); }); });
  loop_.Run();
  return outcome;
}

template <typename Response, typename Request>
Result<Response> ImageFiles::Call(std::string_view method, const Request& request) {
  return Await<Response>(
      [&](Client::Done<Response> done) { return client_.Ask<Response>(method, request, std::move(done)); });
}

Result<StoredImage> ImageFiles::Find(const std::string& image) {
  auto found = Await<StoredImage>(
      [&](Client::Done<StoredImage> done) { return client_.FindImage(image, std::move(done)); });
  if (!found) return found;
  if (found->stage != StoredImage::Stage::kUnpacked)
    return Invalid("{} was removed from the node just after its pull", image);
  // An emulator is good enough for a container, and not for the device's own programs.
  if (const Result<> native = pull::CheckPlatform(*found); !native) return native.error().In(image);
  return found;
}

bool ImageFiles::KeepsCrashing() const { return client_.Crashes() > pull::kCrashesForgivenMax; }

Result<> ImageFiles::Read(const StoredImage& image, std::vector<std::string> paths,
                          const std::string& directory, const Take& take) {
  const auto remove_view = [&] {
    snapshots::RemoveSnapshotRequest request;
    request.set_snapshotter(image.snapshotter);
    request.set_key(kViewKey);
    static_cast<void>(Call<snapshots::RemoveSnapshotResponse>(
        "containerd.services.snapshots.v1.Snapshots/Remove", request));
  };
  remove_view();

  snapshots::ViewSnapshotRequest request;
  request.set_snapshotter(image.snapshotter);
  request.set_key(kViewKey);
  request.set_parent(image.layers.back().chain_id);
  // Without this label, containerd's collector may take the view while we read.
  (*request.mutable_labels())["containerd.io/gc.root"] = FormatTime(ReadClocks().wall);
  const auto view =
      Call<snapshots::ViewSnapshotResponse>("containerd.services.snapshots.v1.Snapshots/View", request);
  Result<> taken = view ? TakeFrom(*view, std::move(paths), directory, take) : Forward(view);
  remove_view();
  return taken;
}

}  // namespace edgejobs::containerd
