#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "broker-bridge/cli/delta/scratch_file.h"
#include "common/registry/patch_list.h"

// What `delta` reads from a registry and writes to one. Every call blocks.
namespace edgejobs::cli {

// A name in a registry, with the image of each of its platforms.
struct RemoteImage {
  std::unique_ptr<registry::Repository> repository;
  std::vector<registry::Image> platforms;

  std::string Name() const { return repository->Name().ToText(); }
};

// It logs in as Docker does.
Result<std::unique_ptr<registry::Repository>> OpenRepository(registry::Http& http,
                                                             registry::RateLimits& limits,
                                                             const ImageName& name,
                                                             registry::Repository::Access access);
Result<RemoteImage> OpenImage(registry::Http& http, registry::RateLimits& limits, const ImageName& name);

// The layer's tar, checked against its diff ID. `on_progress` is told how many bytes of the blob have
// arrived.
Result<std::unique_ptr<ScratchFile>> DownloadTar(registry::Repository& repository,
                                                 const registry::Image::Layer& layer,
                                                 const std::function<void(int64_t)>& on_progress);

Result<bool> HasBlob(registry::Repository& repository, const registry::Blob& blob);
Result<registry::Blob> PushBlob(registry::Repository& repository, std::string media_type,
                                std::string_view content);
Result<> PushPatchList(registry::Repository& repository, const registry::Image& image,
                       const std::vector<registry::ListedPatch>& patches);

}  // namespace edgejobs::cli
