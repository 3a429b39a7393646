#include "edgecore/containerd/image_files.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "common/folders.h"
#include "common/json.h"
#include "common/text.h"
#include "edgecore/containerd/cri.h"
#include "edgecore/containerd/replies.h"
#include "edgecore/containerd/sockets.h"
#include "schemas/proto/snapshots.pb.h"

namespace edgejobs::containerd {
namespace {

namespace snapshots = ::containerd::services::snapshots::v1;

constexpr Duration kDeadline = 60s;
constexpr size_t kFolderFilesMax = 128;
// Always the same, so that a view that a crash left behind is removed by the next.
constexpr const char* kViewKey = "edgejobs-image-files";
// Any folder will do, since no other thread sees the mount.
constexpr const char* kMountPoint = "/proc";

// Makes the image the calling thread's root. Its mount ends with the thread and the last open file, so not
// even a crash can leave it behind.
Result<> EnterImage(const snapshots::Mount& view) {
  const bool is_folder = view.type() == "bind";
  if (unshare(is_folder ? CLONE_FS : CLONE_NEWNS) != 0) return SystemError("mount", "the image");
  if (!is_folder) {
    std::vector<std::string> options(view.options().begin(), view.options().end());
    std::erase(options, "ro");
    if (mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount(view.source().c_str(), kMountPoint, view.type().c_str(), MS_RDONLY | MS_NODEV | MS_NOSUID,
              Join(options, ",").c_str()) != 0) {
      return SystemError("mount", "the image");
    }
  }
  const char* root = is_folder ? view.source().c_str() : kMountPoint;
  if (chdir(root) != 0 || chroot(".") != 0) return SystemError("enter the image at", root);
  return {};
}

Result<> OpenInside(const snapshots::Mount& view, std::vector<std::string>& paths, const std::string& folder,
                    std::vector<Descriptor>& files) {
  if (auto entered = EnterImage(view); !entered) return entered;
  const auto names = NamesIn(folder);
  if (!names) return Forward(names);
  if (names->size() > kFolderFilesMax)
    return Invalid("the image's {} has over {} files", folder, kFolderFilesMax);
  for (const std::string& name : *names) paths.push_back(fmt::format("{}/{}", folder, name));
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
                  const std::string& folder, const ImageFiles::Take& take) {
  if (view.mounts_size() != 1)
    return Invalid("containerd's snapshotter needs {} mounts for the image, not one", view.mounts_size());
  std::vector<Descriptor> files;
  Result<> opened;
  std::thread([&] { opened = OpenInside(view.mounts(0), paths, folder, files); }).join();
  if (!opened) return Invalid("{}", opened.error().message);
  for (size_t place = 0; place < paths.size(); ++place) {
    if (auto taken = take(paths[place], files[place]); !taken) return taken;
  }
  return {};
}

}  // namespace

template <typename Response, typename Request>
Result<Response> ImageFiles::Call(std::string method, const Request& request) {
  const auto socket = FindSocket(sockets_);
  if (!socket) return Forward(socket);
  Result<std::string> reply = Invalid("the agent is stopping");
  const auto call = grpc_.Call({.socket = *socket,
                                .method = std::move(method),
                                .message = request.SerializeAsString(),
                                .metadata = {kKubeletNamespace},
                                .deadline = kDeadline},
                               [&](GrpcReply answer) {
                                 reply = Interpret(std::move(answer), *socket);
                                 loop_.Stop();
                               });
  const std::stop_callback on_stop(stop_, [this] { loop_.Stop(); });
  loop_.Run();
  if (!reply) return Forward(reply);
  Response response;
  if (!response.ParseFromString(*reply)) return Invalid("containerd's reply cannot be read");
  return response;
}

Result<ImageFiles::Image> ImageFiles::Find(const std::string& image) {
  cri::ImageStatusRequest request = StatusRequest(image);
  request.set_verbose(true);
  const auto status = Call<cri::ImageStatusResponse>(kImageStatus, request);
  if (!status) return Forward(status);
  if (!status->has_image()) return Invalid("{} was removed from the node just after its pull", image);

  Image found;
  for (const std::string& reference : status->image().repo_digests()) {
    found.digests.push_back(reference.substr(reference.find('@') + 1));
  }
  if (const auto info = status->info().find("info"); info != status->info().end()) {
    found.chain_id = Json::Parse(info->second).value_or(Json())["chainID"].String();
  }
  if (found.chain_id.empty()) return Invalid("containerd does not say which snapshot holds {}", image);
  return found;
}

Result<> ImageFiles::Read(const Image& image, std::vector<std::string> paths, const std::string& folder,
                          const Take& take) {
  const auto snapshotter = FindSnapshotter();
  if (!snapshotter) return Forward(snapshotter);
  const auto remove_view = [&] {
    snapshots::RemoveSnapshotRequest request;
    request.set_snapshotter(*snapshotter);
    request.set_key(kViewKey);
    static_cast<void>(Call<snapshots::RemoveSnapshotResponse>(
        "containerd.services.snapshots.v1.Snapshots/Remove", request));
  };
  remove_view();

  snapshots::ViewSnapshotRequest request;
  request.set_snapshotter(*snapshotter);
  request.set_key(kViewKey);
  request.set_parent(image.chain_id);
  // Without this label, containerd's collector may take the view while we read.
  (*request.mutable_labels())["containerd.io/gc.root"] = FormatTime(ReadClocks().wall);
  const auto view =
      Call<snapshots::ViewSnapshotResponse>("containerd.services.snapshots.v1.Snapshots/View", request);
  Result<> taken = view ? TakeFrom(*view, std::move(paths), folder, take) : Forward(view);
  remove_view();
  return taken;
}

Result<std::string> ImageFiles::FindSnapshotter() {
  const auto info = Call<cri::ImageFsInfoResponse>(kImageFsInfo, cri::ImageFsInfoRequest());
  if (!info) return Forward(info);
  return info->image_filesystems().empty() ? ""
                                           : SnapshotterOf(info->image_filesystems(0).fs_id().mountpoint());
}

}  // namespace edgejobs::containerd
