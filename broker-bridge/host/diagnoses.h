#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "broker-bridge/core/schedule.h"
#include "broker-bridge/kube/client.h"
#include "common/protocol/messages.h"

namespace edgejobs::bridge {

// Fetches the diagnoses that operators ask for in an EdgeNode's status (see jobs/diagnosis_requests.h). All
// that counts is in that status, so the next leader goes on from there. A node that nobody asks about costs
// nothing.
class Diagnoses {
 public:
  Diagnoses(kube::Client& client, std::function<void(protocol::Message)> send);

  void OnEdgeNode(JsonView edge_node);
  void OnEdgeNodeDeleted(const std::string& node);
  // False if nobody waits for it.
  bool OnDiagnosis(const std::string& node, const protocol::Diagnosis& diagnosis);

 private:
  struct Case {
    std::string resource_version;
    std::string written_over;  // The version that our last write was fenced by. The watch brings the next.
    StringMap waiting;         // The state of each request that has no answer.
    std::string nonce;         // Empty while no request waits.
    int sends = 0;
    Instant send_at = kNever;
    std::optional<Json> answer;
    Instant expires_at;
  };

  void ServeDue();
  void Serve(const std::string& node, Case& open, Instant now);
  void Write(const std::string& node, Case& open, const Json& diagnosis);
  void ServeAt(const std::string& node, Instant due);

  kube::Client& client_;
  const std::function<void(protocol::Message)> send_;
  std::map<std::string, Case> cases_;
  core::Schedule<std::string> serve_at_;
  Timer wake_;
};

}  // namespace edgejobs::bridge
