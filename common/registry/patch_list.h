#pragma once

#include <string>
#include <vector>

#include "common/registry/images.h"

// The OCI artifact that lists an image's patches. docs/reference/patches.md describes it.
namespace edgejobs::registry {

inline constexpr const char* kPatchType = "application/vnd.edgejobs.patch.v1+xz";
inline constexpr const char* kPatchListType = "application/vnd.edgejobs.patches.v1+json";
// The artifact's config.
inline constexpr std::string_view kPatchListConfig = "{}";
inline constexpr size_t kPatchesMax = 1024;

struct ListedPatch {
  Blob blob;
  std::string diff_id;  // Of the layer that it rebuilds.
  int64_t tar_bytes = 0;
  std::string base;       // The chain ID of the top layer of the image whose files it needs.
  std::string base_name;  // Only for people.
};

// The config names an image whichever index or registry it is in, and however its layers are compressed.
std::string PatchListTag(const Image& image);

// Empty if the image has none. It leaves out entries that it cannot read, such as those of a later format.
Result<std::vector<ListedPatch>> GetPatchList(Repository& repository, const Image& image);
Json WritePatchList(const std::vector<ListedPatch>& patches);

}  // namespace edgejobs::registry
