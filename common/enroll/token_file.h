#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/enroll/join_file.h"

namespace edgejobs {

// What any number of devices need to ask for enrolment. It is a secret. docs/tasks/tokens.md gives the
// format.
struct TokenFile {
  std::string name;
  PrivateKey key;
  PublicKey bridge_key;
  protocol::Topics topics;
  mqtt::BrokerAccess broker;              // Its key is that of every seat.
  std::vector<std::string> certificates;  // By seat. At least one.
};

std::string FormatTokenFile(const TokenFile& token);
// Tells a token from a join file.
bool IsToken(std::string_view bytes);
// An error names the cause and quotes no secret.
Result<TokenFile> ParseTokenFile(std::string_view bytes);

}  // namespace edgejobs
