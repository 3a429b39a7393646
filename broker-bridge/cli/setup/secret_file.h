#pragma once

#include <string>

#include "broker-bridge/pki/secret.h"
#include "common/flags/settings.h"

namespace edgejobs::cli {

// Where the fleet's Secret belongs.
class SecretFlags {
 public:
  // Declares `-n, --namespace`.
  void Declare(Settings& command);

  bool NamesNamespace() const { return !name_space_.empty(); }
  std::string Namespace() const {
    return NamesNamespace() ? name_space_ : std::string(pki::kSecretNamespace);
  }

 private:
  std::string name_space_;
};

// Saves the manifest of the Secret as a private file. It replaces only an earlier export of the same fleet.
Result<> SaveSecret(const std::string& path, const pki::Files& files, const std::string& name_space);

}  // namespace edgejobs::cli
