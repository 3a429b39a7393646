// The table of nodes, and the page of one.
#include <algorithm>

#include "broker-bridge/cli/dashboard/actions.h"
#include "broker-bridge/cli/dashboard/pages.h"
#include "broker-bridge/cli/dashboard/remedies.h"
#include "broker-bridge/cli/dashboard/rollout.h"
#include "broker-bridge/cli/nodes/node_printer.h"
#include "broker-bridge/cli/views/phrases.h"
#include "common/protocol/image_name.h"
#include "common/protocol/versions.h"

namespace edgejobs::cli::dashboard {
namespace {

constexpr size_t kNodesPerPage = 50;
constexpr size_t kJobsOfNodeMax = 20;
constexpr size_t kSuggestionsMax = 50;

using Nodes = std::vector<const EdgeNodeView*>;

struct Found {
  Nodes nodes;
  size_t unknown = 0;     // Their inventories cannot tell.
  size_t unenrolled = 0;  // The rollout has them, and the fleet does not.
};

// The nodes that a job has grouped with this one, for having the same reason.
std::vector<size_t> NodesLike(const JobView& view, const std::string& name) {
  const NodeView* node = FindNode(view, name);
  for (const auto* groups : {&view.failures, &view.waits, &view.skips}) {
    for (const ReasonGroup& group : *groups) {
      if (node != nullptr && std::ranges::binary_search(group.nodes, node - view.nodes.data()))
        return group.nodes;
    }
  }
  return {};
}

Result<Found> NodesOfRollout(Fleet& fleet, const Query& query) {
  const auto rollout = FindRollout(fleet, query["rollout"]);
  if (!rollout) return Forward(rollout);
  const std::string state = query["state"];
  const JobView* job = rollout->plan ? nullptr : &rollout->current.job->view;
  const auto stage = static_cast<size_t>(job == nullptr ? 0 : ParseInteger(query["stage"]).value_or(0));
  const bool by_reason = job != nullptr && !query["like"].empty();
  const auto like = by_reason ? NodesLike(*job, query["like"]) : std::vector<size_t>();
  Found found;
  for (size_t place = 0; place < rollout->cells.size(); ++place) {
    const Rollout::Cell& cell = rollout->cells[place];
    if ((!state.empty() && cell.state != state) || (by_reason && !std::ranges::binary_search(like, place)))
      continue;
    if (stage > 0 && job->nodes[place].status.stage != stage &&
        (job->nodes[place].status.stage != 0 || stage != job->stages))
      continue;
    cell.node == nullptr ? void(++found.unenrolled) : found.nodes.push_back(cell.node);
  }
  return found;
}

Result<NodeFilter> FilterOf(const Query& query) {
  NodeFilter filter{.target = query["target"],
                    .version = query["version"],
                    .unhealthy = !query["unhealthy"].empty(),
                    .offline_for = query["status"] == "offline" ? 0s : -1s,
                    .online = query["status"] == "online",
                    .problem = query["problem"],
                    .search = query["search"]};
  for (auto [key, images] :
       {std::pair("has-image", &filter.has_images), std::pair("lacks-image", &filter.lacks_images)}) {
    if (query[key].empty()) continue;
    if (const auto image = ParseImage(query[key]); !image) return image.error().In("the image");
    images->push_back(query[key]);
  }
  return filter;
}

std::string_view VersionOf(const EdgeNodeView& node, const std::string& target) {
  const protocol::TargetState* state =
      node.Inventory() == nullptr ? nullptr : node.Inventory()->FindTarget(target);
  return state == nullptr ? std::string_view() : state->version;
}

// They come by name, which so decides each tie.
void Sort(const Query& query, Nodes& nodes) {
  const std::string sort = query["sort"];
  const bool descends = sort.starts_with('-');
  const std::string column = sort.substr(descends ? 1 : 0);
  const auto by = [&](auto less, auto key) {
    std::ranges::stable_sort(nodes, [&](const EdgeNodeView* left, const EdgeNodeView* right) {
      return descends ? less(key(*right), key(*left)) : less(key(*left), key(*right));
    });
  };
  const std::string target = query["target"];
  if (column == "name" && descends) std::ranges::reverse(nodes);
  if (column == "status")
    by(std::less(),
       [](const EdgeNodeView& node) { return std::pair(node.status.online, node.status.since); });
  if (column == "version") by(NaturalLess, [&](const EdgeNodeView& node) { return VersionOf(node, target); });
  if (column == "disk")
    by(std::less(), [](const EdgeNodeView& node) {
      return node.Inventory() == nullptr ? std::nullopt : node.Inventory()->DiskPercent();
    });
  if (column == "problems") by(std::less(), [](const EdgeNodeView& node) { return node.problems.size(); });
}

Result<Found> FindNodes(Fleet& fleet, const Query& query, WallTime now) {
  const auto selector = api::ParseSelector(query["selector"]);
  if (!selector) return selector.error().In("the labels");
  const auto filter = FilterOf(query);
  if (!filter) return Forward(filter);
  auto found = query["rollout"].empty() ? Found() : NodesOfRollout(fleet, query);
  if (!found) return found;
  if (query["rollout"].empty()) {
    for (const auto& [name, node] : fleet.nodes) found->nodes.push_back(&node);
  }
  std::erase_if(found->nodes, [&](const EdgeNodeView* node) {
    if (!selector->requirements.empty() && !fleet.Selects(*selector, *node)) return true;
    const NodeFilter::Verdict verdict = filter->Judge(*node, now);
    found->unknown += verdict == NodeFilter::Verdict::kUnknown ? 1 : 0;
    return verdict != NodeFilter::Verdict::kYes;
  });
  Sort(query, found->nodes);
  return found;
}

Json RowOf(const EdgeNodeView& node, WallTime now) {
  Json row = NodeEntry(node);
  row.Set("problems",
          Json::ArrayOf(node.problems, [](const Problem& problem) { return Json(problem.text); }));
  row.Set("lasted", node.status.since ? FormatSpan(now - *node.status.since) : "");
  if (node.Inventory() != nullptr) row.SetIfAny("diskPercent", node.Inventory()->DiskPercent().value_or(0));
  return row;
}

std::vector<std::string> TargetNames(const Fleet& fleet) {
  std::set<std::string_view> names;
  for (const auto& [name, node] : fleet.nodes) {
    if (node.Inventory() == nullptr || names.size() >= kSuggestionsMax) continue;
    for (const protocol::TargetState& target : node.Inventory()->targets) names.insert(target.name);
  }
  return {names.begin(), names.end()};
}

NodeOutcomes OutcomesOf(const JobView& view) {
  NodeOutcomes outcomes;
  std::map<std::tuple<NodeState, api::ReasonCode, std::string>, size_t> places;
  for (const NodeView& node : view.nodes) {
    const api::NodeStatus& status = node.status;
    const std::string reason =
        node.action ? fmt::format("{} {} %", NameOf(*node.action), node.percent) : status.reason;
    const auto [place, is_new] = places.try_emplace({node.state, status.reason_code, reason}, places.size());
    outcomes.by_name.emplace_back(std::hash<std::string>()(status.name), place->second);
    if (!is_new) continue;
    outcomes.distinct.push_back(Json::Object(
        {{"state", StateName(view, node.state)},
         {"reason", reason},
         {"remedy", node.state == NodeState::kFailed ? RemedyFor(status.reason_code, reason) : ""}}));
  }
  std::ranges::sort(outcomes.by_name);
  return outcomes;
}

// Null if the job does not have the node.
Json JobOfNode(Fleet& fleet, const std::string& id, const std::string& name) {
  std::optional<NodeOutcomes>& outcomes = fleet.jobs.at(id).outcomes;
  if (!outcomes) outcomes = OutcomesOf(fleet.Unpack(id)->view);
  const Json summary = SummaryOfJob(fleet, id);
  const size_t hash = std::hash<std::string>()(name);
  const auto found = std::ranges::lower_bound(outcomes->by_name, std::pair(hash, size_t{0}));
  if (found == outcomes->by_name.end() || found->first != hash) return {};
  return Json(outcomes->distinct[found->second]).Set("summary", summary);
}

}  // namespace

Json NodesPage(Fleet& fleet, const Query& query, WallTime now) {
  const auto result = FindNodes(fleet, query, now);
  const Found found = result.value_or(Found());
  const Slice slice(query, found.nodes.size(), kNodesPerPage);
  Json rows = Json::Array();
  for (size_t row = slice.begin; row < slice.end; ++row) rows.Add(RowOf(*found.nodes[row], now));
  return Json::Object(
      {{"rows", rows},
       {"slice", slice.ToJson()},
       {"fleet", fleet.nodes.size()},
       {"unknown", found.unknown},
       {"unenrolled", found.unenrolled},
       {"mistake", result ? "" : result.error().message},
       {"targets", TargetNames(fleet)},
       {"problemCodes", Json::ArrayOf(kProblemCodes, [](std::string_view code) { return Json(code); })}});
}

Result<std::string> NodesCsv(Fleet& fleet, const Query& query, WallTime now) {
  const auto found = FindNodes(fleet, query, now);
  if (!found) return Forward(found);
  std::string text(kNodesCsvHeading);
  for (const EdgeNodeView* node : found->nodes) text += NodeCsvLine(*node);
  return text;
}

std::vector<std::string> NodesCommand(const Query& query) {
  if (!query["rollout"].empty()) return {"status", query["rollout"], "-o", "wide"};
  std::vector<std::string> arguments{"nodes"};
  for (const char* flag :
       {"search", "selector", "target", "version", "has-image", "lacks-image", "problem"}) {
    if (!query[flag].empty()) arguments.push_back(fmt::format("--{}={}", flag, query[flag]));
  }
  if (!query["unhealthy"].empty()) arguments.emplace_back("--unhealthy");
  if (query["status"] == "online") arguments.emplace_back("--online");
  if (query["status"] == "offline") arguments.emplace_back("--offline-for=0s");
  arguments.insert(arguments.end(), {"-o", "csv"});
  return arguments;
}

Result<Json> NodePage(Fleet& fleet, const std::string& name, WallTime now) {
  const auto found = fleet.nodes.find(name);
  if (found == fleet.nodes.end()) return Fail(ErrorKind::kNotFound, "node {} is not enrolled", name);
  const EdgeNodeView& node = found->second;
  const protocol::Inventory inventory =
      node.Inventory() == nullptr ? protocol::Inventory() : *node.Inventory();
  Json logs = Json::Object();
  for (const protocol::TargetState& target : inventory.targets)
    logs.Set(target.name, Buttons(fleet, {{"logs", name, target.name}}));
  const auto image_entry = [](const protocol::ListedImage& image) {
    return Json::Object(
        {{"name", image.name}, {"digest", ShortDigest(image.digest)}, {"pinned", image.pinned}});
  };
  std::vector<Order> orders{{"diagnose", name}};
  if (inventory.targets.empty()) orders.push_back({"logs", name});
  std::vector<std::string> ids = fleet.JobsByAge();
  ids.resize(std::min(ids.size(), kJobsOfNodeMax));
  Json jobs = Json::Array();
  for (const std::string& id : ids) {
    if (Json entry = JobOfNode(fleet, id, name); entry.View().Exists()) jobs.Add(std::move(entry));
  }
  return Json::Object(
      {{"node", RowOf(node, now)},
       {"logs", logs},
       {"images", inventory.images ? Json::ArrayOf(*inventory.images, image_entry) : Json::Array()},
       {"imagesOmitted", inventory.images_omitted},
       {"jobs", jobs},
       {"jobsSearched", ids.size() < fleet.jobs.size() ? ids.size() : 0},
       {"buttons", Buttons(fleet, orders)}});
}

}  // namespace edgejobs::cli::dashboard
