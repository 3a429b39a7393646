#pragma once

#include <string>

#include "schemas/proto/cri.pb.h"
#include "schemas/proto/images.pb.h"

// What several of the calls to containerd share. Only for this folder's source files, since it is protobuf's.
namespace edgejobs::containerd {

namespace cri = ::runtime::v1;
namespace images = ::containerd::services::images::v1;

inline constexpr const char* kImageStatus = "runtime.v1.ImageService/ImageStatus";
inline constexpr const char* kGetImage = "containerd.services.images.v1.Images/Get";
// The metadata that makes containerd's own services show what CRI and the kubelet see.
inline constexpr const char* kKubeletNamespace = "containerd-namespace: k8s.io";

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

}  // namespace edgejobs::containerd
