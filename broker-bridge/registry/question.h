#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/protocol/image_name.h"
#include "common/protocol/registry_credentials.h"

namespace edgejobs::registry {

// An image to look up, and the logins to try for it.
struct Question {
  ImageName image;
  protocol::RegistryCredentials logins;
};

// Asks each image's own registry, with the logins that name the image's place.
Result<std::vector<Question>> QuestionsFor(const std::vector<std::string>& images,
                                           const protocol::RegistryCredentials& logins);

// Asks as KubeEdge's registryAPI does: for "<host>/<image>", with `token`, if any, as the bearer token. If an
// image names a registry, `host` takes its place.
Result<std::vector<Question>> QuestionsAt(std::string_view host, const std::string& token,
                                          const std::vector<std::string>& images);

}  // namespace edgejobs::registry
