#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "broker-bridge/api/enrollment.h"
#include "broker-bridge/core/nodes/credential_rotator.h"
#include "broker-bridge/core/nodes/edge_node_controller.h"

namespace edgejobs::core {

// Decides what becomes of a device that asks with a token. It first takes one of the token's uses, by a
// fenced write that names the request. Only once the watch shows that does it create the request, or the
// EdgeNode. The device asks until an EdgeNode has its key, so nothing else needs to outlast a crash.
class EnrollmentController {
 public:
  // For each token: those that are recorded, denied ones too, and those on their way.
  static constexpr size_t kRequestsMax = 2000;

  EnrollmentController(Context& context, const EdgeNodeController& nodes)
      : context_(context), nodes_(nodes) {}

  void OnKeys(const FleetKeys& keys);
  // From the watches. An object that is gone, or cannot be read, has no value.
  void OnToken(const std::string& name, std::optional<api::Token> token);
  void OnRequest(const std::string& name, std::optional<api::EnrollmentRequest> request);
  void OnNodeChanged() { is_due_ = is_due_ || !requests_.empty(); }
  // No request that the broker has kept may bring the node back.
  void OnEdgeNodeDeleted() { challenge_.clear(); }

  // Null unless a token that is not revoked has this fingerprint.
  const PublicKey* KeyOfToken(const std::string& fingerprint) const;
  // For one that such a key has signed, while the watches are current. False if the device's own key has not.
  bool OnEnroll(const std::string& node, const protocol::Enroll& ask);
  void OnWritten(const WriteEnrollment& write, const Result<>& written);
  void OnIssued(const IssueJoinFile& issue, const Result<std::string>& join_file);

  void Advance();
  Instant NextWake() const { return is_due_ ? std::max(quiet_until_, context_.now.instant) : kNever; }

 private:
  struct Token {
    api::Token stored;
    std::map<std::string, api::EnrollmentRequest> asking;  // Those that have no object yet.
    std::string written_over;  // The resource version that the latest count is to replace.
  };

  // Why it can go no further for now, or nothing.
  std::string Hindrance(const Token& token, const api::EnrollmentRequest& request) const;
  std::string NoteOn(const std::string& node) const;
  bool IsEnrolled(const api::EnrollmentRequest& request) const;
  void Answer(const std::string& node, const protocol::Enroll& ask, protocol::Enrollment::State state,
              std::string text);
  void Record(Token& token);
  void CountUses(Token& token, const std::vector<std::string>& names);
  void Write(WriteEnrollment write);

  Context& context_;
  const EdgeNodeController& nodes_;
  std::map<std::string, std::shared_ptr<const PrivateKey>> signers_;  // These two by fingerprint.
  std::map<std::string, Token> tokens_;
  std::map<std::string, api::EnrollmentRequest> requests_;
  std::map<std::string, size_t> requests_by_token_;
  std::set<std::pair<WriteEnrollment::Step, std::string>> in_flight_;
  std::string challenge_;
  bool is_due_ = false;
  Instant quiet_until_;
  int failures_ = 0;
};

}  // namespace edgejobs::core
