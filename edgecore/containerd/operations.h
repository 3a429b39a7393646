#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "edgecore/containerd/client.h"
#include "schemas/proto/cri.pb.h"
#include "schemas/proto/images.pb.h"

// The operations that take several calls to containerd, and what they share. Each does what the Client's
// method that starts it says. Only for this directory's source files, since it includes protobuf.
namespace edgejobs::containerd {

namespace cri = ::runtime::v1;
namespace images = ::containerd::services::images::v1;

inline constexpr const char* kImageStatus = "runtime.v1.ImageService/ImageStatus";
inline constexpr const char* kGetImage = "containerd.services.images.v1.Images/Get";
// The metadata that makes containerd's own services show what CRI and the kubelet see.
inline constexpr const char* kKubeletNamespace = "containerd-namespace: k8s.io";

// The label of a lease that keeps an image's blobs for peers. Its value is the hash of the image's
// StoredName.
inline constexpr const char* kShareLabel = "edgejobs.io/share";
inline constexpr const char* kExpiryLabel = "containerd.io/gc.expire";

inline cri::ImageStatusRequest StatusRequest(const std::string& image) {
  cri::ImageStatusRequest request;
  request.mutable_image()->set_image(image);
  return request;
}

// `name` is as StoredName gives it.
inline images::GetImageRequest GetRequest(const std::string& name) {
  images::GetImageRequest request;
  request.set_name(name);
  return request;
}

// Work that takes several calls to containerd, one after the other.
class CallChain : public pull::Pending {
 protected:
  explicit CallChain(Client& client) : client_(client) {}

  // Cancels the call before it, if that is still open.
  template <typename Response, typename Request>
  void Ask(std::string_view method, const Request& request, Client::Done<Response> done) {
    call_ = client_.Ask<Response>(method, request, std::move(done));
  }

  Client& client_;
  std::unique_ptr<pull::Pending> call_;
};

// names.cc
std::unique_ptr<pull::Pending> StartTagging(Client& client, EventLoop& loop, const std::string& source,
                                            const std::string& tag, Client::Done<void> done);
std::unique_ptr<pull::Pending> StartPinning(Client& client, EventLoop& loop, const std::string& image,
                                            Client::Done<bool> done);
std::unique_ptr<pull::Pending> StartPinSync(Client& client, EventLoop& loop, Client::Done<bool> done);
std::unique_ptr<pull::Pending> StartListing(Client& client,
                                            Client::Done<std::vector<runner::DatedImage>> done);
// removal.cc
std::unique_ptr<pull::Pending> StartRemoval(Client& client, const std::string& image,
                                            const std::vector<std::string>& wanted, Client::Done<bool> done);
// unpack.cc
std::unique_ptr<pull::Pending> StartUnpacking(Client& client, const std::string& image,
                                              const std::string& lease, Client::Done<void> done);
std::unique_ptr<pull::Pending> StartLayerUnpacking(Client& client, LayerToUnpack layer,
                                                   const std::string& lease, Client::Done<void> done);

// stored_image.cc
std::unique_ptr<pull::Pending> StartSnapshotterSearch(Client& client, Client::Done<Snapshotter> done);
std::unique_ptr<pull::Pending> StartInspection(Client& client, const std::string& image,
                                               Client::Done<StoredImage> done);
// download.cc
std::unique_ptr<pull::Download> NewLeasedDownload(Client& client, std::set<std::string>& leases_in_use,
                                                  std::string_view image);

}  // namespace edgejobs::containerd
