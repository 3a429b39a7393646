#pragma once

#include <string>
#include <vector>

#include "common/registry/images.h"
#include "edgecore/executors/pull/helper_lines.h"
#include "edgecore/transfer/content_store.h"

// A registry as this node's containerd would use it.
namespace edgejobs::transfer {

registry::Settings NodeSettings();
Result<std::vector<registry::Host>> HostsFor(const pull::PullOrder& order, Store& store,
                                             const std::string& registry);
Result<registry::ListedManifest> ManifestForThisNode(const std::vector<registry::ListedManifest>& listed);

}  // namespace edgejobs::transfer
