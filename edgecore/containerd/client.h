#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "common/protocol/inventory.h"
#include "edgecore/containerd/grpc.h"
#include "edgecore/containerd/stored_image.h"
#include "edgecore/executors/pull/runtime.h"

namespace edgejobs::containerd {

// The name under which containerd keeps an image: with its digest, or else its tag, or else "latest".
std::string StoredName(const std::string& image);

// The response, or an error by Runtime's rules: kUnavailable only if containerd itself is away.
Result<std::string> Interpret(GrpcReply reply, const std::string& socket);

// containerd as a Runtime: the adapter for protobuf. Images go through CRI, so they land in the namespace
// that the kubelet uses, by way of the mirrors and certificates that containerd is configured with.
class Client : public pull::Runtime {
 public:
  // Uses the first of `sockets` that listens. Once CRI has answered on one it keeps to it, so that images
  // do not go to a second runtime while the first restarts.
  Client(EventLoop& loop, std::vector<std::string> sockets) : loop_(loop), sockets_(std::move(sockets)) {}

  int64_t Crashes() const override { return crashes_; }
  pull::FailureCause CauseOf(const Error& error) const override;
  std::unique_ptr<pull::Pending> InspectImage(const std::string& image, Done<pull::ImageState> done) override;
  std::unique_ptr<pull::Pending> UnpackImage(const std::string& image, const std::string& lease,
                                             Done<void> done) override;
  std::unique_ptr<pull::Pending> PullImage(const std::string& image,
                                           const protocol::RegistryCredential& credential,
                                           const std::string& lease, Done<void> done) override;
  std::unique_ptr<pull::Download> NewDownload(const std::string& image) override;
  std::unique_ptr<pull::Pending> FindDigest(const std::string& image, Done<std::string> done) override;
  std::unique_ptr<pull::Pending> TagImage(const std::string& source, const std::string& tag,
                                          Done<void> done) override;
  std::unique_ptr<pull::Pending> PinImage(const std::string& image, Done<bool> done) override;
  std::unique_ptr<pull::Pending> SyncPins(Done<bool> done) override;
  std::unique_ptr<pull::Pending> RemoveImage(const std::string& image, const std::vector<std::string>& wanted,
                                             Done<bool> done) override;
  std::unique_ptr<pull::Pending> FindImageDirectory(Done<std::string> done) override;
  std::unique_ptr<pull::Pending> ListDownloads(Done<pull::Downloads> done) override;

  std::unique_ptr<pull::Pending> ListImages(Done<std::vector<runner::DatedImage>> done) override;
  const std::vector<std::string>& Sockets() const override { return sockets_; }

  // The lease holds the snapshot, and takes along what a failure leaves.
  std::unique_ptr<pull::Pending> UnpackLayer(LayerToUnpack layer, const std::string& lease, Done<void> done);
  // "containerd 2.1.4".
  std::unique_ptr<pull::Pending> FindVersion(Done<std::string> done);
  std::unique_ptr<pull::Pending> FindImage(const std::string& image, Done<StoredImage> done);
  std::unique_ptr<pull::Pending> FindSnapshotter(Done<Snapshotter> done);
  // Reads a manifest or a config from the content store.
  std::unique_ptr<pull::Pending> ReadJson(const std::string& digest, Done<Json> done);

  // Makes a call in the kubelet's namespace. `method` is like "runtime.v1.ImageService/ImageStatus". It must
  // be a quick one, unless it writes under a `lease`.
  template <typename Response, typename Request>
  std::unique_ptr<pull::Pending> Ask(std::string_view method, const Request& request, Done<Response> done,
                                     const std::string& lease = "") {
    return Query(method, request.SerializeAsString(), lease,
                 [done = std::move(done)](Result<std::string> reply) {
                   if (!reply) return done(Forward(reply));
                   Response response;
                   if (!response.ParseFromString(*reply))
                     return done(Invalid("containerd's reply cannot be read"));
                   done(std::move(response));
                 });
  }

 private:
  std::unique_ptr<pull::Pending> Query(std::string_view method, std::string message, const std::string& lease,
                                       Done<std::string> done);
  std::unique_ptr<pull::Pending> Call(GrpcRequest request, Done<std::string> done);
  void NoteAnswer(const std::string& socket);
  void NoteFailure(const Error& error, bool cut_off);

  EventLoop& loop_;
  std::vector<std::string> sockets_;
  std::set<std::string> leases_in_use_;
  int64_t crashes_ = 0;
  enum class Health { kUntried, kUp, kDown } health_ = Health::kUntried;
};

}  // namespace edgejobs::containerd
