#pragma once

#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/protocol/registry_credentials.h"

namespace edgejobs::api {

// The registry credentials in a Kubernetes Secret that apply to `images`, which are named as the user wrote
// them.
//
// A Secret that works for a pod (.dockerconfigjson or .dockercfg) is matched to each image by the kubelet's
// rules, most specific entry first. KubeEdge's flat form is for its `server_address`, or else for every
// image. An entry that matches no image is left out, so the result may be empty. An error quotes nothing from
// the data.
Result<protocol::RegistryCredentials> CredentialsFor(JsonView secret, const std::vector<std::string>& images);

}  // namespace edgejobs::api
