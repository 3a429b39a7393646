#include "common/registry/patch_list.h"

#include "common/base/text.h"

namespace edgejobs::registry {
namespace {

constexpr const char* kDiffIdKey = "io.edgejobs.patch.diff-id";
constexpr const char* kTarBytesKey = "io.edgejobs.patch.tar-size";
constexpr const char* kBaseKey = "io.edgejobs.patch.base-chain-id";
constexpr const char* kBaseNameKey = "io.edgejobs.patch.base-name";

}  // namespace

std::string PatchListTag(const Image& image) {
  return "edgejobs-patches-" + image.config.substr(image.config.find(':') + 1, 64);
}

Result<std::vector<ListedPatch>> GetPatchList(Repository& repository, const Image& image) {
  std::vector<ListedPatch> patches;
  const auto list = GetDocument(repository, PatchListTag(image));
  if (!list) return IsNotFound(list) ? Result<std::vector<ListedPatch>>(patches) : Forward(list);
  for (const JsonView entry : list->content["layers"].Items()) {
    const auto blob = ReadBlob(entry);
    if (!blob || blob->media_type != kPatchType || patches.size() == kPatchesMax) continue;
    const JsonView notes = entry["annotations"];
    ListedPatch patch{*blob, notes[kDiffIdKey].String(),
                      ParseInteger(notes[kTarBytesKey].String()).value_or(0), notes[kBaseKey].String(),
                      notes[kBaseNameKey].String()};
    if (IsDigest(patch.diff_id) && IsDigest(patch.base) && patch.tar_bytes > 0)
      patches.push_back(std::move(patch));
  }
  return patches;
}

Json WritePatchList(const std::vector<ListedPatch>& patches) {
  const auto write = [](const ListedPatch& patch) {
    return ToJson(patch.blob)
        .Set("annotations", StringMap{{kDiffIdKey, patch.diff_id},
                                      {kTarBytesKey, std::to_string(patch.tar_bytes)},
                                      {kBaseKey, patch.base},
                                      {kBaseNameKey, patch.base_name}});
  };
  const Blob config{kPatchListType, DigestOfBytes(kPatchListConfig), std::ssize(kPatchListConfig)};
  return Json::Object({{"schemaVersion", 2},
                       {"mediaType", kManifestType},
                       {"config", ToJson(config)},
                       {"layers", Json::ArrayOf(patches, write)}});
}

}  // namespace edgejobs::registry
