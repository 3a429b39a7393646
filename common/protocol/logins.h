#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/crypto/keys.h"

namespace edgejobs::protocol {

// Credentials for a registry, as CRI takes them. Never logged, and never stored except sealed.
struct Login {
  std::vector<size_t> images;  // The places in the task's list of the images that it is for.
  std::string username;
  std::string password;
  std::string identity_token;
  std::string registry_token;

  bool operator==(const Login&) const = default;
};

// For each image, a node tries its logins in this order until one works.
using Logins = std::vector<Login>;

// The text to seal, or nothing for no logins. Refuses what would not fit in a task.
Result<std::string> WriteLogins(const Logins& logins);
Result<Logins> ReadLogins(std::string_view text);

// Empty input gives no logins.
Result<Logins> UnsealLogins(std::string_view sealed, const PrivateKey& node_key);

}  // namespace edgejobs::protocol
