#include "edgecore/transfer/node_registry.h"

#include <sys/utsname.h>

#include "edgecore/host/process.h"
#include "edgecore/transfer/layer_plan.h"
#include "edgecore/transfer/registry_hosts.h"

namespace edgejobs::transfer {

registry::Settings NodeSettings() {
  return {.follows_plain_http = true,
          .program = "the node",
          .ca_advice = "name the registry's CA in containerd's hosts.toml",
          .insecure_list = "containerd's hosts.toml"};
}

Result<std::vector<registry::Host>> HostsFor(const pull::PullOrder& order, Store& store,
                                             const std::string& registry) {
  const std::string& chosen = order.containerd_config;
  return ReadRegistryHosts(chosen.empty() ? FindContainerdConfig(store.Socket()) : chosen, store.Version(),
                           registry);
}

Result<registry::ListedManifest> ManifestForThisNode(const std::vector<registry::ListedManifest>& listed) {
  utsname kernel{};
  uname(&kernel);
  const registry::ListedManifest* chosen = ChooseManifest(listed, edgecore::kArchitecture, kernel.machine);
  if (chosen == nullptr) return Invalid("the image has no manifest for linux/{}", edgecore::kArchitecture);
  return *chosen;
}

}  // namespace edgejobs::transfer
