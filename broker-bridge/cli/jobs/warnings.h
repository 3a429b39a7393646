#pragma once

#include <string>

#include "broker-bridge/api/plan_spec.h"
#include "broker-bridge/kube/client.h"

// Warnings about a spec that is valid, and probably not what its author means. They go to standard error.
// Where the cluster does not answer, or the user may not look, there is no warning and no failure.
namespace edgejobs::cli {

// If no selected node has the label of `perGroup`.
void WarnOfUnusedGroupLabel(kube::BlockingClient& client, const api::Selection& selection,
                            const api::PerGroup& per_group);

// A plan waits for nodes that it lacks, and is ready meanwhile, so a mistyped name or label would go unseen.
void WarnOfMissingNodes(kube::BlockingClient& client, const api::Selection& selection);

// For each plan that would undo the job on some of its nodes.
void WarnOfOpposingPlans(kube::BlockingClient& client, const api::RunSpec& job);

// What `step` keeps that `task` would change, if both had the same target: "the version v2.0.0". Else empty.
std::string WhatPlanKeeps(const api::PlanStep& step, const protocol::TaskSpec& task);

}  // namespace edgejobs::cli
