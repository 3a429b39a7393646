#include "broker-bridge/cli/jobs/spec_flags.h"

#include "broker-bridge/api/limits.h"
#include "broker-bridge/api/selector.h"
#include "broker-bridge/api/spec.h"
#include "broker-bridge/cli/jobs/work_flags.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

constexpr Duration kDurationMax = 8760h;
constexpr const char* kPaceHeading = "Pace and failures";

Result<> CheckListedNode(std::string_view name) {
  if (IsObjectName(name)) return {};
  return Invalid("{} is not a valid node name; separate names with commas", api::Quoted(name));
}

// A blank selector must not select the whole fleet, even when it comes from a config file.
Result<> CheckSelector(std::string_view text) {
  if (Trim(text).empty()) return Invalid("must not be empty");
  return WithoutValue(api::ParseSelector(text));
}

// `text` has passed CheckSelector.
Json SelectorOf(std::string_view text) { return api::WriteSelector(*api::ParseSelector(text)); }

void SetSeconds(Json& object, std::string_view key, Duration span) {
  if (span >= 0s) object.Set(key, WholeSeconds(span));
}

}  // namespace

void SpecFlags::Declare(CommandLine& line, std::optional<protocol::Kind> kind) {
  line_ = &line;
  DeclareNodes(line);
  DeclarePace(line, kind);
  DeclareGroups(line, kind);
  DeclareRollout(line, kind);
  if (!kind || InfoOf(*kind).downloads) DeclareTransfer(line);
}

void SpecFlags::DeclareTransfer(CommandLine& line) {
  const std::string heading = "How images travel";
  line.Add("bandwidth-limit",
           "The bytes a second that each site, or else each node, takes from the registry, such as 200Ki",
           bandwidth_limit_)
      .ValueName("RATE")
      .Check([](std::string_view text) { return WithoutValue(protocol::ParseRate(text)); })
      .Under(heading);
  line.Add("site-label", "Nodes with the same value of this label share one download", site_label_)
      .ValueName("LABEL")
      .Under(heading);
  line.Add("deltas", "Use the patches that `kubectl edgejobs delta` has published", deltas_).Under(heading);
  line.Add("delta-repository", "Where those are, if not beside the image; it implies --deltas",
           delta_repository_)
      .ValueName("REPOSITORY")
      .Check(CheckRepositoryName)
      .Under(heading);
  line.Add("download-window", "Download only between these times, such as 22:00-06:00, in --time-zone",
           download_window_.times)
      .ValueName("FROM-TO")
      .Under(heading);
  line.Add("download-window-days", "The days on which that window opens, such as Sat,Sun",
           download_window_.days)
      .ValueName("DAY")
      .Under(heading);
}

void SpecFlags::DeclareNodes(CommandLine& line) {
  const std::string heading = "Which nodes (one of these)";
  line.Add("nodes", "These nodes, in this order, separated by commas", nodes_)
      .ValueName("NODE")
      .Check(CheckListedNode)
      .Under(heading);
  line.Add("selector", "The nodes that match this label selector; if repeated, a node must match all of them",
           selectors_)
      .Short('l')
      .ValueName("SELECTOR")
      .Verbatim()
      .Check(CheckSelector)
      .Under(heading);
  line.Add("all", "Every edge node", all_).Under(heading);
}

void SpecFlags::DeclarePace(CommandLine& line, std::optional<protocol::Kind> kind) {
  const std::string heading = kPaceHeading;
  const char* usual = !kind                            ? "Continue for images, and Stop for the rest"
                      : InfoOf(*kind).stops_on_failure ? "Stop"
                                                       : "Continue";
  line.Add("concurrency", "How many nodes work at once (default: 1)", concurrency_, 1, api::kNodesPerJobMax)
      .Under(heading);
  line.Add("node-timeout",
           "How long a node may take for each action (default: until it has made no progress for 5m)",
           node_timeout_, 1s, kDurationMax)
      .Under(heading);
  line.Add("offline-wait",
           fmt::format("How long to wait for offline nodes after all other nodes have finished (default: {})",
                       kind ? "the node timeout" : "10s"),
           offline_wait_, 0s, kDurationMax)
      .Under(heading);
  line.Add("tolerance",
           "The share of nodes that may fail without failing the job, such as 0.05 or 5% (default: 10%)",
           tolerance_)
      .ValueName("SHARE")
      .Under(heading);
  line.Add("on-failure",
           fmt::format("What to do when more nodes fail than --tolerance allows; the default is {}", usual),
           on_failure_)
      .ValueName("ACTION")
      .Choices({"Stop", "Pause", "Continue"})
      .Under(heading);
  if (!kind) return;
  line.Add("ttl", "Delete the job this long after it ends", time_to_live_, 0s, kDurationMax).Under(heading);
}

void SpecFlags::DeclareGroups(CommandLine& line, std::optional<protocol::Kind> kind) {
  line.Add("per-group",
           "Group the nodes by this label, and let at most N of each group work at once (default N: 1)",
           per_group_)
      .ValueName("LABEL[=N]")
      .Under(kPaceHeading);
  line.Add("across-jobs",
           fmt::format("Make --per-group also count the nodes on which other jobs are at work{}",
                       kind ? "" : "; in a plan, it does unless you give --across-jobs=false"),
           across_jobs_)
      .Under(kPaceHeading);
  if (kind && !InfoOf(*kind).changes_target) return;
  line.Add("min-healthy", "Change a healthy node only while this many others of its --per-group are healthy",
           min_healthy_, 0, api::kNodesPerJobMax)
      .Under(kPaceHeading);
}

void SpecFlags::DeclareRollout(CommandLine& line, std::optional<protocol::Kind> kind) {
  const std::string heading = "Rollout";
  line.Add("canary",
           "Run on a few nodes first, in stages; give each stage's size as a count or a percentage, such as "
           "1,10%",
           canaries_)
      .ValueName("SIZE")
      .Under(heading);
  line.Add("canary-selector", "Choose the first stage's nodes from those that match this label selector",
           canary_selector_)
      .ValueName("SELECTOR")
      .Check(CheckSelector)
      .Under(heading);
  line.Add("soak", "How long to wait after each stage", soak_, 0s, kDurationMax).Under(heading);
  line.Add("canary-pause", "Pause after each stage, until you run `kubectl edgejobs resume`", canary_pause_)
      .Under(heading);
  line.Add("window", "Start nodes only between these times, such as 22:00-04:00", window_.times)
      .ValueName("FROM-TO")
      .Under(heading);
  line.Add("window-days", "The days on which the window opens, such as Fri,Sat", window_.days)
      .ValueName("DAY")
      .Under(heading);
  line.Add(
          "time-zone",
          "The time zone of each window, such as Europe/Berlin, or `node` for each node's own (default: UTC)",
          time_zone_)
      .ValueName("ZONE")
      .Under(heading);
  line.Add("paused", "Start no node until you run `kubectl edgejobs resume`", paused_).Under(heading);
  if (!kind) return;
  line.Add("continuous", "Run the job again for nodes that join the fleet or come back online later",
           continuous_)
      .Under(heading);
  if (!InfoOf(*kind).exclusive) return;
  line.Add("supersede", "Go ahead of older jobs, on each node that they have not begun to change", supersede_)
      .Under(heading);
}

Result<> SpecFlags::ApplyNodes(Json& fields) const {
  const int ways = (nodes_.empty() ? 0 : 1) + (selectors_.empty() ? 0 : 1) + (all_ ? 1 : 0);
  if (ways == 0 && (fields["nodeNames"].Exists() || fields["labelSelector"].Exists())) return {};
  if (ways != 1)
    return Invalid("choose the nodes with {}one of --nodes, -l and --all", ways == 0 ? "" : "only ");
  fields.Erase("nodeNames").Erase("labelSelector").SetIfAny("nodeNames", nodes_);
  if (nodes_.empty()) fields.Set("labelSelector", SelectorOf(Join(selectors_, ",")));
  return {};
}

Result<Json> SpecFlags::Stages(JsonView before) const {
  const std::vector<JsonView> items = before.Items();
  std::vector<Json> stages(items.begin(), items.end());
  if (!canaries_.empty()) {
    // A further stage soaks and pauses as the last one did.
    stages.resize(canaries_.size(), stages.empty() ? Json() : Json(stages.back()).Erase("labelSelector"));
  }
  for (size_t stage = 0; stage < canaries_.size(); ++stage) {
    const auto count = ParseInteger(canaries_[stage]);
    stages[stage].Set("nodes", count ? Json(*count) : Json(canaries_[stage]));
  }
  if (!canary_selector_.empty()) {
    if (stages.empty()) stages.emplace_back();
    stages.front().Set("labelSelector", SelectorOf(canary_selector_));
  }
  if (stages.empty() && (soak_ != kUnset || canary_pause_)) {
    return Invalid("{} needs --canary or --canary-selector", canary_pause_ ? "--canary-pause" : "--soak");
  }
  return Json::ArrayOf(stages, [this](Json stage) {
    ApplySwitch(*line_, "canary-pause", canary_pause_, "pause", stage);
    SetSeconds(stage, "soakSeconds", soak_);
    return stage;
  });
}

Result<Json> SpecFlags::Window(Json window, const WindowFlags& flags) const {
  if (!flags.times.empty()) {
    const std::vector<std::string_view> times = Split(flags.times, '-');
    if (times.size() != 2) return Invalid("--{}: write two times of day, such as 22:00-04:00", flags.name);
    window.Erase("startTime").SetIfAny("startTime", Trim(times.front()));
    window.Erase("endTime").SetIfAny("endTime", Trim(times.back()));
  }
  window.SetIfAny("days", flags.days);
  if (!flags.times.empty() || window.View().Exists()) window.SetIfAny("timeZone", time_zone_);
  return window;
}

Result<Json> SpecFlags::Transfer(Json transfer) const {
  const auto window = Window(transfer["window"], download_window_);
  if (!window) return window;
  transfer.SetIfAny("bandwidthLimit", bandwidth_limit_)
      .SetIfAny("siteLabel", site_label_)
      .SetIfAny("window", *window);
  transfer.SetIfAny("deltaRepository", delta_repository_).SetIfAny("deltas", !delta_repository_.empty());
  ApplySwitch(*line_, "deltas", deltas_, "deltas", transfer);
  return transfer;
}

Result<Json> SpecFlags::PerGroup(Json group) const {
  if (!per_group_.empty()) {
    const std::vector<std::string_view> parts = Split(per_group_, '=');
    const auto limit = parts.size() == 1 ? group["concurrency"].Integer(1) : ParseInteger(parts.back());
    if (parts.size() > 2 || !api::IsLabelKey(parts.front()) || !limit) {
      return Invalid("--per-group: give a label key and a number of nodes, such as site=2");
    }
    group.Set("labelKey", parts.front()).Set("concurrency", *limit);
  }
  for (const char* flag : {"across-jobs", "min-healthy"}) {
    if (IsGiven(*line_, flag) && !group.View().Exists()) return Invalid("--{} needs --per-group", flag);
  }
  if (IsGiven(*line_, "across-jobs")) group.Set("acrossJobs", across_jobs_);
  if (IsGiven(*line_, "min-healthy")) group.Erase("minHealthy").SetIfAny("minHealthy", min_healthy_);
  return group;
}

Result<Json> SpecFlags::Rollout(Json rollout) const {
  for (const auto& [key, part] : {std::pair("stages", Stages(rollout["stages"])),
                                  std::pair("window", Window(rollout["window"], window_)),
                                  std::pair("perGroup", PerGroup(rollout["perGroup"]))}) {
    if (!part) return part;
    rollout.SetIfAny(key, *part);
  }
  SetSeconds(rollout, "offlineWaitSeconds", offline_wait_);
  ApplySwitch(*line_, "paused", paused_, "paused", rollout);
  return rollout.SetIfAny("onFailure", on_failure_)
      .SetIfAny("continuous", continuous_)
      .SetIfAny("supersede", supersede_);
}

Result<> SpecFlags::ApplyTo(Json& spec) const {
  if (auto applied = ApplyNodes(spec); !applied) return applied;
  spec.SetIfAny("concurrency", concurrency_).SetIfAny("failureTolerate", tolerance_);
  SetSeconds(spec, "timeoutSeconds", node_timeout_);
  const auto rollout = Rollout(spec["rollout"]);
  if (!rollout) return Forward(rollout);
  if (rollout->Dump() != spec["rollout"].Dump()) spec.Set("rollout", *rollout);
  const auto transfer = Transfer(spec["transfer"]);
  if (!transfer) return Forward(transfer);
  if (transfer->Dump() != spec["transfer"].Dump()) spec.Erase("transfer").SetIfAny("transfer", *transfer);
  if (!time_zone_.empty() && !spec["rollout"]["window"].Exists() && !spec["transfer"]["window"].Exists())
    return Invalid("--time-zone needs --window or --window-days, or a download window");
  return {};
}

Result<Json> SpecFlags::JobSpec(protocol::Kind kind, Json fields) const {
  if (const auto applied = ApplyTo(fields); !applied) return Forward(applied);
  const Json rollout = fields["rollout"];
  const Json transfer = fields["transfer"];
  fields.Erase("rollout").Erase("transfer");
  const std::string_view template_field = InfoOf(kind).template_field;
  Json spec = template_field.empty() ? fields : Json::Object({{template_field, fields}});
  SetSeconds(spec.SetIfAny("rollout", rollout).SetIfAny("transfer", transfer), "ttlSecondsAfterFinished",
             time_to_live_);
  const api::JobSpec read = api::ReadSpec(kind, spec);
  if (!read.run_spec) return Forward(read.run_spec);
  if (!read.policy.problem.empty()) return Invalid("{}", read.policy.problem);
  return spec;
}

}  // namespace edgejobs::cli
