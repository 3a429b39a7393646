#include "broker-bridge/cli/completion/cluster_names.h"

#include <map>
#include <set>

#include "broker-bridge/kube/client.h"
#include "broker-bridge/kube/collections.h"
#include "common/async/subprocess.h"
#include "common/base/clock.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

// For all requests together, while someone waits at the prompt.
constexpr Duration kPatience = 2s;

class Lister {
 public:
  explicit Lister(kube::Access access) : client_(std::move(access)) {}

  // One request, from the API server's cache. The items hold only metadata.
  Json List(const kube::Collection& collection) {
    const Duration left = deadline_ - ReadClocks().instant;
    if (left <= 0s) return {};
    return client_.Send(kube::List(collection).With("resourceVersion", "0").MetadataOnly().Within(left))
        .value_or(Json());
  }

 private:
  kube::BlockingClient client_;
  Instant deadline_ = ReadClocks().instant + kPatience;
};

std::vector<Suggestion> Names(const Json& list) {
  std::vector<Suggestion> names;
  for (const JsonView item : list["items"].Items()) names.push_back({item["metadata"]["name"].String()});
  return names;
}

// A name that two kinds share is offered as KIND/NAME.
std::vector<Suggestion> Jobs(Lister& lister) {
  std::multimap<std::string, protocol::KindInfo> kinds;
  for (const protocol::KindInfo& kind : protocol::AllKinds()) {
    for (const Suggestion& job : Names(lister.List(kube::JobsOf(kind.kind)))) kinds.emplace(job.text, kind);
  }
  std::vector<Suggestion> names;
  for (const auto& [name, kind] : kinds) {
    names.push_back({kinds.count(name) == 1 ? name : fmt::format("{}/{}", kind.lower_case, name),
                     std::string(kind.name)});
  }
  return names;
}

std::vector<Suggestion> Labels(const Json& list) {
  std::set<std::string> seen;
  std::vector<Suggestion> labels;
  for (const JsonView item : list["items"].Items()) {
    for (const auto& [key, value] : item["metadata"]["labels"].StringMembers()) {
      const std::string label = value.empty() ? key : fmt::format("{}={}", key, value);
      if (seen.insert(label).second) labels.push_back({label});
    }
  }
  return labels;
}

std::vector<Suggestion> Contexts(const std::string& kubeconfig) {
  const auto listed = RunCommand(
      {.arguments = {"kubectl", "config", "get-contexts", "--output=name", "--kubeconfig=" + kubeconfig},
       .timeout = kPatience});
  if (!listed || listed->exit_code != 0) return {};
  std::vector<Suggestion> names;
  for (const std::string_view name : Split(listed->output, '\n')) {
    if (!name.empty()) names.push_back({std::string(name)});
  }
  return names;
}

}  // namespace

std::vector<Suggestion> NamesInCluster(std::string_view value_name, const kube::AccessOptions& cluster) {
  if (value_name == "CONTEXT") return Contexts(cluster.kubeconfig);
  auto access = kube::LoadAccess(cluster);
  if (!access) return {};
  Lister lister(*std::move(access));
  if (value_name == "JOB") return Jobs(lister);
  if (value_name == "NODE") return Names(lister.List(kube::EdgeNodes()));
  if (value_name == "SELECTOR") return Labels(lister.List(kube::EdgeNodes()));
  if (value_name == "NAMESPACE") return Names(lister.List({"v1", "namespaces"}));
  return {};
}

}  // namespace edgejobs::cli
