#include "broker-bridge/cli/jobs/new_job.h"

#include <cstdio>
#include <memory>

#include "broker-bridge/api/spec.h"
#include "broker-bridge/cli/author.h"
#include "broker-bridge/cli/jobs/selected_nodes.h"
#include "broker-bridge/cli/jobs/spec_diff.h"
#include "broker-bridge/cli/jobs/spec_flags.h"
#include "broker-bridge/cli/jobs/wait_flags.h"
#include "broker-bridge/cli/jobs/warnings.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"

namespace edgejobs::cli {
namespace {

using protocol::Kind;

constexpr size_t kNameHashDigits = 8;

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
  return fmt::format("The job would select {}:\n{}", Counted(nodes.size(), "node"), FormatTable(table));
}

class NewJob {
 public:
  NewJob(CommandLine& line, Kind kind, WorkFields work) : kind_(kind), prefix_(line.Described().name + "-") {
    work_flags_.Declare(line, kind);
    spec_flags_.Declare(line, kind);
    line.Add(
            "name",
            fmt::format("The job's name; if that job exists with the same spec, follow it (default: {} and a "
                        "random suffix)",
                        prefix_),
            name_)
        .ValueName("NAME")
        .Check(CheckName);
    wait_flags_.DeclareDryRun(line, "the job's manifest and the nodes that it selects");
    line.CheckTogether([this, read_work = std::move(work)]() -> Result<> {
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
    if (wait_flags_.IsDryRun()) return DryRun(access, *spec);
    if (!access) return Forward(access);

    kube::BlockingClient client(*std::move(access));
    const auto stored = Store(client, Manifest(*spec, name_));
    if (!stored && stored.error().kind == ErrorKind::kUnavailable) {
      return Fail(ErrorKind::kUnavailable, "{}; `kubectl get edgejobs` shows whether the job was created",
                  stored.error().message);
    }
    if (!stored) return Forward(stored);
    WarnOfJob(client, api::ReadSpec(kind_, *spec));
    return wait_flags_.Report(shared, FoundJob{kind_, stored->object},
                              stored->is_new ? "created" : "unchanged");
  }

 private:
  struct Stored {
    Json object;
    bool is_new;
  };

  Result<Json> Spec(const kube::Access& access) const {
    Json fields = fields_;
    work_flags_.ApplyTo(fields, access.name_space);
    return spec_flags_.JobSpec(kind_, std::move(fields));
  }

  Json Manifest(const Json& spec, const std::string& name) const {
    const Json metadata =
        name.empty() ? Json::Object({{"generateName", prefix_}}) : Json::Object({{"name", name}});
    return Json::Object({{"apiVersion", api::kJobApiVersion},
                         {"kind", InfoOf(kind_).name},
                         {"metadata", metadata},
                         {"spec", spec}});
  }

  // Creates the job, or finds the one that the same command has created before.
  Result<Stored> Store(kube::BlockingClient& client, const Json& manifest) const {
    const auto created = client.Send(kube::Create(kube::JobsOf(kind_), WithAuthor(client, manifest))
                                         .Strict()
                                         .With("dryRun", wait_flags_.IsDryRun() ? "All" : ""));
    if (created) return Stored{*created, true};
    if (IsNotFound(created)) return MissingKind(InfoOf(kind_).name);
    if (created.error().kind != ErrorKind::kConflict || name_.empty()) return Forward(created);

    const std::string exists = fmt::format("{} {} already exists", InfoOf(kind_).name, name_);
    const auto existing = client.Send(kube::Get(kube::JobsOf(kind_), name_));
    if (!existing) return existing.error().In(exists + ", and cannot be read");
    if ((*existing)["metadata"]["deletionTimestamp"].Exists())
      return Fail(ErrorKind::kUnavailable, "{}, and is being deleted", exists);
    const std::vector<std::string> differences = JobSpecDifferences((*existing)["spec"], manifest["spec"]);
    if (differences.empty()) return Stored{*existing, false};
    return Invalid("{} with another spec; choose another --name, or delete that job:\n  {}", exists,
                   Join(differences, "\n  "));
  }

  Result<> DryRun(const Result<kube::Access>& access, const Json& spec) const {
    // `kubectl apply` refuses generateName. With a name made from the spec, applying twice runs one job.
    const std::string name =
        name_.empty() ? prefix_ + Sha256Hex(spec.Dump()).substr(0, kNameHashDigits) : name_;
    const Json manifest = Manifest(spec, name);
    const auto client = access ? std::make_unique<kube::BlockingClient>(*access) : nullptr;
    if (wait_flags_.IsServerDryRun()) {
      if (!client) return Forward(access);
      if (const auto accepted = Store(*client, manifest); !accepted) return Forward(accepted);
    }
    wait_flags_.PrintManifest(manifest);

    const api::JobSpec read = api::ReadSpec(kind_, spec);
    const auto nodes =
        client ? SelectedNodes(*client, read.run_spec->selection, kDryRunTimeout) : Forward(access);
    if (!nodes) {
      fmt::print(stderr, "warning: cannot tell which nodes the job would select: {}\n",
                 Printable(nodes.error().message));
      return {};
    }
    fmt::print(stderr, "{}", DescribeNodes(*nodes));
    WarnOfJob(*client, read);
    return {};
  }

  Kind kind_;
  std::string prefix_;
  Json fields_;
  WorkFlags work_flags_;
  SpecFlags spec_flags_;
  WaitFlags wait_flags_;
  std::string name_;
};

}  // namespace

Command DeclareNewJob(CommandLine& line, Kind kind, WorkFields work) {
  const auto job = std::make_shared<NewJob>(line, kind, std::move(work));
  return {line, [job](const SharedOptions& shared) { return job->Run(shared); }};
}

}  // namespace edgejobs::cli
