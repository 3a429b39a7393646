#include "broker-bridge/cli/dashboard/fleet.h"

#include <algorithm>

#include "broker-bridge/api/node_set.h"
#include "broker-bridge/cli/lookup.h"
#include "broker-bridge/pki/certificates.h"

namespace edgejobs::cli::dashboard {
namespace {

constexpr size_t kUnpackedJobsMax = 4;

}  // namespace

std::string IdOf(protocol::Kind kind, std::string_view job) {
  return fmt::format("{}/{}", InfoOf(kind).lower_case, job);
}

void Fleet::OnNode(const std::string& name, JsonView object, WallTime now) {
  if (!object.Exists()) return void(nodes.erase(name));
  EdgeNodeView node = ViewOfEdgeNode(object, now);
  if (node.inventory) {
    api::NodeInventory inventory = *node.inventory;
    // A device could give any hash.
    const auto& shared = inventories_.try_emplace(inventory.content->hash, inventory.content).first->second;
    if (shared == inventory.content) inventory.content = shared;
    node.inventory = std::move(inventory);
  }
  nodes.insert_or_assign(name, std::move(node));
}

void Fleet::OnKubernetesNode(const std::string& name, JsonView object) {
  kubernetes_nodes.erase(name);
  if (object.Exists()) kubernetes_nodes.emplace(name, object["metadata"]["labels"].StringMembers());
}

void Fleet::OnJob(protocol::Kind kind, const std::string& name, JsonView object) {
  const std::string id = IdOf(kind, name);
  ForgetUnpacked(id);
  if (!object.Exists()) return void(jobs.erase(id));
  const JsonView status = object["status"];
  const std::string phase = status["phase"].String();
  jobs[id] = {kind, object, ParseTime(object["metadata"]["creationTimestamp"].String()).value_or(WallTime()),
              phase == "Completed" || phase == "Failure",
              protocol::ReadTraffic(status["summary"]["transfer"]).saved_bytes};
}

void Fleet::OnPlan(const std::string& name, JsonView object) {
  plans.erase(name);
  if (object.Exists()) plans.emplace(name, object);
}

void Fleet::OnNodeSet(const std::string& name, JsonView object) {
  sets_.erase(name);
  if (object.Exists()) sets_.emplace(name, api::ReadNodeSetNames(object));
  for (auto& [id, job] : jobs) {
    if (std::ranges::count(NodeSetsOf(job.object), name) == 0) continue;
    ForgetUnpacked(id);
    job.summary = {};
    job.outcomes.reset();
  }
}

void Fleet::OnToken(const std::string& name, JsonView object) {
  tokens.erase(name);
  if (auto token = api::ReadToken(object)) tokens.emplace(name, *std::move(token));
}

void Fleet::OnRequest(const std::string& name, JsonView object) {
  requests.erase(name);
  if (auto request = api::ReadRequest(object))
    requests.emplace(name, Request{*std::move(request), object["metadata"]["creationTimestamp"].String()});
}

void Fleet::OnRevocation(const std::string& name, JsonView object) {
  revocations.erase(name);
  if (object.Exists()) revocations.emplace(name, api::ReadRevocation(object));
}

void Fleet::Refresh(WallTime now) {
  for (auto& [name, node] : nodes) node.problems = ProblemsOf(node, now);
  std::erase_if(inventories_, [](const auto& entry) { return entry.second.IsLastCopy(); });
}

const Json* Fleet::FindPlan(std::string_view id) const {
  const auto plan = id.starts_with(kPlanPrefix) ? plans.find(id.substr(kPlanPrefix.size())) : plans.end();
  return plan == plans.end() ? nullptr : &plan->second;
}

void Fleet::ForgetUnpacked(const std::string& id) {
  std::erase_if(unpacked_, [&](const auto& entry) { return entry.first == id; });
}

std::shared_ptr<const UnpackedJob> Fleet::Unpack(const std::string& id) {
  for (const auto& [known, unpacked] : unpacked_) {
    if (known == id) return unpacked;
  }
  const Job& job = jobs.at(id);
  api::NodeSetContents sets;
  for (const std::string& name : NodeSetsOf(job.object)) {
    if (const auto set = sets_.find(name); set != sets_.end()) sets.insert(*set);
  }
  UnpackedJob unpacked{ViewOf(job.kind, job.object, std::move(sets)), api::ReadJob(job.kind, job.object)};
  if (unpacked.snapshot.status) unpacked.snapshot.status->nodes = std::vector<api::NodeStatus>();
  if (unpacked_.size() == kUnpackedJobsMax) unpacked_.pop_front();
  return unpacked_.emplace_back(id, std::make_shared<const UnpackedJob>(std::move(unpacked))).second;
}

std::vector<std::string> Fleet::JobsByAge() const {
  std::vector<std::pair<WallTime, std::string>> dated;
  dated.reserve(jobs.size());
  for (const auto& [id, job] : jobs) dated.emplace_back(job.created, id);
  std::ranges::sort(dated, std::greater());
  std::vector<std::string> ids;
  ids.reserve(dated.size());
  for (auto& entry : dated) ids.push_back(std::move(entry.second));
  return ids;
}

bool Fleet::Selects(const api::Selector& selector, const EdgeNodeView& node) const {
  return kubernetes_nodes.contains(node.name)
             ? selector.Matches(LabelsOf(node.name, node.labels, kubernetes_nodes))
             : selector.Matches(node.labels);
}

std::vector<const EdgeNodeView*> Fleet::Selected(const api::Selection& selection) const {
  const auto* selector = std::get_if<api::Selector>(&selection);
  std::set<std::string_view> named;
  if (const auto* names = std::get_if<std::vector<std::string>>(&selection))
    named.insert(names->begin(), names->end());
  std::vector<const EdgeNodeView*> selected;
  for (const auto& [name, node] : nodes) {
    if (node.key && !node.revoked && (selector != nullptr ? Selects(*selector, node) : named.contains(name)))
      selected.push_back(&node);
  }
  return selected;
}

bool Fleet::IsApproved(const api::EnrollmentRequest& request) const {
  const auto node = nodes.find(request.node);
  return node != nodes.end() && node->second.key == request.key;
}

bool Fleet::IsRevoked(const api::EnrollmentRequest& request) const {
  return revocations.contains(pki::SerialOfNode(request.key));
}

std::string_view Fleet::LabelOf(const EdgeNodeView& node, std::string_view key) const {
  if (const auto label = node.labels.find(key); label != node.labels.end()) return label->second;
  const auto own = kubernetes_nodes.find(node.name);
  if (own == kubernetes_nodes.end()) return {};
  const auto label = own->second.find(key);
  return label == own->second.end() ? std::string_view() : label->second;
}

}  // namespace edgejobs::cli::dashboard
