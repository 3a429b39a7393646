#include "broker-bridge/cli/setup/enroll_commit.h"

#include <unistd.h>

#include <algorithm>

#include "broker-bridge/api/edge_node.h"
#include "broker-bridge/cli/setup/new_files.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/files.h"

namespace edgejobs::cli {
namespace {

using Step = Enrollment::Step;

bool ChangesCluster(const Enrollment& enrollment) {
  return enrollment.step == Step::kCreate || enrollment.step == Step::kReplace;
}

kube::Request Creation(const Enrollment& enrollment) {
  StringMap labels = enrollment.node.labels;
  labels.insert({{std::string(api::kEdgeLabel), ""}, {"node-role.kubernetes.io/agent", ""}});
  return kube::Create(kube::EdgeNodes(),
                      Json::Object({
                          {"apiVersion", api::kEdgeNodeApiVersion},
                          {"kind", "EdgeNode"},
                          {"metadata", Json::Object({{"name", enrollment.node.name}, {"labels", labels}})},
                          {"spec", Json::Object({{"publicKey", enrollment.key.ToText()}})},
                      }))
      .Strict();
}

// The old key is the fence. A resourceVersion would not do, since the bridge writes the status meanwhile.
kube::Request Replacement(const Enrollment& enrollment, const EnrolledNode& old) {
  const auto operation = [](const char* verb, const std::string& path, Json value) {
    return Json::Object({{"op", verb}, {"path", path}, {"value", std::move(value)}});
  };
  Json patch = Json::Array({operation("test", "/spec/publicKey", old.key_text),
                            operation("replace", "/spec/publicKey", enrollment.key.ToText())});
  // One by one, so that a label which someone has set meanwhile stays. JSON Pointer writes "/" as "~1".
  if (old.labels.empty()) patch.Add(operation("add", "/metadata/labels", Json::Object()));
  for (const auto& [key, value] : enrollment.node.labels) {
    std::string pointer = key;
    if (const size_t slash = pointer.find('/'); slash != std::string::npos) pointer.replace(slash, 1, "~1");
    patch.Add(operation("add", "/metadata/labels/" + pointer, value));
  }
  return kube::JsonPatch(kube::EdgeNodes(), enrollment.node.name, patch).Strict();
}

}  // namespace

Result<> SavePendingFiles(const std::vector<Enrollment>& plan, const JoinMaker& maker) {
  std::vector<PrivateText> files;
  for (const Enrollment& enrollment : plan) {
    if (enrollment.step == Step::kNone) continue;
    auto text = maker.Make(enrollment);
    if (!text) return Forward(text);
    files.push_back({enrollment.node.PendingPath(), *std::move(text)});
  }
  return ReplaceFiles(files);
}

Result<> RevokeOldKeys(const std::vector<Enrollment>& plan, const Register& known,
                       const kube::Access& access) {
  std::vector<Json> revocations;
  for (const Enrollment& enrollment : plan) {
    if (enrollment.step != Step::kReplace) continue;
    const EnrolledNode& old = known.nodes.at(enrollment.node.name);
    if (old.key) revocations.push_back(RevocationOfNode(enrollment.node.name, *old.key, old.labels));
  }
  return CreateRevocations(access, revocations);
}

Result<> WriteEdgeNodes(std::vector<Enrollment>& plan, const Register& known, const kube::Access& access) {
  std::vector<kube::Request> requests;
  for (const Enrollment& enrollment : plan) {
    if (enrollment.step == Step::kCreate) requests.push_back(Creation(enrollment));
    if (enrollment.step == Step::kReplace)
      requests.push_back(Replacement(enrollment, known.nodes.at(enrollment.node.name)));
  }
  const std::vector<Result<>> outcomes = SendAll(access, requests);
  if (std::ranges::all_of(outcomes, [](const Result<>& outcome) { return outcome.has_value(); })) return {};

  // A write that failed may have landed, and so may a late one of an interrupted run.
  const auto now = ReadRegister(access);
  Result<> first_failure;
  std::vector<Enrollment> written;
  auto outcome = outcomes.begin();
  for (const Enrollment& enrollment : plan) {
    const Candidate& node = enrollment.node;
    const Result<> sent = ChangesCluster(enrollment) ? *outcome++ : Result<>();
    if (sent || (now && now->IsEnrolledWith(node.name, enrollment.key))) {
      written.push_back(enrollment);
    } else if (now && sent.error().kind != ErrorKind::kUnavailable) {
      unlink(node.PendingPath().c_str());
      if (first_failure) first_failure = sent.error().In("the cluster refused the EdgeNode " + node.name);
    } else if (first_failure) {
      first_failure = sent.error().In(fmt::format(
          "cannot tell whether {} is enrolled; run the same command again, and it takes the key from {}",
          node.name, node.PendingPath()));
    }
  }
  const size_t left = plan.size() - written.size();
  plan = std::move(written);
  if (left <= 1) return first_failure;
  return first_failure.error().In(fmt::format("{} nodes are left to do", left));
}

Result<> NameJoinFiles(const std::vector<Enrollment>& plan) {
  for (const Enrollment& enrollment : plan) {
    if (enrollment.step == Step::kNone) continue;
    const Candidate& node = enrollment.node;
    const std::string pending = node.PendingPath();
    if (enrollment.overwrites) unlink(node.path.c_str());
    if (auto moved = MoveFile(pending, node.path); !moved) {
      return moved.error().In(
          fmt::format("{} is enrolled, but its join file is still {}", node.name, pending));
    }
  }
  return plan.empty() ? Result<>() : SyncFolderOf(plan.front().node.path);
}

}  // namespace edgejobs::cli
