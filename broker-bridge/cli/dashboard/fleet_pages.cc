// The overview, and enrolment.
#include <algorithm>

#include "broker-bridge/cli/dashboard/actions.h"
#include "broker-bridge/cli/dashboard/pages.h"
#include "broker-bridge/cli/nodes/inventory_view.h"
#include "broker-bridge/cli/views/phrases.h"
#include "common/base/text.h"

namespace edgejobs::cli::dashboard {
namespace {

// Devices name their targets and versions, so there may be any number.
constexpr size_t kTargetsShownMax = 12;
constexpr size_t kVersionsShownMax = 6;
constexpr size_t kRolloutsShownMax = 12;
constexpr size_t kEndedJobsShownMax = 5;
constexpr size_t kRequestsPerPage = 50;

Json TargetEntry(const TargetView& target) {
  Json versions = Json::Array();
  size_t others = 0;
  size_t unhealthy = 0;
  for (size_t place = 0; place < target.versions.size(); ++place) {
    const VersionCount& count = target.versions[place];
    unhealthy += count.unhealthy;
    if (place >= kVersionsShownMax) others += count.nodes;
    if (place < kVersionsShownMax)
      versions.Add(
          Json::Object({{"version", count.version.empty() ? "?" : count.version}, {"nodes", count.nodes}}));
  }
  return Json::Object({{"name", target.name},
                       {"nodes", target.installations.size()},
                       {"versions", versions},
                       {"others", others},
                       {"unhealthy", unhealthy}});
}

void AddNodeCounts(const Fleet& fleet, Json& page) {
  InventoryBuilder builder("");
  size_t online = 0;
  size_t troubled = 0;
  std::map<std::string, size_t> problems;
  for (const auto& [name, node] : fleet.nodes) {
    builder.Add(node);
    online += node.status.online ? 1 : 0;
    troubled += node.problems.empty() ? 0 : 1;
    for (const Problem& problem : node.problems) ++problems[problem.code];
  }
  std::vector<TargetView> targets = std::move(builder).Finish().targets;
  std::ranges::stable_sort(targets, std::greater(), [](const TargetView& target) {
    return std::pair(target.name != "self", target.installations.size());
  });
  page.Set("targetsLeftOut", targets.size() - std::min(targets.size(), kTargetsShownMax));
  targets.resize(std::min(targets.size(), kTargetsShownMax));
  page.Set("nodes", fleet.nodes.size())
      .Set("online", online)
      .Set("troubled", troubled)
      .Set("targets", Json::ArrayOf(targets, TargetEntry));
  page.Set("problems", Json::ArrayOf(problems, [](const auto& count) {
             return Json::Object({{"code", count.first}, {"nodes", count.second}});
           }));
}

void AddRollouts(Fleet& fleet, Json& page) {
  std::vector<Json> active;
  std::vector<Json> settled;
  for (const auto& [name, plan] : fleet.plans) {
    Json summary = SummaryOfPlan(plan);
    (summary["phase"].String() == "Ready" ? settled : active).push_back(std::move(summary));
  }
  int64_t saved_bytes = 0;
  size_t ended = 0;
  size_t active_count = active.size();
  for (const std::string& id : fleet.JobsByAge()) {
    const Job& job = fleet.jobs.at(id);
    saved_bytes += std::min(job.saved_bytes, INT64_MAX - saved_bytes);
    if (job.object["metadata"]["labels"][api::kPlanLabel].Exists()) continue;
    if (!job.has_ended && ++active_count <= kRolloutsShownMax) active.push_back(SummaryOfJob(fleet, id));
    if (job.has_ended && ended++ < kEndedJobsShownMax) settled.push_back(SummaryOfJob(fleet, id));
  }
  for (auto [key, list] : {std::pair("active", &active), std::pair("settled", &settled)}) {
    list->resize(std::min(list->size(), kRolloutsShownMax));
    page.Set(key, Json::ArrayOf(*list, std::identity()));
  }
  page.Set("activeLeftOut", active_count - active.size()).Set("saved", FormatBytes(saved_bytes));
}

Json RequestEntry(Fleet& fleet, const std::string& name, const Request& entry, WallTime now) {
  const api::EnrollmentRequest& request = entry.request;
  return Json::Object(
      {{"node", request.node},
       {"fingerprint", request.key.Fingerprint()},
       {"token", request.token},
       {"device", request.device},
       {"note", fleet.IsRevoked(request)             ? "its key is revoked"
                : fleet.nodes.contains(request.node) ? "another device has this name"
                                                     : request.note},
       {"denied", request.denied},
       {"age", FormatSpan(now - ParseTime(entry.created).value_or(now))},
       {"buttons", Buttons(fleet, {{"approve", name}, {"approve", name, "replace"}, {"deny", name}})}});
}

}  // namespace

Slice::Slice(const Query& query, size_t row_count, size_t rows_per_page)
    : rows(row_count),
      pages(std::max<size_t>(1, (rows + rows_per_page - 1) / rows_per_page)),
      page(static_cast<size_t>(
          std::clamp<int64_t>(ParseInteger(query["page"]).value_or(1), 1, static_cast<int64_t>(pages)))),
      begin((page - 1) * rows_per_page),
      end(std::min(rows, begin + rows_per_page)) {}

Json Slice::ToJson() const { return Json::Object({{"rows", rows}, {"page", page}, {"pages", pages}}); }

size_t CountWaitingRequests(const Fleet& fleet) {
  return std::ranges::count_if(fleet.requests, [&](const auto& entry) {
    return !entry.second.request.denied && !fleet.IsApproved(entry.second.request);
  });
}

Json OverviewPage(Fleet& fleet) {
  Json page = Json::Object({{"requests", CountWaitingRequests(fleet)}});
  AddNodeCounts(fleet, page);
  AddRollouts(fleet, page);
  return page;
}

Json EnrollmentPage(Fleet& fleet, const Query& query, WallTime now) {
  std::vector<std::string> names;
  for (const bool denied : {false, true}) {
    for (const auto& [name, entry] : fleet.requests) {
      if (entry.request.denied == denied && !fleet.IsApproved(entry.request)) names.push_back(name);
    }
  }
  const Slice slice(query, names.size(), kRequestsPerPage);
  Json requests = Json::Array();
  for (size_t row = slice.begin; row < slice.end; ++row)
    requests.Add(RequestEntry(fleet, names[row], fleet.requests.at(names[row]), now));
  const auto token_entry = [&](const auto& entry) {
    const api::TokenSpec& spec = entry.second.spec;
    return Json::Object({{"name", entry.first},
                         {"used", entry.second.used},
                         {"uses", spec.uses},
                         {"expires", FormatTimeIfAny(spec.expires)},
                         {"expired", spec.HasExpired(now)},
                         {"autoApprove", spec.auto_approve},
                         {"labels", spec.labels}});
  };
  return Json::Object({{"requests", requests},
                       {"slice", slice.ToJson()},
                       {"tokens", Json::ArrayOf(fleet.tokens, token_entry)},
                       {"buttons", Buttons(fleet, {{"approve"}})}});
}

}  // namespace edgejobs::cli::dashboard
