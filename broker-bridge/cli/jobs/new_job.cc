#include "broker-bridge/cli/jobs/new_job.h"

#include <algorithm>
#include <cstdio>
#include <memory>

#include "broker-bridge/api/spec.h"
#include "broker-bridge/cli/jobs/selected_nodes.h"
#include "broker-bridge/cli/jobs/spec_flags.h"
#include "broker-bridge/cli/jobs/wait_flags.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"

namespace edgejobs::cli {
namespace {

using protocol::Kind;

constexpr size_t kNameHashDigits = 8;
// Someone who only wants the manifest may have no cluster in reach.
constexpr Duration kDryRunTimeout = 10s;

Result<> CheckName(std::string_view name) {
  if (IsObjectName(name)) return {};
  return Invalid("must be up to 253 lower-case letters, digits, '-' and '.'");
}

std::string DescribeNodes(const std::vector<api::NodeStatus>& nodes) {
  if (nodes.empty()) return "warning: the job would select no nodes\n";
  Table table = {{"NODE", "STATE"}};
  for (const api::NodeStatus& node : nodes) {
    const char* link = node.reason_code == api::ReasonCode::kOffline ? "Offline" : "Online";
    table.push_back(
        {node.name, node.HasEnded() ? fmt::format("would fail: {}", Explain(node.reason_code)) : link});
  }
  return fmt::format("The job would select {} node{}:\n{}", nodes.size(), nodes.size() == 1 ? "" : "s",
                     FormatTable(table));
}

class NewJob {
 public:
  NewJob(CommandLine& line, Kind kind, WorkFields work) : kind_(kind), prefix_(line.Described().name + "-") {
    DeclareSharedWork(line);
    spec_flags_.Declare(line, kind);
    line.Add("name", fmt::format("The job's name (default: {} and a random suffix)", prefix_), name_)
        .ValueName("NAME")
        .Check(CheckName);
    line.Add("dry-run",
             "Print the job's manifest and the nodes that it selects, but create nothing; with `server`, the "
             "API server also validates it",
             dry_run_)
        .ValueName("HOW")
        .Choices({"client", "server", "none"})
        .Implies("client");
    line.CheckTogether([this, read_work = std::move(work)]() -> Result<> {
      if (IsDryRun()) wait_flags_.DisableWait();
      auto fields = read_work();
      if (!fields) return Forward(fields);
      fields_ = *std::move(fields);
      return WithoutValue(Spec(kube::Access()));
    });
    wait_flags_.Declare(line, WaitFlags::Waits::kByDefault);
  }

  Result<> Run(const SharedOptions& shared) const {
    auto access = kube::LoadAccess(shared.cluster);
    const auto spec = Spec(access.value_or(kube::Access()));
    if (!spec) return Forward(spec);
    if (IsDryRun()) return DryRun(access, *spec);
    if (!access) return Forward(access);

    kube::BlockingClient client(*std::move(access));
    const auto created = Send(client, CreateRequest(Manifest(*spec, name_)));
    if (!created && created.error().kind == ErrorKind::kUnavailable) {
      return Fail(ErrorKind::kUnavailable, "{}; `kubectl get edgejobs` shows whether the job was created",
                  created.error().message);
    }
    if (!created) return Forward(created);
    return wait_flags_.Report(shared, {kind_, *created}, "created");
  }

 private:
  bool IsDryRun() const { return dry_run_ == "client" || dry_run_ == "server"; }

  // The fields that two of the three kinds have.
  void DeclareSharedWork(CommandLine& line) {
    if (InfoOf(kind_).changes_target) {
      line.Add("target",
               "The service to change, as named in the agent's config (default: the node's default target)",
               target_)
          .ValueName("NAME")
          .Under(kWorkHeading);
      line.Add("require-confirmation",
               "Make each node wait for `kubectl edgejobs confirm` before it changes anything", confirmation_)
          .Under(kWorkHeading);
    }
    if (kind_ == Kind::kConfigUpdate) return;
    const char* usual = kind_ == Kind::kImagePrePull ? "disk" : "none";
    line.Add("check", fmt::format("Fail a node that is short of these resources; the default is {}", usual),
             checks_)
        .ValueName("ITEM")
        .Choices({"cpu", "mem", "disk", "none"})
        .Under(kWorkHeading);
    line.Add("image-secret", "The Secret with the registry's credentials, as NAME or NAMESPACE/NAME", secret_)
        .ValueName("SECRET")
        .Under(kWorkHeading);
    line.Add("namespace", "The namespace of --image-secret (default: that of the current context)",
             name_space_)
        .ValueName("NAMESPACE")
        .Under(kWorkHeading);
  }

  Result<Json> Spec(const kube::Access& access) const {
    Json fields = fields_;
    fields.SetIfAny("target", target_).SetIfAny("requireConfirmation", confirmation_);
    std::vector<std::string> checks = checks_;
    std::erase(checks, "none");
    if (!checks_.empty()) fields.Set("checkItems", checks);
    const std::string secret = secret_.empty() ? fields["imageSecrets"].String() : secret_;
    const bool is_bare = !secret.empty() && secret.find('/') == std::string::npos;
    const std::string& name_space = name_space_.empty() ? access.name_space : name_space_;
    fields.SetIfAny("imageSecrets", is_bare ? name_space + "/" + secret : secret);
    return spec_flags_.Spec(kind_, std::move(fields));
  }

  Json Manifest(const Json& spec, const std::string& name) const {
    const Json metadata =
        name.empty() ? Json::Object({{"generateName", prefix_}}) : Json::Object({{"name", name}});
    return Json::Object({{"apiVersion", api::kJobApiVersion},
                         {"kind", InfoOf(kind_).name},
                         {"metadata", metadata},
                         {"spec", spec}});
  }

  kube::Request CreateRequest(const Json& manifest) const {
    return kube::Create(kube::JobsOf(kind_), manifest).Strict();
  }

  Result<Json> Send(kube::BlockingClient& client, kube::Request request) const {
    auto reply = client.Send(std::move(request));
    if (reply || reply.error().kind != ErrorKind::kNotFound) return reply;
    return Invalid("the cluster has no kind {}: install EdgeJobs there, or choose another --context",
                   InfoOf(kind_).name);
  }

  Result<> DryRun(const Result<kube::Access>& access, const Json& spec) const {
    // `kubectl apply` refuses generateName. With a name made from the spec, applying twice runs one job.
    const std::string name =
        name_.empty() ? prefix_ + Sha256Hex(spec.Dump()).substr(0, kNameHashDigits) : name_;
    const Json manifest = Manifest(spec, name);
    const auto client = access ? std::make_unique<kube::BlockingClient>(*access) : nullptr;
    if (dry_run_ == "server") {
      if (!client) return Forward(access);
      const auto accepted = Send(*client, CreateRequest(manifest).With("dryRun", "All"));
      if (!accepted) return Forward(accepted);
    }
    if (wait_flags_.OutputFormat().IsName()) {
      fmt::print("{}\n", QualifiedName({kind_, manifest}));
    } else {
      wait_flags_.OutputFormat().Print(manifest);
    }
    (void)std::fflush(stdout);

    const auto nodes =
        client ? SelectedNodes(*client, api::ReadSpec(kind_, spec).run_spec->selection, kDryRunTimeout)
               : Forward(access);
    if (nodes) fmt::print(stderr, "{}", DescribeNodes(*nodes));
    if (!nodes)
      fmt::print(stderr, "warning: cannot tell which nodes the job would select: {}\n",
                 Printable(nodes.error().message));
    return {};
  }

  Kind kind_;
  std::string prefix_;
  Json fields_;
  SpecFlags spec_flags_;
  WaitFlags wait_flags_;
  std::string name_;
  std::string dry_run_;
  std::string target_;
  bool confirmation_ = false;
  std::vector<std::string> checks_;
  std::string secret_;
  std::string name_space_;
};

}  // namespace

Command DeclareNewJob(CommandLine& line, Kind kind, WorkFields work) {
  const auto job = std::make_shared<NewJob>(line, kind, std::move(work));
  return {line, [job](const SharedOptions& shared) { return job->Run(shared); }};
}

}  // namespace edgejobs::cli
