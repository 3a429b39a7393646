#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "common/base/files.h"
#include "edgecore/containerd/blocking_client.h"

namespace edgejobs::containerd {

// Reads files out of an image that containerd has unpacked, without running it. Every call blocks, so it is
// for a thread other than the loop's, and needs root. Only an outage of containerd gives kUnavailable.
class ImageFiles {
 public:
  struct View {
    std::string snapshotter;
    std::string snapshot;
    std::string key;
    std::string lease;
  };
  struct Wanted {
    std::vector<std::string> files;
    std::string files_in;  // A directory whose files are wanted too, if the image has it.
    std::vector<std::string> directories;
  };
  using Take = std::function<Result<>(const std::string& path, const Descriptor& file)>;

  ImageFiles(std::vector<std::string> sockets, std::stop_token stop)
      : client_(std::move(sockets), std::move(stop)) {}

  // Fails unless the image is unpacked, and built for this node.
  Result<StoredImage> Find(const std::string& image);
  // Whether containerd has gone down so often that these calls may be the cause.
  bool KeepsCrashing() const;

  // Hands over each file and directory, open. Symbolic links in these paths resolve inside the image, but one
  // that is followed from such a directory would not.
  Result<> Read(const StoredImage& image, Wanted wanted, const Take& take);

  // Runs `work` on a thread whose root is the snapshot, read-only. Its view has this key, and the lease holds
  // it. With no lease, a view that a crash leaves stays until the key is used again.
  static Result<> Inside(BlockingClient& client, const View& view, const std::function<Result<>()>& work);

 private:
  BlockingClient client_;
};

}  // namespace edgejobs::containerd
