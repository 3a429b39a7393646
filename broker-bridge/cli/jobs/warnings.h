#pragma once

#include <string>

#include "broker-bridge/api/plan_spec.h"
#include "broker-bridge/kube/client.h"

// Warnings about a spec that is valid, and probably not what its author means. They go to standard error.
// Where the cluster does not answer, or the user may not look, there is no warning and no failure.
namespace edgejobs::cli {

// Of a label of groups or sites that no selected node has, and of each plan that would undo the job on some
// nodes.
void WarnOfJob(kube::BlockingClient& client, const api::JobSpec& job);

// Of such a label, and of nodes that are not enrolled. A plan waits for those, and is ready meanwhile, so a
// mistyped name or label would go unseen.
void WarnOfPlan(kube::BlockingClient& client, const api::PlanSpec& plan);

// Of the label alone, for a dry run, which shows the missing nodes itself.
void WarnOfUnusedLabels(kube::BlockingClient& client, const api::PlanSpec& plan);

// What `step` keeps that `task` would change, if both had the same target: "the version v2.0.0". Else empty.
std::string WhatPlanKeeps(const api::PlanStep& step, const protocol::TaskSpec& task);

}  // namespace edgejobs::cli
