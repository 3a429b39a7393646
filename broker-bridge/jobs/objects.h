#pragma once

#include <string>

#include "broker-bridge/jobs/status_writer.h"
#include "broker-bridge/rollout/effects.h"
#include "broker-bridge/rollout/roster.h"
#include "broker-bridge/rollout/snapshot.h"

// Whole Kubernetes objects, to and from the engine's types.
namespace edgejobs::jobs {

// Both served versions have one schema, so the bridge needs only this one.
inline constexpr std::string_view kJobApiVersion = "operations.kubeedge.io/v1alpha2";
inline constexpr std::string_view kEdgeNodeApiVersion = "edgejobs.io/v1";
inline constexpr std::string_view kIdentityAnnotation = "edgejobs.io/identity";

std::string PluralOf(protocol::Kind kind);

rollout::JobSnapshot ReadJob(protocol::Kind kind, JsonView job);

// The body of a PUT to the job's status. The API server keeps the stored spec.
std::string StatusUpdate(const rollout::WriteStatus& write, size_t listed_nodes_max, bool v1alpha1 = false);

// The merge patch that performs the effect.
Json AnnotationPatch(const rollout::AnnotateJob& annotate);

Result<rollout::Device> ReadDevice(JsonView edge_node);
rollout::DeviceStatus ReadDeviceStatus(JsonView edge_node);
// A merge patch for an EdgeNode's status.
Json DeviceStatusPatch(const rollout::DeviceStatus& status);

}  // namespace edgejobs::jobs
