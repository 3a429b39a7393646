#include <unistd.h>

#include <algorithm>
#include <memory>

#include "broker-bridge/cli/setup/commands.h"
#include "broker-bridge/cli/setup/enroll_commit.h"
#include "broker-bridge/cli/setup/fleet_sync.h"
#include "broker-bridge/cli/setup/new_files.h"
#include "broker-bridge/pki/certificates.h"

namespace edgejobs::cli {
namespace {

using Step = Enrollment::Step;

struct EnrollOptions {
  CandidateFlags candidates;
  bool replace = false;
  bool skip_enrolled = false;
  Duration certificate_lifetime = pki::kCertificateLifetime;
  BrokerCredentialFlags credentials;
  SecretFlags secret;
};

void ReportNode(const Enrollment& enrollment, const Register& known, bool replacing) {
  const Candidate& node = enrollment.node;
  if (enrollment.step == Step::kNone) {
    const bool has_labels = std::ranges::includes(known.nodes.at(node.name).labels, node.labels);
    return fmt::print("edgenode.edgejobs.io/{} unchanged{}\n", node.name,
                      has_labels ? "" : "; its labels differ, and `kubectl label edgenode` changes them");
  }
  if (replacing && enrollment.step == Step::kCreate) {
    fmt::print(stderr,
               "warning: {} had no EdgeNode, so no key was revoked now; `kubectl get revocations` lists "
               "those that are\n",
               node.name);
  }
  fmt::print("edgenode.edgejobs.io/{} {}{}\n", node.name, replacing ? "replaced" : "created",
             node.request ? ", with the fingerprint " + enrollment.key.Fingerprint() : "");
}

void Report(const std::vector<Enrollment>& plan, const Register& known, const EnrollOptions& options,
            bool has_password) {
  for (const Enrollment& enrollment : plan) ReportNode(enrollment, known, options.replace);
  if (std::ranges::all_of(plan, [](const Enrollment& one) { return one.step == Step::kNone; })) return;
  const Candidate& first = plan.front().node;
  fmt::print("Copy {} to its device as /etc/edgejobs/join.yaml, and restart edgejobs-edgecore. {}\n",
             plan.size() == 1 ? first.path : fmt::format("each {}/NAME.join", FolderOf(first.path)),
             first.request && !has_password ? "It holds no secret." : "Keep it secret.");
  if (options.replace) fmt::print("If you keep EdgeNodes in Git, put the new spec.publicKey there.\n");
}

Result<> EnrollAll(const std::vector<Candidate>& candidates, const JoinMaker& maker,
                   const EnrollOptions& options, const SharedOptions& shared) {
  const auto access = kube::LoadAccess(shared.cluster);
  if (!access) return Forward(access);
  const auto known = ReadRegister(*access);
  if (!known) return Forward(known);
  const IfEnrolled otherwise = options.skip_enrolled ? IfEnrolled::kSkip : IfEnrolled::kRefuse;
  auto plan = PlanEnrollments(candidates, *known, options.replace ? IfEnrolled::kReplace : otherwise);
  if (!plan) return Forward(plan);

  if (auto saved = SavePendingFiles(*plan, maker); !saved) return saved;
  if (auto revoked = RevokeOldKeys(*plan, *known, *access); !revoked) return revoked;
  // While the pending files remain, since a run that has none left counts as finished.
  const auto broker_step = options.replace ? SyncRevocations(shared, options.secret) : std::string();
  Result<> written = WriteEdgeNodes(*plan, *known, *access);
  // After a replacement that got only part of the way, the next run tells by them which nodes are done.
  if (!written && options.replace) return written;
  if (auto named = NameJoinFiles(*plan); !named) return named;
  Report(*plan, *known, options, maker.HoldsPassword());
  if (!broker_step) return Forward(broker_step);
  fmt::print("{}", *broker_step);
  return written;
}

Result<> Enroll(const EnrollOptions& options, const SharedOptions& shared) {
  if (options.replace && options.skip_enrolled)
    return Invalid("--replace and --skip-enrolled exclude each other");
  const auto candidates = options.candidates.Load();
  if (!candidates) return Forward(candidates);
  if (options.replace && !options.candidates.NamesNodes()) {
    return Invalid("a request must not choose which device is revoked, so --replace needs the node's name");
  }
  // A join file must name the newest signing key, which another operator may have made. Any other trouble
  // either comes up again below, or does not concern a join file.
  const auto synced = Sync(shared, options.secret, {.writes_secret = false});
  if (!synced && synced.error().kind == ErrorKind::kInvalid &&
      synced.error().message.find(pki::kSigningKeysFile) != std::string::npos)
    return Forward(synced);
  const auto maker =
      JoinMaker::For(*candidates, shared.fleet_dir, options.credentials, options.certificate_lifetime);
  if (!maker) return Forward(maker);

  const std::string folder = FolderOf(candidates->front().path);
  const bool makes_folder = !options.candidates.Folder().empty() && !Exists(folder);
  if (auto made = makes_folder ? MakeFolder(folder, kPrivateFolder) : CheckWritable(folder); !made)
    return made;
  // Of two runs at once, one could replace a pending file whose key the other has enrolled.
  const Descriptor lock = Lock(folder);
  auto enrolled = EnrollAll(*candidates, *maker, options, shared);
  if (!enrolled && makes_folder) rmdir(folder.c_str());
  return enrolled;
}

}  // namespace

Command DeclareEnroll(CommandLine& program) {
  const auto options = std::make_shared<EnrollOptions>();
  CommandLine& line = program.Subcommand("enroll", "Create devices' EdgeNodes and write their join files");
  options->candidates.Declare(line);
  line.Add("replace", "Revoke each node's key, give it a new one, and keep its labels", options->replace);
  line.Add("skip-enrolled", "Leave out the nodes that are enrolled already", options->skip_enrolled);
  line.Add("certificate-lifetime", "How long a node's first certificate lasts", options->certificate_lifetime,
           pki::kCertificateLifetimeMin, pki::kAuthorityLifetime);
  options->credentials.Declare(line, "The node's");
  options->secret.Declare(line);
  return {line, [options](const SharedOptions& shared) { return Enroll(*options, shared); }};
}

}  // namespace edgejobs::cli
