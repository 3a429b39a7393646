#include "broker-bridge/api/required_crds.h"

#include <array>

#include "common/base/text.h"

namespace edgejobs::api {
namespace {

constexpr auto kJobFields = std::to_array<std::string_view>({"spec.rollout.offlineWaitSeconds",
                                                             "status.run",
                                                             "status.writeID",
                                                             "status.summary.progress",
                                                             "status.conditions",
                                                             "status.stopReason",
                                                             "status.task.contentHash",
                                                             "status.rollout.pause",
                                                             "status.unappliedEdit",
                                                             "status.nodeGroups.attempts",
                                                             "status.nodeStatus.reasonCode",
                                                             "status.nodeGroups.nodeNames",
                                                             "status.task.requires",
                                                             "status.identity",
                                                             "status.runID",
                                                             "status.restored",
                                                             "status.rollout.superseded",
                                                             "status.nodeGroups.keys",
                                                             "status.nodeStatus.key",
                                                             "status.packedNodes",
                                                             "spec.plan",
                                                             "status.cancelled",
                                                             "status.nodeStatus.repairs",
                                                             "status.task.restart"});
constexpr auto kEdgeNodeFields = std::to_array<std::string_view>(
    {"spec.publicKey", "status.online", "status.sharedJoinFile", "status.revoked", "status.diagnosis",
     "status.capabilities", "status.droppedMessages", "status.inventory", "status.authority"});
constexpr auto kRevocationFields = std::to_array<std::string_view>({"spec.publicKey"});
constexpr auto kNodeSetFields = std::to_array<std::string_view>({"spec.nodeNames"});

constexpr auto kNodePlanFields = std::to_array<std::string_view>({"status.revisions.author"});
constexpr auto kTokenFields = std::to_array<std::string_view>({"status.counted"});
constexpr auto kRequestFields = std::to_array<std::string_view>({"spec.denied"});

constexpr auto kRequiredCrds = std::to_array<RequiredCrd>({
    {"imageprepulljobs.operations.kubeedge.io", kJobFields},
    {"nodeupgradejobs.operations.kubeedge.io", kJobFields},
    {"configupdatejobs.operations.kubeedge.io", kJobFields},
    {"edgenodes.edgejobs.io", kEdgeNodeFields},
    {"revocations.edgejobs.io", kRevocationFields},
    {"nodesets.edgejobs.io", kNodeSetFields},
    {"nodeplans.edgejobs.io", kNodePlanFields},
    {"enrollmenttokens.edgejobs.io", kTokenFields},
    {"enrollmentrequests.edgejobs.io", kRequestFields},
});

bool HasField(JsonView schema, std::string_view path) {
  for (const std::string_view key : Split(path, '.')) {
    if (schema["items"].Exists()) schema = schema["items"];
    schema = schema["properties"][key];
  }
  return schema.Exists();
}

}  // namespace

std::span<const RequiredCrd> RequiredCrds() { return kRequiredCrds; }

// Every version counts, since a write through one that lacks a field erases it.
Result<> CheckCrd(const RequiredCrd& required, JsonView definition) {
  for (const JsonView version : definition["spec"]["versions"].Items()) {
    for (const std::string_view field : required.fields) {
      if (HasField(version["schema"]["openAPIV3Schema"], field)) continue;
      return Invalid("the CRD {} lacks {} in {}, so it is KubeEdge's or an older one", required.name, field,
                     version["name"].String());
    }
  }
  return {};
}

}  // namespace edgejobs::api
