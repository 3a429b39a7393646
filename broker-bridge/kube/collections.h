#pragma once

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/job.h"
#include "broker-bridge/kube/request.h"

namespace edgejobs::kube {

inline Collection JobsOf(protocol::Kind kind) {
  return {std::string(api::kJobApiVersion), api::PluralOf(kind)};
}
inline Collection EdgeNodes() { return {std::string(api::kEdgeNodeApiVersion), "edgenodes"}; }
inline Collection Revocations() { return {std::string(api::kEdgeNodeApiVersion), "revocations"}; }
inline Collection Tokens() { return {std::string(api::kEdgeNodeApiVersion), "enrollmenttokens"}; }
inline Collection EnrollmentRequests() {
  return {std::string(api::kEdgeNodeApiVersion), "enrollmentrequests"};
}
inline Collection NodePlans() { return {std::string(api::kEdgeNodeApiVersion), "nodeplans"}; }
inline Collection NodeSets() { return {std::string(api::kEdgeNodeApiVersion), "nodesets"}; }

}  // namespace edgejobs::kube
