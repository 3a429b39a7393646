#pragma once

#include <string>
#include <vector>

#include "common/registry/images.h"

// cosign's signatures of an image, made with a key: as a Sigstore bundle, or in the older form.
namespace edgejobs::registry {

// In PEM.
using CosignKeys = std::vector<std::string>;

// Each says whether one of the keys approves of exactly this digest. They take any bytes.
bool BundleApproves(std::string_view bundle, const std::string& digest, const CosignKeys& keys);
bool PayloadApproves(std::string_view payload, std::string_view signature, const std::string& digest,
                     const CosignKeys& keys);

// Whether the repository holds such a signature. It blocks, and fails only if asking again may help.
Result<bool> HasSignature(Repository& repository, const std::string& digest, const CosignKeys& keys);

}  // namespace edgejobs::registry
