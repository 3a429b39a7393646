#pragma once

#include "common/protocol/image_name.h"
#include "common/protocol/registry_credentials.h"

namespace edgejobs::cli {

// What `docker login` has stored for the image's registry: in config.json under $DOCKER_CONFIG or ~/.docker,
// or with the credential helper that this file names. It is empty if there is none.
Result<protocol::RegistryCredentials> FindDockerLogin(const ImageName& image);

}  // namespace edgejobs::cli
