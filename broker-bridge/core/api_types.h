#pragma once

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/api/job.h"

// The core speaks of these on most lines, so it does so without their prefix.
namespace edgejobs::core {

using api::Confirmation;
using api::EdgeNode;
using api::EdgeNodeStatus;
using api::JobPhase;
using api::JobSnapshot;
using api::JobSpec;
using api::JobStatus;
using api::Labels;
using api::NodePhase;
using api::NodeStatus;
using api::OnFailure;
using api::Pause;
using api::Policy;
using api::ReasonCode;
using api::RegistryApi;
using api::Selection;
using api::Selector;
using api::Stage;
using api::StageProgress;
using api::Superseded;
using api::Tolerance;
using api::Work;
using api::Written;

}  // namespace edgejobs::core
