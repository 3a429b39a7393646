#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "broker-bridge/pki/fleet.h"
#include "common/base/result.h"
#include "common/flags/settings.h"

namespace edgejobs::cli {

// One client's credentials for a broker that someone else runs. What the user did not give is empty.
struct BrokerCredentials {
  std::string username;
  std::string password;
  std::optional<pki::KeyPair> certificate;
};

// The flags that give BrokerCredentials. A password comes only from a file, since a command line is public.
class BrokerCredentialFlags {
 public:
  // `whose` starts each line of help: "The bridge's".
  void Declare(Settings& command, std::string_view whose);

  Result<BrokerCredentials> Load() const;

 private:
  std::string username_;
  std::string password_file_;
  std::string certificate_file_;
  std::string key_file_;
};

// The certificates in a PEM file, without any key or note that it also holds.
Result<std::string> ReadCertificates(const std::string& path);

}  // namespace edgejobs::cli
