#pragma once

#include <string>
#include <vector>

#include "common/registry/repository.h"

// Where containerd would go for a registry's images, by its config and its hosts.toml files. The adapter for
// toml++.
namespace edgejobs::transfer {

// The config file of the containerd at this socket, as far as that can be told.
std::string FindContainerdConfig(const std::string& socket);

// The mirrors, and then the registry itself. A config that does not exist names no mirror.
Result<std::vector<registry::Host>> ReadRegistryHosts(const std::string& containerd_config,
                                                      std::string_view containerd_version,
                                                      const std::string& registry);

}  // namespace edgejobs::transfer
