#include <unistd.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker-bridge/cli/command.h"
#include "broker-bridge/cli/setup/broker_credentials.h"
#include "broker-bridge/cli/setup/enroll_plan.h"
#include "broker-bridge/cli/setup/fleet_secret.h"
#include "broker-bridge/cli/setup/key_files.h"
#include "broker-bridge/pki/certificates.h"
#include "broker-bridge/pki/fleet.h"
#include "common/base/files.h"
#include "common/enroll/join_file.h"

// `enroll` cannot write a file and an object in the cluster in one step. So it first saves each join file as
// FILE.pending, and renames it once the EdgeNode has its key. A run that finds a pending file reuses its key,
// and so finishes whatever an interrupted run began.
namespace edgejobs::cli {
namespace {

using Step = Enrollment::Step;

// Makes the text of join files from the fleet directory.
class JoinFileBuilder {
 public:
  // Fails if the fleet and `credentials` cannot serve all of `nodes`.
  static Result<JoinFileBuilder> For(const std::vector<NodeToEnroll>& nodes, const std::string& fleet_dir,
                                     const BrokerCredentialFlags& credentials, Duration certificate_lifetime);

  Result<std::string> Build(const Enrollment& enrollment) const;

  bool HoldsPassword() const { return !fleet_.broker.password.empty(); }

 private:
  pki::Fleet fleet_;                         // With the nodes' credentials in place of the bridge's.
  std::optional<pki::KeyPair> certificate_;  // From another CA.
  std::optional<pki::Issuer> issuer_;        // Set unless certificate_ is.
  Duration certificate_lifetime_{};
};

Result<JoinFileBuilder> JoinFileBuilder::For(const std::vector<NodeToEnroll>& nodes,
                                             const std::string& fleet_dir,
                                             const BrokerCredentialFlags& credentials,
                                             Duration certificate_lifetime) {
  auto fleet = pki::LoadFleet(fleet_dir);
  if (!fleet) return Forward(fleet);
  const auto given = credentials.Load();
  if (!given) return Forward(given);
  const NodeToEnroll& first = nodes.front();
  if (first.request && (given->certificate || !fleet->issues_client_certificates)) {
    return Invalid(
        "--request works only with client certificates from the fleet's own CA, not from another CA");
  }
  if (given->certificate && nodes.size() > 1) return Invalid("--client-cert is for one node at a time");
  if (!given->certificate && !fleet->issues_client_certificates) {
    return Invalid(
        "this fleet's client certificates come from another CA; give --client-cert and --client-key, for the "
        "common name {}",
        protocol::WireName(first.name));
  }
  JoinFileBuilder builder;
  if (!given->certificate) {
    const auto ca = pki::LoadKeyPair(fleet_dir, pki::kCaPair);
    const auto issuer = ca ? pki::Issuer::For(*ca) : Forward(ca);
    if (!issuer) return issuer.error().In("enrolling needs the fleet's CA");
    builder.issuer_ = *issuer;
  }

  if (!given->username.empty()) {
    fleet->broker.username = given->username;
    fleet->broker.password = given->password;
  } else if (!fleet->broker.username.empty()) {
    fmt::print(stderr,
               "warning: {} shares the bridge's user name and password at the broker; give it its own with "
               "--broker-user\n",
               nodes.size() == 1 ? first.name : "each node");
  }
  builder.fleet_ = *std::move(fleet);
  builder.certificate_ = given->certificate;
  builder.certificate_lifetime_ = certificate_lifetime;
  return builder;
}

Result<std::string> JoinFileBuilder::Build(const Enrollment& enrollment) const {
  const NodeToEnroll& node = enrollment.node;
  const pki::Holder holder{pki::SerialOfNode(enrollment.key), node.request ? node.request->tls_key : ""};
  const auto pair = issuer_
                        ? issuer_->IssueClient(protocol::WireName(node.name), certificate_lifetime_, holder)
                        : certificate_.value_or(pki::KeyPair());
  if (!pair) return pair.error().In(node.name);
  JoinDocument join = pki::JoinFor(fleet_, node.name, enrollment.key, pair->certificate);
  join.node_key = enrollment.private_key;
  join.broker.username = fleet_.broker.username;
  join.broker.password = fleet_.broker.password;
  join.broker.key_pem = pair->key;
  return FormatJoinDocument(join);
}

bool ChangesCluster(const Enrollment& enrollment) {
  return enrollment.step == Step::kCreate || enrollment.step == Step::kReplace;
}

Result<> SavePendingFiles(const std::vector<Enrollment>& plan, const JoinFileBuilder& builder) {
  std::vector<PrivateFile> files;
  for (const Enrollment& enrollment : plan) {
    if (enrollment.step == Step::kNone) continue;
    auto text = builder.Build(enrollment);
    if (!text) return Forward(text);
    files.push_back({enrollment.node.PendingPath(), *std::move(text)});
  }
  return ReplaceFiles(files);
}

// Revokes each key that is to be replaced.
Result<> RevokeOldKeys(const std::vector<Enrollment>& plan, const EnrollmentRecords& records,
                       const kube::Access& access) {
  std::vector<Json> revocations;
  for (const Enrollment& enrollment : plan) {
    if (enrollment.step != Step::kReplace) continue;
    const EnrolledNode& old = records.nodes.at(enrollment.node.name);
    if (old.key) revocations.push_back(RevocationOfNode(enrollment.node.name, *old.key, old));
  }
  return CreateRevocations(access, revocations);
}

// Gives each EdgeNode its key, and drops from `plan` those that may not have it. It fails if there are any.
Result<> WriteEdgeNodes(std::vector<Enrollment>& plan, const EnrollmentRecords& records,
                        const kube::Access& access) {
  std::vector<kube::Request> requests;
  for (const Enrollment& enrollment : plan) {
    const NodeToEnroll& node = enrollment.node;
    if (ChangesCluster(enrollment))
      requests.push_back(WriteNodeRequest({node.name, enrollment.key, node.labels, node.time_zone}, records));
  }
  const std::vector<Result<>> outcomes = SendAll(access, requests);
  if (std::ranges::all_of(outcomes, [](const Result<>& outcome) { return outcome.has_value(); })) return {};

  // A write that failed may have landed, and so may a late one of an interrupted run.
  const auto now = ReadEnrollmentRecords(access);
  Result<> first_failure;
  std::vector<Enrollment> written;
  auto outcome = outcomes.begin();
  for (const Enrollment& enrollment : plan) {
    const NodeToEnroll& node = enrollment.node;
    const Result<> sent = ChangesCluster(enrollment) ? *outcome++ : Result<>();
    if (sent || (now && now->IsEnrolledWith(node.name, enrollment.key))) {
      written.push_back(enrollment);
    } else if (now && sent.error().kind != ErrorKind::kUnavailable) {
      unlink(node.PendingPath().c_str());
      if (first_failure) first_failure = sent.error().In("the cluster refused the EdgeNode " + node.name);
    } else if (first_failure) {
      first_failure = sent.error().In(fmt::format(
          "cannot tell whether {} is enrolled; run the same command again, which reuses the key in {}",
          node.name, node.PendingPath()));
    }
  }
  const size_t left = plan.size() - written.size();
  plan = std::move(written);
  if (left <= 1) return first_failure;
  return first_failure.error().In(fmt::format("{} nodes are not done", left));
}

Result<> RenameJoinFiles(const std::vector<Enrollment>& plan) {
  for (const Enrollment& enrollment : plan) {
    if (enrollment.step == Step::kNone) continue;
    const NodeToEnroll& node = enrollment.node;
    const std::string pending = node.PendingPath();
    if (enrollment.overwrites) unlink(node.path.c_str());
    if (auto moved = MoveFile(pending, node.path); !moved) {
      return moved.error().In(
          fmt::format("{} is enrolled, but its join file is still {}", node.name, pending));
    }
  }
  return plan.empty() ? Result<>() : SyncDirectoryOf(plan.front().node.path);
}

struct EnrollOptions {
  EnrollFlags nodes;
  bool replace = false;
  bool skip_enrolled = false;
  Duration certificate_lifetime = pki::kCertificateLifetime;
  BrokerCredentialFlags credentials;
  SecretFlags secret;
};

void ReportNode(const Enrollment& enrollment, const EnrollmentRecords& records, bool replacing) {
  const NodeToEnroll& node = enrollment.node;
  if (enrollment.step == Step::kNone) {
    const EnrolledNode& enrolled = records.nodes.at(node.name);
    const bool has_labels = std::ranges::includes(enrolled.labels, node.labels);
    const bool has_zone = node.time_zone.empty() || node.time_zone == enrolled.time_zone;
    return fmt::print(
        "edgenode.edgejobs.io/{} unchanged{}{}\n", node.name,
        has_labels
            ? ""
            : "; its labels differ from those that you gave; change them with `kubectl label edgenode`",
        has_zone ? ""
                 : "; its time zone is not the one that you gave; set spec.timeZone with `kubectl patch "
                   "edgenode`");
  }
  if (replacing && enrollment.step == Step::kCreate) {
    fmt::print(stderr,
               "warning: {} had no EdgeNode, so this command revoked no key; `kubectl get revocations` lists "
               "the revoked keys\n",
               node.name);
  }
  fmt::print("edgenode.edgejobs.io/{} {}{}\n", node.name, replacing ? "replaced" : "created",
             node.request ? ", with the fingerprint " + enrollment.key.Fingerprint() : "");
}

void Report(const std::vector<Enrollment>& plan, const EnrollmentRecords& records,
            const EnrollOptions& options, bool has_password) {
  for (const Enrollment& enrollment : plan) ReportNode(enrollment, records, options.replace);
  if (std::ranges::all_of(plan, [](const Enrollment& one) { return one.step == Step::kNone; })) return;
  const NodeToEnroll& first = plan.front().node;
  fmt::print("Copy {} to its device as /etc/edgejobs/join.yaml, and restart edgejobs-edgecore. {}\n",
             plan.size() == 1 ? first.path : fmt::format("each {}/NAME.join", DirectoryOf(first.path)),
             first.request && !has_password ? "It holds no secret." : "Keep it secret.");
  if (options.replace) fmt::print("If you keep EdgeNodes in Git, put the new spec.publicKey there.\n");
}

Result<> EnrollAll(const std::vector<NodeToEnroll>& nodes, const JoinFileBuilder& builder,
                   const EnrollOptions& options, const SharedOptions& shared) {
  const auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  const auto records = ReadEnrollmentRecords(*access);
  if (!records) return Forward(records);
  const IfEnrolled otherwise = options.skip_enrolled ? IfEnrolled::kSkip : IfEnrolled::kRefuse;
  auto plan = PlanEnrollments(nodes, *records, options.replace ? IfEnrolled::kReplace : otherwise);
  if (!plan) return Forward(plan);

  if (auto saved = SavePendingFiles(*plan, builder); !saved) return saved;
  if (auto revoked = RevokeOldKeys(*plan, *records, *access); !revoked) return revoked;
  // This must come before the renaming, because a run that left no pending file counts as finished.
  const auto instructions = options.replace ? SyncRevocations(shared, options.secret) : std::string();
  Result<> written = WriteEdgeNodes(*plan, *records, *access);
  // After a partial replacement, keep the pending files: the next run learns from them which nodes are done.
  if (!written && options.replace) return written;
  if (auto named = RenameJoinFiles(*plan); !named) return named;
  Report(*plan, *records, options, builder.HoldsPassword());
  if (!instructions) return Forward(instructions);
  fmt::print("{}", *instructions);
  return written;
}

Result<> Enroll(const EnrollOptions& options, const SharedOptions& shared) {
  if (options.replace && options.skip_enrolled)
    return Invalid("give only one of --replace and --skip-enrolled");
  const auto nodes = options.nodes.Load();
  if (!nodes) return Forward(nodes);
  if (options.replace && !options.nodes.NamesNodes()) {
    return Invalid(
        "--replace needs the node's name as an argument, so that a request cannot choose which device is "
        "revoked");
  }
  // A join file must name the newest signing key, which another operator may have made.
  if (auto fetched = FetchSigningKeys(shared, options.secret); !fetched) return fetched;
  const auto builder =
      JoinFileBuilder::For(*nodes, shared.fleet_dir, options.credentials, options.certificate_lifetime);
  if (!builder) return Forward(builder);

  const std::string directory = DirectoryOf(nodes->front().path);
  const bool makes_directory = !options.nodes.OutputDirectory().empty() && !Exists(directory);
  if (auto made = makes_directory ? MakeDirectory(directory, kPrivateDirectory) : CheckWritable(directory);
      !made)
    return made;
  // Of two runs at once, one could replace a pending file whose key the other has enrolled.
  const Descriptor lock = LockPath(directory);
  auto enrolled = EnrollAll(*nodes, *builder, options, shared);
  if (!enrolled && makes_directory) rmdir(directory.c_str());
  return enrolled;
}

}  // namespace

Command DeclareEnroll(CommandLine& program) {
  const auto options = std::make_shared<EnrollOptions>();
  CommandLine& line = program.Subcommand(
      "enroll", "Add devices to the fleet: create their EdgeNodes, and write their join files");
  options->nodes.Declare(line);
  line.Add("replace", "Revoke each node's key, give it a new one, and keep its labels and time zone",
           options->replace);
  line.Add("skip-enrolled", "Skip the nodes that are already enrolled", options->skip_enrolled);
  line.Add("certificate-lifetime", "How long a node's first certificate is valid",
           options->certificate_lifetime, pki::kCertificateLifetimeMin, pki::kCaLifetime);
  options->credentials.Declare(line, "The node's");
  options->secret.Declare(line);
  return {line, [options](const SharedOptions& shared) { return Enroll(*options, shared); }};
}

}  // namespace edgejobs::cli
