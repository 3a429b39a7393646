#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/registry/patch_list.h"

// What a node must fetch for an image. It only decides.
namespace edgejobs::transfer {

// Which of an index's manifests containerd takes, if it is built for `architecture` as the agent is.
// `machine` is the kernel's, such as "armv7l". Null if none.
const registry::ListedManifest* ChooseManifest(const std::vector<registry::ListedManifest>& listed,
                                               std::string_view architecture, std::string_view machine);

// The smallest patch for the layer among those whose base the node has. Gives an error if the only ones are
// of no use: as large as the layer, or for a tar that no layer of that size can hold.
Result<std::optional<registry::ListedPatch>> ChoosePatch(const registry::Image::Layer& layer,
                                                         const std::vector<registry::ListedPatch>& patches,
                                                         const std::set<std::string>& bases);

}  // namespace edgejobs::transfer
