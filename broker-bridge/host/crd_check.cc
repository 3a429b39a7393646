#include "broker-bridge/host/crd_check.h"

#include <array>
#include <span>

#include "broker-bridge/kube/client.h"
#include "common/base/log.h"
#include "common/base/text.h"

namespace edgejobs::bridge {
namespace {

constexpr Duration kCrdCheckRetryAfter = 500ms;

constexpr auto kJobFields = std::to_array<std::string_view>(
    {"spec.rollout.offlineWaitSeconds", "status.run", "status.writeID", "status.summary.progress",
     "status.conditions", "status.stopReason", "status.task.contentHash", "status.rollout.pause",
     "status.unappliedEdit", "status.nodeGroups.attempts", "status.nodeStatus.reasonCode",
     "status.nodeGroups.nodeNames", "status.task.requires", "status.identity", "status.runID",
     "status.restored", "status.rollout.superseded", "status.nodeGroups.keys", "status.nodeStatus.key"});
constexpr auto kEdgeNodeFields =
    std::to_array<std::string_view>({"spec.publicKey", "status.online", "status.sharedJoinFile",
                                     "status.revoked", "status.diagnosis", "status.capabilities"});
constexpr auto kRevocationFields = std::to_array<std::string_view>({"spec.publicKey"});

struct Needed {
  std::string_view name;
  std::span<const std::string_view> fields;
};

constexpr auto kNeeded = std::to_array<Needed>({
    {"imageprepulljobs.operations.kubeedge.io", kJobFields},
    {"nodeupgradejobs.operations.kubeedge.io", kJobFields},
    {"configupdatejobs.operations.kubeedge.io", kJobFields},
    {"edgenodes.edgejobs.io", kEdgeNodeFields},
    {"revocations.edgejobs.io", kRevocationFields},
});

bool HasField(JsonView schema, std::string_view path) {
  for (const std::string_view key : Split(path, '.')) {
    if (schema["items"].Exists()) schema = schema["items"];
    schema = schema["properties"][key];
  }
  return schema.Exists();
}

// Every version counts, since a write through one that lacks a field erases it.
Result<> CheckFields(const Needed& needed, JsonView definition) {
  for (const JsonView version : definition["spec"]["versions"].Items()) {
    for (const std::string_view field : needed.fields) {
      if (HasField(version["schema"]["openAPIV3Schema"], field)) continue;
      return Invalid("the CRD {} lacks {} in {}, so it is KubeEdge's or an older one: {}", needed.name, field,
                     version["name"].String(), kube::kCrdAdvice);
    }
  }
  return {};
}

}  // namespace

CrdCheck::CrdCheck(kube::Client& client, std::function<void(Result<>)> on_done)
    : client_(client), on_done_(std::move(on_done)), retry_(client.Loop(), [this] { AskNext(); }) {
  AskNext();
}

void CrdCheck::AskNext() {
  client_.Send(kube::Get({"apiextensions.k8s.io/v1", "customresourcedefinitions"}, kNeeded.at(checked_).name),
               [this](const Result<Json>& definition) { OnReply(definition); });
}

void CrdCheck::OnReply(const Result<Json>& definition) {
  const Needed& needed = kNeeded.at(checked_);
  if (!definition && definition.error().kind == ErrorKind::kNotFound) {
    return on_done_(Invalid("the CRD {} is not installed: {}", needed.name, kube::kCrdAdvice));
  }
  if (!definition) {
    // An API server that has only just started refuses requests that it will soon allow.
    const bool denied = definition.error().kind == ErrorKind::kDenied;
    if (!std::exchange(warned_, true)) {
      log::Warning("waiting for the API server: {}{}", definition.error().message,
                   denied ? fmt::format("; {}", kube::kRbacAdvice) : "");
    }
    return retry_.SetAfter(kCrdCheckRetryAfter);
  }
  if (auto checked = CheckFields(needed, *definition); !checked) return on_done_(checked);
  ++checked_ == kNeeded.size() ? on_done_({}) : AskNext();
}

}  // namespace edgejobs::bridge
