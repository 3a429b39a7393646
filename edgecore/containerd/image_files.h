#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "common/base/files.h"
#include "edgecore/containerd/client.h"

namespace edgejobs::containerd {

// Reads files out of an image that containerd has unpacked, without running it. Every call blocks, so it is
// for a thread other than the loop's, and needs root. Only an outage of containerd gives kUnavailable.
class ImageFiles {
 public:
  using Take = std::function<Result<>(const std::string& path, const Descriptor& file)>;

  ImageFiles(std::vector<std::string> sockets, std::stop_token stop)
      : stop_(std::move(stop)),
        give_up_(loop_, [this] { loop_.Stop(); }),
        client_(loop_, std::move(sockets)) {}

  // Fails unless the image is unpacked, and built for this node.
  Result<StoredImage> Find(const std::string& image);
  // Whether containerd has gone down so often that these calls may be the cause.
  bool KeepsCrashing() const;

  // Hands over each path as an open regular file, and then all that is in `directory`, if the image has one
  // by that name. Symbolic links resolve inside the image.
  Result<> Read(const StoredImage& image, std::vector<std::string> paths, const std::string& directory,
                const Take& take);

 private:
  // Starts a call, and waits for its answer.
  template <typename T>
  Result<T> Await(const std::function<std::unique_ptr<pull::Pending>(Client::Done<T>)>& start);
  template <typename Response, typename Request>
  Result<Response> Call(std::string_view method, const Request& request);

  std::stop_token stop_;
  EventLoop loop_;
  Timer give_up_;
  Client client_;
};

}  // namespace edgejobs::containerd
