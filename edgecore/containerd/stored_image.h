#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "edgecore/executors/pull/runtime.h"

namespace edgejobs::containerd {

// The one that CRI unpacks images with.
struct Snapshotter {
  std::string name;
  std::string directory;
};

// All that containerd has under an image's name. Its parts belong together even if the tag moves meanwhile.
struct StoredImage : pull::ImageState {
  struct Layer {
    std::string media_type;
    std::string digest;
    int64_t size = 0;
    std::string diff_id;   // The digest of its tar.
    std::string chain_id;  // The name of its snapshot.
  };

  std::vector<std::string> digests;  // Of each manifest or index that it came by.
  std::string manifest;              // The digest of the one for this node's platform.
  std::string config;
  std::string snapshotter;
  std::vector<Layer> layers;  // The lowest first.
  size_t unpacked_layers = 0;
};

// One layer, whose blob is in the content store, and whose parent is unpacked.
struct LayerToUnpack {
  std::string snapshotter;
  StoredImage::Layer layer;
  std::string parent;  // A chain ID, or empty.
  // If set, this directory's file system is synced before the snapshot counts. That blocks.
  std::string sync_directory;
};

}  // namespace edgejobs::containerd
