#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "broker-bridge/pki/certificates.h"
#include "common/base/json.h"
#include "common/base/result.h"

// The fleet directory as a Kubernetes Secret, for a bridge and a broker that run in the cluster.
namespace edgejobs::pki {

inline constexpr std::string_view kSecretName = "edgejobs-fleet";
inline constexpr std::string_view kSecretNamespace = "edgejobs";

// The content of each file, by its name.
using Files = StringMap;

// The fleet's own files, and nothing else that lies in the directory. mosquitto.conf is left out, since it
// holds the paths of one machine.
Result<Files> ReadFiles(const std::string& dir);

// Whether both are copies of one fleet's directory, however old.
bool AreOneFleet(const Files& ours, const Files& theirs);

// The value of a Secret's `data`.
Json SecretDataOf(const Files& files);
Files FilesOf(JsonView secret);

// The same files give the same text.
std::string FormatSecret(const Files& files, std::string_view name_space);

struct Merged {
  Files files;  // The files that commands can change, as both copies should now have them.
  std::vector<std::string> errors;  // One for each such file that could not be merged.
};

// Merges two copies of one fleet's files, such as an operator's directory and the Secret, and loses no
// revocation, signing key, CA, renewal or observer of either. `theirs` may be empty. ca.crl also gains
// `revoked`.
Merged Merge(const Files& ours, const Files& theirs, const Serials& revoked);

// What ca.crl lists. A missing or damaged one lists nothing.
Serials RevokedIn(const Files& files);

}  // namespace edgejobs::pki
