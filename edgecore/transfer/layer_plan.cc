#include "edgecore/transfer/layer_plan.h"

#include <algorithm>

namespace edgejobs::transfer {
namespace {

// About the most that gzip can reach.
constexpr int64_t kCompressionMax = 1100;

// Most wanted first. A manifest that names no platform fits any.
std::vector<registry::Platform> PlatformsFor(std::string_view architecture, std::string_view machine) {
  std::vector<registry::Platform> platforms;
  if (architecture == "arm64") platforms.push_back({"arm64"});
  if (architecture.starts_with("arm")) {
    const int highest =
        machine.starts_with("armv") && machine.size() > 4 ? std::clamp(machine[4] - '0', 5, 8) : 8;
    for (int version = highest; version >= 5; --version)
      platforms.push_back({"arm", fmt::format("v{}", version)});
  } else {
    platforms.push_back({std::string(architecture)});
  }
  if (architecture == "amd64") platforms.push_back({"386"});
  platforms.emplace_back();
  return platforms;
}

}  // namespace

const registry::ListedManifest* ChooseManifest(const std::vector<registry::ListedManifest>& listed,
                                               std::string_view architecture, std::string_view machine) {
  for (const registry::Platform& platform : PlatformsFor(architecture, machine)) {
    const auto found = std::ranges::find(listed, platform, &registry::ListedManifest::platform);
    if (found != listed.end()) return &*found;
  }
  return nullptr;
}

Result<std::optional<registry::ListedPatch>> ChoosePatch(const registry::Image::Layer& layer,
                                                         const std::vector<registry::ListedPatch>& patches,
                                                         const std::set<std::string>& bases) {
  std::optional<registry::ListedPatch> best;
  bool has_oversized = false;
  for (const registry::ListedPatch& patch : patches) {
    if (patch.diff_id != layer.diff_id || !bases.contains(patch.base)) continue;
    if (patch.blob.size >= layer.blob.size || patch.tar_bytes > kCompressionMax * layer.blob.size) {
      has_oversized = true;
    } else if (!best || patch.blob.size < best->blob.size) {
      best = patch;
    }
  }
  if (!best && has_oversized) return Invalid("it is too large for its layer");
  return best;
}

}  // namespace edgejobs::transfer
