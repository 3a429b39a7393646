#include "broker-bridge/cli/jobs/spec_flags.h"

#include "broker-bridge/api/limits.h"
#include "broker-bridge/api/selector.h"
#include "broker-bridge/api/spec.h"
#include "common/base/text.h"

namespace edgejobs::cli {
namespace {

constexpr Duration kDurationMax = 8760h;

Result<> CheckNodeName(std::string_view name) {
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

Result<Json> PerGroupOf(std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, '=');
  const auto limit = parts.size() == 1 ? 1 : ParseInteger(parts.back());
  if (parts.size() > 2 || !api::IsLabelKey(parts.front()) || !limit) {
    return Invalid("--per-group: give a label key and a number of nodes, such as site=2");
  }
  return Json::Object({{"labelKey", parts.front()}, {"concurrency", *limit}});
}

void SetSeconds(Json& object, std::string_view key, Duration span) {
  if (span >= 0s) object.Set(key, WholeSeconds(span));
}

}  // namespace

void SpecFlags::Declare(CommandLine& line, protocol::Kind kind) {
  DeclareNodes(line);
  DeclarePace(line, kind);
  DeclareRollout(line);
}

void SpecFlags::DeclareNodes(CommandLine& line) {
  const std::string heading = "Which nodes (one of these)";
  line.Add("nodes", "These nodes, in this order, separated by commas", nodes_)
      .ValueName("NODE")
      .Check(CheckNodeName)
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

void SpecFlags::DeclarePace(CommandLine& line, protocol::Kind kind) {
  const std::string heading = "Pace and failures";
  line.Add("concurrency", "How many nodes work at once (default: 1)", concurrency_, 1, api::kNodesPerJobMax)
      .Under(heading);
  line.Add("per-group",
           "Group the nodes by this label, and let at most N of each group work at once (default N: 1)",
           per_group_)
      .ValueName("LABEL[=N]")
      .Under(heading);
  line.Add("node-timeout",
           "How long a node may take for each action (default: until it has made no progress for 5m)",
           node_timeout_, 1s, kDurationMax)
      .Under(heading);
  line.Add("offline-wait",
           "How long to wait for offline nodes after all other nodes have finished (default: the node "
           "timeout)",
           offline_wait_, 0s, kDurationMax)
      .Under(heading);
  line.Add("tolerance",
           "The share of nodes that may fail without failing the job, such as 0.05 or 5% (default: 10%)",
           tolerance_)
      .ValueName("SHARE")
      .Under(heading);
  line.Add("on-failure",
           fmt::format("What to do when more nodes fail than --tolerance allows; the default is {}",
                       InfoOf(kind).stops_on_failure ? "Stop" : "Continue"),
           on_failure_)
      .ValueName("ACTION")
      .Choices({"Stop", "Pause", "Continue"})
      .Under(heading);
  line.Add("ttl", "Delete the job this long after it ends", time_to_live_, 0s, kDurationMax).Under(heading);
}

void SpecFlags::DeclareRollout(CommandLine& line) {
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
  line.Add("window", "Start nodes only between these times, such as 22:00-04:00", window_)
      .ValueName("FROM-TO")
      .Under(heading);
  line.Add("window-days", "The days on which the window opens, such as Fri,Sat", window_days_)
      .ValueName("DAY")
      .Under(heading);
  line.Add("time-zone", "The window's time zone, such as Europe/Berlin (default: UTC)", time_zone_)
      .ValueName("ZONE")
      .Under(heading);
  line.Add("paused", "Create the job paused; `kubectl edgejobs resume` starts it", paused_).Under(heading);
  line.Add("continuous", "Run the job again for nodes that join the fleet or come back online later",
           continuous_)
      .Under(heading);
}

Result<> SpecFlags::AddNodes(Json& fields) const {
  const int ways = (nodes_.empty() ? 0 : 1) + (selectors_.empty() ? 0 : 1) + (all_ ? 1 : 0);
  if (ways != 1)
    return Invalid("choose the nodes with {}one of --nodes, -l and --all", ways == 0 ? "" : "only ");
  if (!nodes_.empty()) fields.Set("nodeNames", nodes_);
  if (nodes_.empty()) fields.Set("labelSelector", SelectorOf(Join(selectors_, ",")));
  return {};
}

Result<Json> SpecFlags::Stages() const {
  std::vector<Json> stages;
  for (const std::string& size : canaries_) {
    const auto count = ParseInteger(size);
    stages.push_back(Json::Object({{"nodes", count ? Json(*count) : Json(size)}}));
  }
  if (!canary_selector_.empty()) {
    if (stages.empty()) stages.emplace_back();
    stages.front().Set("labelSelector", SelectorOf(canary_selector_));
  }
  if (stages.empty() && (soak_ != kUnset || canary_pause_)) {
    return Invalid("{} needs --canary or --canary-selector", canary_pause_ ? "--canary-pause" : "--soak");
  }
  return Json::ArrayOf(stages, [this](Json stage) {
    SetSeconds(stage.SetIfAny("pause", canary_pause_), "soakSeconds", soak_);
    return stage;
  });
}

Result<Json> SpecFlags::Window() const {
  Json window = Json::Object();
  if (window_.empty() && window_days_.empty() && !time_zone_.empty()) {
    return Invalid("--time-zone needs --window or --window-days");
  }
  if (!window_.empty()) {
    const std::vector<std::string_view> times = Split(window_, '-');
    if (times.size() != 2) return Invalid("--window: write two times of day, such as 22:00-04:00");
    window.SetIfAny("startTime", Trim(times.front())).SetIfAny("endTime", Trim(times.back()));
  }
  return window.SetIfAny("days", window_days_).SetIfAny("timeZone", time_zone_);
}

Result<Json> SpecFlags::Rollout() const {
  Json rollout = Json::Object();
  for (const auto& [key, part] :
       {std::pair("stages", Stages()), std::pair("window", Window()),
        std::pair("perGroup", per_group_.empty() ? Json() : PerGroupOf(per_group_))}) {
    if (!part) return part;
    rollout.SetIfAny(key, *part);
  }
  SetSeconds(rollout, "offlineWaitSeconds", offline_wait_);
  return rollout.SetIfAny("onFailure", on_failure_)
      .SetIfAny("paused", paused_)
      .SetIfAny("continuous", continuous_);
}

Result<Json> SpecFlags::Spec(protocol::Kind kind, Json fields) const {
  if (auto added = AddNodes(fields); !added) return Forward(added);
  fields.SetIfAny("concurrency", concurrency_).SetIfAny("failureTolerate", tolerance_);
  SetSeconds(fields, "timeoutSeconds", node_timeout_);
  const auto rollout = Rollout();
  if (!rollout) return Forward(rollout);

  Json spec =
      kind == protocol::Kind::kImagePrePull ? Json::Object({{"imagePrePullTemplate", fields}}) : fields;
  SetSeconds(spec.SetIfAny("rollout", *rollout), "ttlSecondsAfterFinished", time_to_live_);
  const api::JobSpec read = api::ReadSpec(kind, spec);
  if (!read.run_spec) return Forward(read.run_spec);
  if (!read.policy.problem.empty()) return Invalid("{}", read.policy.problem);
  return spec;
}

}  // namespace edgejobs::cli
