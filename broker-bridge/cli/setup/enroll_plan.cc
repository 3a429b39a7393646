#include "broker-bridge/cli/setup/enroll_plan.h"

#include <algorithm>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/enroll/join_file.h"

namespace edgejobs::cli {
namespace {

using Step = Enrollment::Step;

constexpr size_t kErrorsShownMax = 10;

// Unset if there is no such file.
Result<std::optional<JoinDocument>> ReadExistingJoinFile(const std::string& path, const std::string& node) {
  if (!Exists(path)) return std::optional<JoinDocument>();
  const auto bytes = ReadFile(path);
  auto document = bytes ? ParseJoinDocument(*bytes) : Forward(bytes);
  if (!document)
    return Invalid("{} exists, and is not a join file; remove it, or choose another output", path);
  if (document->node != node) {
    return Invalid("{} exists, and is {} of {}; choose another output", path,
                   path.ends_with(".pending") ? "from an unfinished enrollment" : "the join file",
                   document->node);
  }
  return std::optional(*std::move(document));
}

class Planner {
 public:
  Planner(const std::vector<NodeToEnroll>& nodes, const EnrollmentRecords& records, IfEnrolled if_enrolled)
      : records_(records), if_enrolled_(if_enrolled), replacing_(if_enrolled == IfEnrolled::kReplace) {
    for (const auto& [name, node] : records.nodes) {
      if (node.key) key_owners_[node.key->ToText()] = name;
    }
    // Files are renamed only after the cluster has the keys, so the run that left this one got that far.
    resumes_renaming_ = std::ranges::any_of(nodes, [&](const NodeToEnroll& node) {
      const auto pending = ReadExistingJoinFile(node.PendingPath(), node.name).value_or(std::nullopt);
      return pending && records.IsEnrolledWith(node.name, pending->public_key);
    });
  }

  Result<Enrollment> Plan(const NodeToEnroll& node) {
    auto enrollment = ChooseKey(node);
    if (!enrollment) return enrollment;
    const auto written = ReadExistingJoinFile(node.path, node.name);
    if (!written) return Forward(written);
    const std::optional<JoinDocument>& file = *written;
    const auto finished = file ? IsFinished(*enrollment, file->public_key) : false;
    if (!finished) return Forward(finished);
    const auto step = *finished ? Step::kNone : ChooseStep(*enrollment);
    if (!step) return Forward(step);
    enrollment->step = *step;
    enrollment->overwrites = file.has_value();
    if (const auto kept = records_.revoked_nodes.find(node.name);
        replacing_ && *step == Step::kCreate && kept != records_.revoked_nodes.end()) {
      enrollment->node.labels.insert(kept->second.labels.begin(), kept->second.labels.end());
      if (node.time_zone.empty()) enrollment->node.time_zone = kept->second.time_zone;
    }
    return enrollment;
  }

 private:
  // Takes the key of the device's request, or else that of an interrupted run, or else a new one.
  Result<Enrollment> ChooseKey(const NodeToEnroll& node) {
    const auto earlier = ReadExistingJoinFile(node.PendingPath(), node.name);
    if (!earlier) return Forward(earlier);
    const std::optional<JoinDocument>& pending = *earlier;
    const bool resumes = pending && !records_.IsRevoked(pending->public_key);
    if (resumes && (node.request ? node.request->node_key != pending->public_key : !pending->node_key)) {
      return Invalid(
          "{} is from an unfinished enrollment with another key; repeat that command, or remove the file",
          node.PendingPath());
    }
    if (!node.request) {
      const PrivateKey key = resumes && pending->node_key ? *pending->node_key : PrivateKey::Generate();
      return Enrollment{node, Step::kNone, key.Public(), key};
    }
    const PublicKey& key = node.request->node_key;
    if (records_.IsRevoked(key)) {
      return Invalid(
          "the key in the request of {0} is revoked; on the device, run `edgejobs-edgecore request {0} "
          "--new-keys`",
          node.name);
    }
    if (const std::string& holder = key_owners_.emplace(key.ToText(), node.name).first->second;
        holder != node.name) {
      return Invalid(
          "the key in the request of {0} belongs to {1}; on a cloned device, run `edgejobs-edgecore request "
          "{0} --new-keys`",
          node.name, holder);
    }
    return Enrollment{node, Step::kNone, key};
  }

  // Whether an existing join file, which has the key `written`, is the finished result. If not, it may be
  // replaced.
  Result<bool> IsFinished(const Enrollment& enrollment, const PublicKey& written) const {
    const NodeToEnroll& node = enrollment.node;
    if (records_.IsRevoked(written)) return false;
    if (!records_.IsEnrolledWith(node.name, written)) {
      if (node.request && written == enrollment.key) return false;
      return Invalid("{} exists, and may be another device's join file; remove it, or choose another output",
                     node.path);
    }
    if (node.request) return written == enrollment.key;
    if (!replacing_) return true;
    if (Exists(node.PendingPath()) || !records_.revoked_nodes.contains(node.name)) return false;
    if (resumes_renaming_) return true;
    // Either guess could be wrong: one would cut off the new device, and the other leave a stolen one in.
    return Invalid(
        "{0} has the key that an earlier --replace gave {1}, so that replacement is finished. To replace "
        "this key too, first run `kubectl edgejobs revoke {1}`",
        node.path, node.name);
  }

  Result<Step> ChooseStep(const Enrollment& enrollment) const {
    const std::string& name = enrollment.node.name;
    const EnrolledNode* enrolled = records_.Find(name);
    if (enrolled == nullptr) {
      if (!replacing_ || records_.revoked_nodes.contains(name)) return Step::kCreate;
      return Invalid("{} is not enrolled, so there is no key to replace; leave out --replace", name);
    }
    if (enrolled->key == enrollment.key) {
      if (!replacing_ || Exists(enrollment.node.PendingPath())) return Step::kFinish;
      return Invalid(
          "the request has the key that {0} has now, so nothing would be replaced; on the device, run "
          "`edgejobs-edgecore request {0} --new-keys`",
          name);
    }
    if (replacing_) return Step::kReplace;
    if (if_enrolled_ == IfEnrolled::kSkip) return Step::kNone;
    if (enrolled->key && records_.IsRevoked(*enrolled->key))
      return Invalid("{} is revoked; --replace gives it a new key", name);
    return Invalid(
        "{} is already enrolled; use --replace to revoke that device and enroll a new one, or "
        "--skip-enrolled to leave it as it is",
        name);
  }

  const EnrollmentRecords& records_;
  const IfEnrolled if_enrolled_;
  const bool replacing_;
  bool resumes_renaming_ = false;
  std::map<std::string, std::string> key_owners_;  // The node that has each key.
};

}  // namespace

Result<std::vector<Enrollment>> PlanEnrollments(const std::vector<NodeToEnroll>& nodes,
                                                const EnrollmentRecords& records, IfEnrolled if_enrolled) {
  Planner planner(nodes, records, if_enrolled);
  std::vector<Enrollment> plan;
  std::vector<std::string> errors;
  for (const NodeToEnroll& node : nodes) {
    auto enrollment = planner.Plan(node);
    if (enrollment) {
      plan.push_back(*std::move(enrollment));
    } else if (errors.size() < kErrorsShownMax) {
      errors.push_back(enrollment.error().message);
    }
  }
  if (errors.empty()) return plan;
  if (nodes.size() == 1) return Invalid("{}", errors.front());
  const size_t failed = nodes.size() - plan.size();
  return Invalid("nothing was changed, because {} of the {} nodes cannot be enrolled:\n  {}{}", failed,
                 nodes.size(), Join(errors, "\n  "), failed > errors.size() ? "\n  ..." : "");
}

}  // namespace edgejobs::cli
