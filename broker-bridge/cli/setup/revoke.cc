#include <memory>
#include <set>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/setup/enrollment_records.h"
#include "broker-bridge/cli/setup/fleet_secret.h"
#include "broker-bridge/pki/mosquitto.h"
#include "broker-bridge/pki/observers.h"
#include "common/enroll/device_keys.h"

namespace edgejobs::cli {
namespace {

struct RevokeOptions {
  std::vector<std::string> nodes;
  std::vector<std::string> observers;
  SecretFlags secret;
};

struct Plan {
  std::vector<Json> revocations;
  std::string report;
};

Result<> PlanNodes(const RevokeOptions& options, const EnrollmentRecords& records, Plan& plan) {
  for (const std::string& name : std::set(options.nodes.begin(), options.nodes.end())) {
    const EnrolledNode* node = records.Find(name);
    // An earlier Revocation under this name does not show that the node's last key was revoked.
    if (node == nullptr) {
      return Fail(
          ErrorKind::kNotFound,
          "there is no EdgeNode {}, so nothing was revoked; `kubectl edgejobs nodes` lists them. If it was "
          "deleted before its key was revoked, apply it again first, because revoking needs the key in it",
          name);
    }
    if (!node->key) return Invalid("EdgeNode {} has no valid key, so nothing was revoked", name);
    const bool is_new = !records.IsRevoked(*node->key);
    if (is_new) plan.revocations.push_back(RevocationOfNode(name, *node->key, *node));
    plan.report +=
        fmt::format("edgenode.edgejobs.io/{} {}\n", name, is_new ? "revoked" : "is already revoked");
  }
  return {};
}

Result<> PlanObservers(const RevokeOptions& options, const SharedOptions& shared, Plan& plan) {
  if (options.observers.empty()) return {};
  TrySync(shared, options.secret, "Only the observers in this copy of the fleet directory can be revoked.",
          {.writes_secret = false});
  const auto files = pki::ReadFiles(shared.fleet_dir);
  const auto observers = files ? pki::ObserversIn(*files) : Forward(files);
  if (!observers) return Forward(observers);
  for (const std::string& name : options.observers) {
    if (!observers->contains(name)) {
      return Fail(ErrorKind::kNotFound, "{} in {} lists no observer {}, so nothing was revoked",
                  pki::kObserversFile, shared.fleet_dir, name);
    }
    plan.revocations.push_back(RevocationOfObserver(name));
    plan.report += fmt::format("observer {} revoked\n", name);
  }
  return {};
}

// The Revocation is created first, because it is what stops a stolen device. That needs no fleet directory.
Result<> Revoke(const RevokeOptions& options, const SharedOptions& shared) {
  const auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  const auto records = ReadEnrollmentRecords(*access);
  if (!records) return Forward(records);
  Plan plan;
  if (auto planned = PlanNodes(options, *records, plan); !planned) return planned;
  if (auto planned = PlanObservers(options, shared, plan); !planned) return planned;
  if (auto created = CreateRevocations(*access, plan.revocations); !created) return created;
  fmt::print("{}", plan.report);
  const auto instructions = SyncRevocations(shared, options.secret);
  if (!instructions) return Forward(instructions);
  fmt::print("{}", *instructions);
  return {};
}

}  // namespace

Command DeclareRevoke(CommandLine& program) {
  const auto options = std::make_shared<RevokeOptions>();
  CommandLine& line = program.Subcommand("revoke", "Permanently revoke a device's key and certificate");
  line.Add("node", "The names of the nodes", options->nodes).Positional().Check(CheckNodeName);
  line.Add("observer", "An observer to revoke; may be repeated", options->observers).ValueName("NAME");
  options->secret.Declare(line);
  line.CheckTogether([options]() -> Result<> {
    if (options->nodes.empty() && options->observers.empty())
      return Invalid("name a node, or give --observer");
    return {};
  });
  return {line, [options](const SharedOptions& shared) { return Revoke(*options, shared); }};
}

}  // namespace edgejobs::cli
