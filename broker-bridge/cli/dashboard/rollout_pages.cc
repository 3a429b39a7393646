// The list of plans and jobs, and the page of one.
#include <algorithm>

#include "broker-bridge/cli/dashboard/actions.h"
#include "broker-bridge/cli/dashboard/pages.h"
#include "broker-bridge/cli/dashboard/remedies.h"
#include "broker-bridge/cli/dashboard/rollout.h"
#include "broker-bridge/cli/views/phrases.h"
#include "common/base/text.h"

namespace edgejobs::cli::dashboard {
namespace {

constexpr size_t kJobsPerPage = 20;
constexpr size_t kSitesShownMax = 200;
constexpr size_t kGroupsShownMax = 20;
constexpr size_t kGroupNodesShownMax = 5;
constexpr size_t kLabelKeysShownMax = 30;
constexpr size_t kWorkBytesMax = 400;

template <typename Counts, typename Name>
Json CountsByState(const Counts& counts, Name name_of) {
  Json list = Json::Array();
  for (size_t state = 0; state < counts.size(); ++state) {
    if (counts[state] > 0) list.Add(Json::Object({{"state", name_of(state)}, {"nodes", counts[state]}}));
  }
  return list;
}

Json CountsOfJob(const JobView& view, const decltype(view.counts)& counts) {
  return CountsByState(counts, [&](size_t state) { return StateName(view, static_cast<NodeState>(state)); });
}

// `counts` is asked of each node's name.
template <typename Counts>
void AddGroupsOfJob(const Rollout::Part& part, const std::vector<ReasonGroup>& groups, Counts counts,
                    Json& list) {
  const JobView& view = part.job->view;
  for (size_t place = 0; place < std::min(groups.size(), kGroupsShownMax); ++place) {
    const ReasonGroup& group = groups[place];
    std::vector<std::string> first;
    size_t nodes = 0;
    for (const size_t node : group.nodes) {
      const std::string& name = view.nodes[node].status.name;
      if (counts(name) && ++nodes <= kGroupNodesShownMax) first.push_back(name);
    }
    if (nodes == 0) continue;
    list.Add(Json::Object({{"code", NameOf(group.reason_code)},
                           {"reason", ReasonOf(view, group)},
                           {"remedy", RemedyFor(group.reason_code, group.reason)},
                           {"nodes", nodes},
                           {"first", first},
                           {"filter", StringMap{{"rollout", part.id}, {"like", first.front()}}}}));
  }
}

Json FailuresOfJobs(const Rollout& rollout) {
  // A node that failed in a plan's job may have been put right since.
  const auto still_fails = [&](std::string_view name) {
    if (!rollout.plan) return true;
    const Rollout::Cell* cell = rollout.Find(name);
    return cell != nullptr && cell->state == api::kPlanNodeStates.Of(api::PlanNodeState::kFailed);
  };
  Json failures = Json::Array();
  for (const Rollout::Part& part : rollout.parts)
    AddGroupsOfJob(part, part.job->view.failures, still_fails, failures);
  return failures;
}

// Those of its nodes that no job speaks for.
void AddGroupsOfPlan(const std::string& id, const PlanView& plan, bool has_failures, Json& failures,
                     Json& waits) {
  using enum api::PlanNodeState;
  for (const PlanNodeGroup& group : plan.groups) {
    if (group.state == kUpdating || (group.state == kFailed && has_failures)) continue;
    const std::string state(api::kPlanNodeStates.Of(group.state));
    std::vector<std::string> first = group.names;
    first.resize(std::min(first.size(), kGroupNodesShownMax));
    const auto is_alike = [&](const PlanNodeGroup& other) { return other.state == group.state; };
    // The status lists only the first, and a lone group stands for the rest.
    const bool is_alone = group.state != kOffline && std::ranges::count_if(plan.groups, is_alike) == 1;
    const size_t nodes = is_alone ? plan.status.counts[group.state] : group.names.size();
    const std::string example = nodes > group.names.size() ? fmt::format("as on {}: ", first.front()) : "";
    (group.state == kWaiting || group.state == kOffline ? waits : failures)
        .Add(Json::Object({{"code", state},
                           {"reason", example + group.reason},
                           {"remedy", ""},
                           {"nodes", nodes},
                           {"first", first},
                           {"filter", StringMap{{"rollout", id}, {"state", state}}}}));
  }
}

std::string DescribeStage(const api::Stage& stage) {
  std::string text =
      stage.percent ? fmt::format("{} % of the nodes", stage.nodes) : Counted(stage.nodes, "node");
  if (!stage.selector.requirements.empty()) text += ", by label";
  if (stage.soak > 0s) text += ", soaks for " + FormatSpan(stage.soak);
  return stage.pause ? text + ", then pauses" : text;
}

Json StagesOf(const UnpackedJob& job) {
  const JobView& view = job.view;
  const std::vector<api::Stage>& stages = job.snapshot.spec.policy.stages;
  // A node that no stage has taken yet counts with the rest.
  std::vector<decltype(view.counts)> counts(std::max<size_t>(view.stages, 1));
  if (view.stage == 0 || view.stages > stages.size() + 1) return Json::Array();
  for (const NodeView& node : view.nodes) {
    const size_t stage = node.status.stage;
    ++counts[(stage == 0 || stage > counts.size() ? counts.size() : stage) - 1].at(
        static_cast<size_t>(node.state));
  }
  Json list = Json::Array();
  for (size_t number = 1; number <= counts.size(); ++number) {
    const bool has_passed = number < view.stage || view.phase == ViewPhase::kCompleted;
    const char* state = has_passed            ? "passed"
                        : number > view.stage ? "later"
                        : view.HasEnded()     ? "stopped"
                                              : "current";
    list.Add(Json::Object({{"number", number},
                           {"state", state},
                           {"text", number <= stages.size() ? DescribeStage(stages[number - 1]) : "the rest"},
                           {"counts", CountsOfJob(view, counts[number - 1])}}));
  }
  return list;
}

// The labels by which the map could group, as far as some of the nodes tell.
std::vector<std::string> LabelKeysOf(const Fleet& fleet, const Rollout& rollout) {
  std::set<std::string> keys;
  for (size_t place = 0; place < rollout.cells.size() && keys.size() < kLabelKeysShownMax;
       place += 1 + rollout.cells.size() / 500) {
    const EdgeNodeView* node = rollout.cells[place].node;
    if (node == nullptr) continue;
    for (const auto& [key, value] : LabelsOf(node->name, node->labels, fleet.kubernetes_nodes)) {
      if (!value.empty()) keys.insert(key);
    }
  }
  return {keys.begin(), keys.end()};
}

std::string SiteLabelOf(const Rollout& rollout, const std::vector<std::string>& keys) {
  if (!rollout.policy.transfer.site_label.empty()) return rollout.policy.transfer.site_label;
  if (!rollout.policy.per_group.label_key.empty()) return rollout.policy.per_group.label_key;
  for (const char* usual : {"site", "edgejobs.io/site", "topology.kubernetes.io/zone"}) {
    if (std::ranges::count(keys, usual) > 0) return usual;
  }
  return "";
}

// Each cell is a letter: "a" for the first of the states that this gives, or "A" if the node is at work.
Json MapOf(const Fleet& fleet, const Rollout& rollout, const Query& query) {
  struct Site {
    std::string names;
    std::string cells;
  };
  std::vector<std::string> keys = LabelKeysOf(fleet, rollout);
  const std::string label = query["by"].empty()  ? SiteLabelOf(rollout, keys)
                            : query["by"] == "-" ? ""
                                                 : query["by"];
  if (!label.empty() && std::ranges::count(keys, label) == 0) keys.push_back(label);
  std::vector<std::string> states;
  std::map<std::string_view, Site, NaturalOrder> sites;
  for (const Rollout::Cell& cell : rollout.cells) {
    auto state = std::find(states.begin(), states.end(), cell.state);
    if (state == states.end()) state = states.emplace(state, cell.state);
    Site& site = sites[cell.node == nullptr ? "" : fleet.LabelOf(*cell.node, label)];
    site.names.append(cell.name).push_back(' ');
    site.cells += static_cast<char>((cell.is_at_work ? 'A' : 'a') + (state - states.begin()));
  }
  Json list = Json::Array();
  const auto add = [&](std::string_view name, const Site& site) {
    list.Add(Json::Object({{"name", name}, {"names", site.names}, {"cells", site.cells}}));
  };
  Site rest;
  size_t count = 0;
  for (const auto& [name, site] : sites) {
    if (++count <= kSitesShownMax) add(name, site);
    if (count <= kSitesShownMax) continue;
    rest.names += site.names;
    rest.cells += site.cells;
  }
  if (count > kSitesShownMax) add(fmt::format("{} more", count - kSitesShownMax), rest);
  return Json::Object({{"label", label}, {"labels", keys}, {"states", states}, {"sites", list}});
}

void AddPlanParts(Fleet& fleet, const std::string& id, const PlanView& plan, WallTime now, Json& page) {
  Json jobs = Json::Array();
  for (const api::PlanJob& job : plan.status.jobs) {
    if (fleet.jobs.contains(IdOf(job.kind, job.name)))
      jobs.Add(SummaryOfJob(fleet, IdOf(job.kind, job.name)));
  }
  Json revisions = Json::Array();
  for (auto revision = plan.status.revisions.rbegin(); revision != plan.status.revisions.rend(); ++revision) {
    revisions.Add(
        Json::Object({{"number", revision->number},
                      {"age", FormatSpan(now - revision->time)},
                      {"author", revision->author},
                      {"state", DescribeRevision(*revision, revision->number == plan.Revision())},
                      {"content", Shorten(DescribeContent(ContentOf(*revision)), kWorkBytesMax)},
                      {"buttons", Buttons(fleet, {{"undo", id, std::to_string(revision->number)}})}}));
  }
  page.Set("jobs", jobs).Set("revisions", revisions).Set("reason", plan.reason).Set("notes", plan.notes);
}

}  // namespace

Json SummaryOfJob(Fleet& fleet, const std::string& id) {
  Job& job = fleet.jobs.at(id);
  if (job.summary.View().Exists()) return job.summary;
  const auto unpacked = fleet.Unpack(id);
  const JobView& view = unpacked->view;
  return job.summary = Json::Object({{"id", id},
                                     {"kind", InfoOf(job.kind).name},
                                     {"name", view.job.name},
                                     {"phase", kViewPhases.Of(view.phase)},
                                     {"work", Shorten(view.work, kWorkBytesMax)},
                                     {"step", StageOf(view)},
                                     {"reason", view.reason},
                                     {"created", FormatTime(view.created)},
                                     {"plan", view.plan},
                                     {"traffic", Join(DescribeBytes(view), ", ")},
                                     {"counts", CountsOfJob(view, view.counts)}});
}

Json SummaryOfPlan(JsonView plan) {
  const PlanView view = ViewOfPlan(plan);
  return Json::Object({{"id", fmt::format("{}{}", kPlanPrefix, view.plan.name)},
                       {"kind", api::kPlanKind},
                       {"name", view.plan.name},
                       {"phase", view.PhaseName()},
                       {"work", Shorten(view.content, kWorkBytesMax)},
                       {"step", view.Revision() == 0 ? ""
                                                     : fmt::format("revision {}{}", view.Revision(),
                                                                   view.is_quietly_paused ? ", paused" : "")},
                       {"reason", view.reason},
                       {"created", FormatTime(view.created)},
                       {"plan", ""},
                       {"traffic", ""},
                       {"counts", CountsByState(view.status.counts.by_state, [](size_t state) {
                          return api::kPlanNodeStates.names.at(state);
                        })}});
}

Json RolloutsPage(Fleet& fleet, const Query& query) {
  std::vector<std::string> ids = fleet.JobsByAge();
  const bool only_savers = !query["saved"].empty();
  std::erase_if(ids,
                [&](const std::string& id) { return only_savers && fleet.jobs.at(id).saved_bytes <= 0; });
  const Slice slice(query, ids.size(), kJobsPerPage);
  Json jobs = Json::Array();
  for (size_t row = slice.begin; row < slice.end; ++row) jobs.Add(SummaryOfJob(fleet, ids[row]));
  return Json::Object(
      {{"plans", only_savers ? Json::Array()
                             : Json::ArrayOf(fleet.plans,
                                             [](const auto& plan) { return SummaryOfPlan(plan.second); })},
       {"jobs", jobs},
       {"slice", slice.ToJson()}});
}

Result<Json> RolloutPage(Fleet& fleet, const std::string& id, const Query& query, WallTime now) {
  const auto rollout = FindRollout(fleet, id);
  if (!rollout) return Forward(rollout);
  const auto& [job_id, job] = rollout->current;
  Json page =
      Json::Object({{"summary", rollout->plan ? SummaryOfPlan(fleet.plans.at(rollout->plan->plan.name))
                                              : SummaryOfJob(fleet, id)},
                    {"jobId", job_id},
                    {"map", MapOf(fleet, *rollout, query)},
                    {"stages", job ? StagesOf(*job) : Json::Array()},
                    {"jobs", Json::Array()},
                    {"revisions", Json::Array()},
                    {"buttons", Buttons(fleet, {{"confirm", job_id},
                                                {"resume", id},
                                                {"retry", id},
                                                {"pause", id},
                                                {"undo", id},
                                                {"cancel", job_id}})}});
  Json failures = FailuresOfJobs(*rollout);
  Json waits = Json::Array();
  if (job) {
    const JobView& view = job->view;
    if (!rollout->plan || !view.HasEnded())
      AddGroupsOfJob(
          rollout->current, view.waits, [](std::string_view) { return true; }, waits);
    const bool is_overdue = view.AwaitsBridge() && view.run == 0 && now >= view.created + kBridgeGracePeriod;
    page.Set("reason", is_overdue ? kNoBridgeWarning : ReasonOf(view, now)).Set("notes", view.notes);
  }
  if (rollout->plan) {
    AddPlanParts(fleet, id, *rollout->plan, now, page);
    AddGroupsOfPlan(id, *rollout->plan, !failures.View().Items().empty(), failures, waits);
  }
  return page.Set("failures", failures).Set("waits", waits);
}

}  // namespace edgejobs::cli::dashboard
