#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"

// The images that Kubernetes manifests and Compose files name.
namespace edgejobs::cli {

struct ManifestImages {
  std::vector<std::string> images;    // In the order of the files, with repeats. Each passes ParseImage.
  std::vector<std::string> warnings;  // One for each image that is left out.
  // What the pod specs name in imagePullSecrets: NAMESPACE/NAME, or NAME in an object with no namespace.
  std::set<std::string> secrets;
};

// Takes the containers and image volumes of every pod spec, in any kind of object, and the services of a
// Compose file. `source` is a file, a directory with all below it, or "-" for standard input. An error names
// the file and line. So that nothing is missed unnoticed, a source with no image is an error.
Result<ManifestImages> ReadManifestImages(const std::string& source);

// Whether `name` ends in .yaml, .yml or .json.
bool HasManifestExtension(std::string_view name);

}  // namespace edgejobs::cli
