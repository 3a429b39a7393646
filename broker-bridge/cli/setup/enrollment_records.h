#pragma once

#include <map>
#include <string>
#include <vector>

#include "broker-bridge/api/enrollment.h"
#include "broker-bridge/kube/access.h"
#include "broker-bridge/kube/request.h"
#include "broker-bridge/pki/certificates.h"

// What the cluster records of who is enrolled and who is revoked.
namespace edgejobs::cli {

struct EnrolledNode {
  std::string key_text;
  std::optional<PublicKey> key;  // Unset if the text is not a valid key.
  StringMap labels;
  std::string time_zone;
  std::string authority;  // As in its status.
};

struct EnrollmentRecords {
  std::map<std::string, EnrolledNode> nodes;
  pki::Serials revoked;
  // For each node that has had a key revoked, its labels and time zone at the latest revocation.
  std::map<std::string, EnrolledNode> revoked_nodes;

  const EnrolledNode* Find(const std::string& name) const;
  bool IsRevoked(const PublicKey& key) const { return revoked.contains(pki::SerialOfNode(key)); }
  bool IsEnrolledWith(const std::string& name, const PublicKey& key) const;
};

// These fail with kNotFound if the CRDs are missing. ReadRevocations leaves `nodes` empty.
Result<EnrollmentRecords> ReadEnrollmentRecords(const kube::Access& access);
Result<EnrollmentRecords> ReadRevocations(const kube::Access& access);
Result<std::vector<api::Token>> ReadTokens(const kube::Access& access);
Result<std::vector<api::EnrollmentRequest>> ReadRequests(const kube::Access& access);

// Creates the EdgeNode, or gives the one in `records` the new key, labels and time zone.
kube::Request WriteNodeRequest(const api::NewNode& node, const EnrollmentRecords& records);

Json RevocationOfToken(const api::Token& token);
Json RevocationOfNode(const std::string& name, const PublicKey& key, const EnrolledNode& node);
Json RevocationOfObserver(const std::string& name);
// One that exists already counts as created.
Result<> CreateRevocations(const kube::Access& access, const std::vector<Json>& revocations);

// Sends several at a time, and gives each one's outcome. Once the cluster has failed to answer one, the rest
// fail in the same way without being sent.
std::vector<Result<>> SendAll(const kube::Access& access, const std::vector<kube::Request>& requests);

}  // namespace edgejobs::cli
