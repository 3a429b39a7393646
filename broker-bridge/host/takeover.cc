#include "broker-bridge/host/takeover.h"

#include <algorithm>

#include "broker-bridge/api/job.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/log.h"

namespace edgejobs::bridge {
namespace {

constexpr Duration kTakeoverRetryAfter = 2s;
constexpr const char* kExplanation =
    "KubeEdge began this job, so EdgeJobs leaves it as it is. Set spec.rollout.retry to 1 to run it on the "
    "nodes that have not succeeded.";

}  // namespace

Takeover::Takeover(kube::Client& client, EventWriter& events)
    : client_(client), events_(events), timer_(client.Loop(), [this] { SendChores(); }) {}

void Takeover::OnJob(const api::JobSnapshot& snapshot, JsonView metadata) {
  const protocol::JobRef& job = snapshot.ref;
  std::vector<std::string> finalizers = metadata["finalizers"].Strings();
  if (snapshot.deleting &&
      std::erase(finalizers, fmt::format("kubeedge.io/{}-controller", InfoOf(job.kind).lower_case)) > 0) {
    const Json kept =
        Json::Object({{"resourceVersion", snapshot.resource_version}, {"finalizers", finalizers}});
    chores_[job] =
        kube::MergePatch(kube::JobsOf(job.kind), job.name, Json::Object({{"metadata", kept}})).MetadataOnly();
  } else if (snapshot.begun_by_kubeedge && !snapshot.deleting) {
    // Restored without its status, it would look like a new job.
    if (api::NeedsAnnotation(snapshot)) {
      const Json patch = api::AnnotationPatch(job, snapshot.resource_version);
      chores_[job] = kube::MergePatch(kube::JobsOf(job.kind), job.name, patch).MetadataOnly();
    }
    if (explained_.insert(job).second) {
      log::Info("{} {} was begun by KubeEdge, and is left as it is", InfoOf(job.kind).name, job.name);
      events_.WriteOnce({job, "BegunByKubeEdge", /*warning=*/false, kExplanation});
    }
  }
  if (!timer_.IsSet()) SendChores();
}

void Takeover::OnJobDeleted(const protocol::JobRef& job) {
  chores_.erase(job);
  explained_.erase(job);
}

void Takeover::SendChores() {
  if (sending_ || chores_.empty()) return;
  sending_ = true;
  const auto chore = chores_.extract(chores_.begin());
  client_.Send(chore.mapped(), [this, job = chore.key(),
                                request = chore.mapped()](const Result<Json>& reply) {
    sending_ = false;
    // After a conflict the watch is about to bring a newer job.
    if (reply || reply.error().kind == ErrorKind::kConflict || reply.error().kind == ErrorKind::kNotFound) {
      return SendChores();
    }
    log::Warning("cannot take over {} {}: {}", InfoOf(job.kind).name, job.name, reply.error().message);
    if (reply.error().kind != ErrorKind::kUnavailable) return SendChores();
    chores_.try_emplace(job, request);
    timer_.SetAfter(kTakeoverRetryAfter);
  });
}

}  // namespace edgejobs::bridge
