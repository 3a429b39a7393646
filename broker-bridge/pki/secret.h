#pragma once

#include <string>
#include <string_view>

#include "common/base/json.h"
#include "common/base/result.h"

// The fleet folder as a Kubernetes Secret, for a bridge and a broker that run in the cluster.
namespace edgejobs::pki {

inline constexpr std::string_view kSecretName = "edgejobs-fleet";
inline constexpr std::string_view kSecretNamespace = "edgejobs";

// The content of each file, by its name.
using Files = StringMap;

// The fleet's own files, and nothing else that lies in the folder. mosquitto.conf is left out, since it holds
// the paths of one machine.
Result<Files> ReadFiles(const std::string& dir);

// Whether both are copies of one fleet's folder, however old.
bool AreOneFleet(const Files& ours, const Files& theirs);

// The value of a Secret's `data`.
Json SecretDataOf(const Files& files);
Files FilesOf(JsonView secret);

// The same files give the same text.
std::string FormatSecret(const Files& files, std::string_view name_space);

}  // namespace edgejobs::pki
