#pragma once

#include <map>
#include <optional>
#include <string>

#include "broker-bridge/core/context.h"
#include "broker-bridge/core/nodes/edge_node_status_writer.h"
#include "broker-bridge/core/schedule.h"

namespace edgejobs::core {

// Fetches the diagnoses and logs that operators ask for in an EdgeNode's status (see api/edge_node.h). All
// that counts is in that status, so the next leader goes on from there. A node that nobody asks about costs
// nothing.
class DiagnosisCollector {
 public:
  DiagnosisCollector(Context& context, EdgeNodeStatusWriter& statuses)
      : context_(context), statuses_(statuses) {}

  void OnEdgeNode(const api::EdgeNodeSnapshot& snapshot);
  void OnEdgeNodeDeleted(const std::string& node);
  // False if nobody waits for it.
  bool OnDiagnosis(const std::string& node, const protocol::Diagnosis& diagnosis);

  void Advance();
  Instant NextWake() const { return serve_at_.Earliest(); }

 private:
  // A node's requests for logs are served one at a time, and first. All its others share one answer.
  struct Requests {
    StringMap waiting;  // The state of each that is being served.
    std::optional<protocol::Diagnose> for_logs;
    std::string nonce;  // Empty while none waits.
    int sends = 0;
    Instant send_at = kNever;
    std::optional<Json> answer;
    Instant expires_at;
  };

  void Serve(const std::string& node, Requests& requests);

  Context& context_;
  EdgeNodeStatusWriter& statuses_;
  std::map<std::string, Requests> nodes_;
  Schedule<std::string> serve_at_;
};

}  // namespace edgejobs::core
