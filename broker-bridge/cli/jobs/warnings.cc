#include "broker-bridge/cli/jobs/warnings.h"

#include <algorithm>
#include <cstdio>
#include <span>

#include "broker-bridge/api/plan.h"
#include "broker-bridge/cli/jobs/work_flags.h"
#include "broker-bridge/cli/node_labels.h"
#include "broker-bridge/cli/views/phrases.h"
#include "broker-bridge/kube/collections.h"
#include "common/base/table.h"
#include "common/protocol/versions.h"

namespace edgejobs::cli {
namespace {

// For each request. A warning is not worth a long wait.
constexpr Duration kWarningTimeout = 10s;
// How many nodes are asked which target is their default.
constexpr size_t kDefaultTargetSamples = 5;

LabelsByName SelectedAmong(LabelsByName nodes, const api::Selection& selection) {
  if (const auto* selector = std::get_if<api::Selector>(&selection)) {
    std::erase_if(nodes, [&](const auto& node) { return !selector->Matches(node.second); });
    return nodes;
  }
  LabelsByName named;
  for (const std::string& name : std::get<std::vector<std::string>>(selection))
    named.insert(nodes.extract(name));
  return named;
}

// It reads no inventories, which are most of a fleet's bytes.
Result<LabelsByName> ListSelected(kube::BlockingClient& client, const api::Selection& selection) {
  const auto kubernetes_nodes = ListKubernetesNodeLabels(client, kWarningTimeout);
  if (!kubernetes_nodes) return kubernetes_nodes;
  LabelsByName all;
  const auto listed = client.ForEachItem(
      kube::List(kube::EdgeNodes()).MetadataOnly().Within(kWarningTimeout), [&](JsonView edge_node) {
        all.emplace(edge_node["metadata"]["name"].String(), LabelsOf(edge_node, *kubernetes_nodes));
      });
  if (!listed) return Forward(listed);
  return SelectedAmong(std::move(all), selection);
}

// An empty name is each node's default target, which only its inventory can name.
bool MayBeSameTarget(kube::BlockingClient& client, const std::string& left, const std::string& right,
                     const std::vector<std::string>& nodes) {
  if (left.empty() == right.empty()) return left == right;
  return std::ranges::any_of(
      std::span(nodes).first(std::min(nodes.size(), kDefaultTargetSamples)), [&](const std::string& name) {
        const auto edge_node = client.Send(kube::Get(kube::EdgeNodes(), name).Within(kWarningTimeout));
        const auto inventory = api::ReadNodeInventory(edge_node.value_or(Json()));
        return !inventory || inventory->content->FindTarget(left) == inventory->content->FindTarget(right);
      });
}

struct OpposingStep {
  std::string plan;
  api::Selection selection;
  std::string target;
  std::string keeps;
};

std::vector<OpposingStep> FindOpposingSteps(kube::BlockingClient& client, const protocol::TaskSpec& task) {
  std::vector<OpposingStep> found;
  if (task.version.empty() && task.config.IsEmpty() && task.remove_images.empty()) return found;
  (void)client.ForEachItem(kube::List(kube::NodePlans()).Within(kWarningTimeout), [&](JsonView object) {
    const api::PlanSnapshot plan = api::ReadPlan(object);
    if (!plan.spec || plan.deleting || !plan.spec->repairs_drift) return;
    for (const api::PlanStep& step : plan.spec->steps) {
      if (std::string keeps = WhatPlanKeeps(step, task); !keeps.empty())
        found.push_back({plan.ref.name, plan.spec->selection, step.work.task.target, std::move(keeps)});
    }
  });
  return found;
}

void WarnOfMissingNodes(const LabelsByName& nodes, const api::Selection& selection) {
  const auto* names = std::get_if<std::vector<std::string>>(&selection);
  if (names == nullptr) {
    if (nodes.empty())
      fmt::print(stderr, "warning: the plan selects no enrolled node, so it changes nothing yet\n");
    return;
  }
  std::vector<std::string> missing = *names;
  std::erase_if(missing, [&](const std::string& name) { return nodes.contains(name); });
  if (!missing.empty())
    fmt::print(stderr, "warning: the plan names nodes that are not enrolled: {}\n",
               Printable(FirstNames(missing, missing.size())));
}

bool NamesLabels(const api::Policy& policy) {
  return !policy.per_group.label_key.empty() || !policy.transfer.site_label.empty();
}

void WarnOfUnusedLabels(const LabelsByName& nodes, const api::Policy& policy) {
  const auto warn = [&](const std::string& label_key, std::string_view effect) {
    const auto has_label = [&](const auto& node) { return node.second.contains(label_key); };
    if (label_key.empty() || nodes.empty() || std::ranges::any_of(nodes, has_label)) return;
    fmt::print(stderr, "warning: no selected node has the label {}, so {}\n", Printable(label_key), effect);
  };
  warn(policy.per_group.label_key, "--per-group puts them all in one group");
  warn(policy.transfer.site_label, "each is a site of its own, and downloads for itself");
}

}  // namespace

std::string WhatPlanKeeps(const api::PlanStep& step, const protocol::TaskSpec& task) {
  const protocol::TaskSpec& planned = step.work.task;
  if (!planned.version.empty() && !task.version.empty() && !IsSameVersion(planned.version, task.version))
    return "the version " + planned.version;
  const auto only = [](protocol::ConfigChange change, const std::string& part) {
    for (const std::string& other : change.Parts()) {
      if (other != part) change.Erase(other);
    }
    return change;
  };
  const std::set<std::string> kept = planned.config.Parts();
  for (const std::string& part : task.config.Parts()) {
    if (kept.contains(part) && only(planned.config, part) != only(task.config, part))
      return "another value of " + part;
  }
  for (const std::string& image : task.remove_images) {
    if (std::ranges::count(planned.images, FullImageName(image), FullImageName) > 0)
      return "the image " + image;
  }
  return "";
}

void WarnOfJob(kube::BlockingClient& client, const api::JobSpec& job) {
  const protocol::TaskSpec& task = job.run_spec->work.task;
  const std::vector<OpposingStep> steps = FindOpposingSteps(client, task);
  if (steps.empty() && !NamesLabels(job.policy)) return;
  const auto nodes = ListSelected(client, job.run_spec->selection);
  if (!nodes) return;
  WarnOfUnusedLabels(*nodes, job.policy);
  for (const OpposingStep& step : steps) {
    std::vector<std::string> shared;
    for (const auto& node : SelectedAmong(*nodes, step.selection)) shared.push_back(node.first);
    if (shared.empty() || !MayBeSameTarget(client, step.target, task.target, shared)) continue;
    fmt::print(
        stderr,
        "warning: nodeplan/{0} keeps {1} on {2}, and will undo this job there; to make the change last, "
        "edit the plan with `kubectl edgejobs plan {0}`\n",
        step.plan, Printable(step.keeps), FirstNames(shared, shared.size()));
  }
}

void WarnOfPlan(kube::BlockingClient& client, const api::PlanSpec& plan) {
  const auto nodes = ListSelected(client, plan.selection);
  if (!nodes) return;
  WarnOfMissingNodes(*nodes, plan.selection);
  WarnOfUnusedLabels(*nodes, plan.policy);
}

void WarnOfUnusedLabels(kube::BlockingClient& client, const api::PlanSpec& plan) {
  if (!NamesLabels(plan.policy)) return;
  if (const auto nodes = ListSelected(client, plan.selection)) WarnOfUnusedLabels(*nodes, plan.policy);
}

}  // namespace edgejobs::cli
