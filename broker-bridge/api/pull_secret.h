#pragma once

#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/protocol/logins.h"

namespace edgejobs::api {

// The logins in a Kubernetes Secret that apply to `images`, which are named as the user wrote them.
//
// A Secret that works for a pod (.dockerconfigjson or .dockercfg) is matched to each image by the kubelet's
// rules, most specific login first. KubeEdge's flat form is for its `server_address`, or else for every
// image. A login that matches no image is left out, so the result may be empty. An error quotes nothing from
// the data.
Result<protocol::Logins> LoginsFor(JsonView secret, const std::vector<std::string>& images);

}  // namespace edgejobs::api
