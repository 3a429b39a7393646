#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/crypto/keys.h"

namespace edgejobs::protocol {

// One way to authenticate to a registry, as CRI takes them. Never logged, and never stored except sealed.
struct RegistryCredential {
  std::vector<size_t> images;  // The places in the task's list of the images that it is for.
  std::string username;
  std::string password;
  std::string identity_token;
  std::string registry_token;

  bool operator==(const RegistryCredential&) const = default;
};

// For each image, a node tries its credentials in this order until one works.
using RegistryCredentials = std::vector<RegistryCredential>;

// The text to seal, or nothing for no credentials. Refuses what would not fit in a task.
Result<std::string> WriteCredentials(const RegistryCredentials& credentials);
Result<RegistryCredentials> ReadCredentials(std::string_view text);

// Empty input gives no credentials.
Result<RegistryCredentials> UnsealCredentials(std::string_view sealed, const PrivateKey& node_key);

}  // namespace edgejobs::protocol
