#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/api/edge_node.h"

// EnrollmentTokens, and the EnrollmentRequests that wait for an operator.
namespace edgejobs::api {

// On an EdgeNode: the name of the token by which it came.
inline constexpr std::string_view kTokenAnnotation = "edgejobs.io/token";
inline constexpr const char* kKubernetesNodeNote =
    "it would get the labels of the Kubernetes Node of this name";
inline constexpr int64_t kTokenUsesMax = 1'000'000;

struct TokenSpec {
  PublicKey key;
  int64_t uses = 0;
  std::optional<WallTime> expires;
  Labels labels;
  bool auto_approve = false;
  std::string authority;  // The CA of its certificates, as AuthorityOf gives it.

  bool HasExpired(WallTime now) const { return expires && *expires <= now; }
};

struct Token {
  std::string name;
  std::string resource_version;
  TokenSpec spec;
  int64_t used = 0;
  std::vector<std::string> counted;  // The names of the latest requests that have taken a use.
};

Json WriteToken(const std::string& name, const TokenSpec& spec);
// Fails for one that is being deleted, or has no valid key.
Result<Token> ReadToken(JsonView object);
// A merge patch for its status, which its resource version fences.
Json TokenStatusPatch(const Token& token);

struct EnrollmentRequest {
  std::string node;
  PublicKey key;
  std::string token;
  std::string token_fingerprint;
  Labels labels;  // The token's.
  StringMap device;
  std::string note;  // Why it needs more than a plain approval, or was not approved by itself.
  bool denied = false;
  std::string uid;

  // The node's name and the key's fingerprint, so that a repeat has the same.
  std::string Name() const;
};

Json WriteRequest(const EnrollmentRequest& request);
// Fails for one that has no valid key, or another name than its own.
Result<EnrollmentRequest> ReadRequest(JsonView object);

}  // namespace edgejobs::api
