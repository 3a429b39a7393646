#include "tests/simulation/checks/shown_status.h"

#include <zlib.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/crypto/keys.h"
#include "tests/simulation/parts/target.h"

namespace edgejobs::simulation {

namespace {

// Each kind has one of the three fields.
Goal ReadGoal(JsonView task) {
  return {.content = task["images"].At(0).String() + task["version"].String() + GreetingIn(task),
          .pulls_always = task["imagePullPolicy"].String() == "Always",
          .removes_image = task["removeImages"].Exists(),
          .resolves_digest = task["resolveDigests"].Bool()};
}

ShownNode ReadNode(JsonView entry, JsonView attempt) {
  return {
      entry["phase"].String(), entry["reasonCode"].String(), static_cast<size_t>(entry["stage"].Integer()),
      entry["hold"].String(),  entry["lapses"].Integer(),    StartOfAttempt(attempt.String())};
}

void ReadPacked(JsonView packed, const std::vector<std::string>& names, ShownStatus& shown) {
  const std::string bytes = FromBase64(packed["data"].String()).value();
  std::string text(1000, '\0');
  uLongf size = text.size();
  uncompress(reinterpret_cast<Bytef*>(text.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
             bytes.size());
  const Json columns = Json::Parse(text.substr(0, size)).value();
  const auto cell = [&](const char* column, size_t place, size_t width) {
    return columns[column].Exists() ? std::string(Trim(columns[column].String().substr(place * width, width)))
                                    : "";
  };
  for (size_t place = 0; place < names.size(); ++place) {
    const JsonView state = packed["states"].At(columns["states"].At(place).Integer());
    ShownNode& node = shown.nodes[names[place]] = ReadNode(state, Json(cell("attempts", place, 8)));
    node.lapses = columns["lapses"].At(place).Integer();
    if (const std::string key = cell("keys", place, 4); !key.empty()) shown.keys[names[place]] = key;
  }
}

}  // namespace

bool ShownNode::FailedAfterDispatch() const {
  return code == "ActionFailed" || code == "Refused" || code == "Cancelled" || code == "TimedOut" ||
         code == "JournalLost" || code == "TooFewHealthy" || code == "Unhealthy";
}

ShownStatus ShownStatus::Read(JsonView status, const std::vector<std::string>& names) {
  const JsonView task = status["task"];
  const JsonView rollout = status["rollout"];
  ShownStatus shown{.phase = status["phase"].String(),
                    .run = status["run"].Integer(),
                    .generation = status["observedGeneration"].Integer(),
                    .stopped = status["stopReason"].Exists(),
                    .goal = ReadGoal(task),
                    .digest = task["imageDigests"].At(0).String() + task["digests"]["value"].String(),
                    .lockstep = task["lockstep"].Bool(),
                    .retry = rollout["retry"].Integer(),
                    .stage = static_cast<size_t>(rollout["stage"].Integer()),
                    .soak_start = ParseTime(rollout["soakStartTime"].String()),
                    .completion_time = ParseTime(status["completionTime"].String()),
                    .run_id = status["runID"].String(),
                    .restored = status["restored"].Bool(),
                    .cancelled = status["cancelled"].Bool()};
  if (rollout["pause"].Exists()) shown.paused_at_resume = rollout["pause"]["resume"].Integer();
  for (const JsonView group : status["nodeGroups"].Items()) {
    size_t member = 0;
    const std::string keys = group["keys"].String();
    for (const std::string& name : group["nodeNames"].Strings()) {
      if (!keys.empty() && keys[4 * member] != ' ') shown.keys[name] = keys.substr(4 * member, 4);
      shown.nodes[name] = ReadNode(group, group["attempts"].At(member++));
    }
  }
  if (status["packedNodes"].Exists()) ReadPacked(status["packedNodes"], names, shown);
  // They would hide a fault in the packing.
  for (const JsonView entry : names.empty() ? status["nodeStatus"].Items() : std::vector<JsonView>()) {
    shown.nodes[entry["nodeName"].String()] = ReadNode(entry, entry["attempt"]);
    if (entry["key"].Exists()) shown.keys[entry["nodeName"].String()] = entry["key"].String();
  }
  return shown;
}

const ShownNode& ShownStatus::Of(const std::string& node) const {
  static const ShownNode unlisted;
  const auto found = nodes.find(node);
  return found == nodes.end() ? unlisted : found->second;
}

size_t ShownStatus::Count(std::string_view node_phase) const {
  return std::ranges::count_if(nodes, [&](const auto& entry) { return entry.second.phase == node_phase; });
}

bool ShownStatus::HasCode(std::string_view code) const {
  return std::ranges::any_of(nodes, [&](const auto& entry) { return entry.second.code == code; });
}

std::string ShownStatus::Describe() const {
  std::string text = fmt::format("run {} {}{}", run, phase, stopped ? " (stopped)" : "");
  if (stage > 0) text += fmt::format(" stage {}{}", stage, soak_start ? " (soaking)" : "");
  if (restored) text += " (restored)";
  if (paused_at_resume) text += " (paused)";
  for (const auto& [name, node] : nodes) {
    text += fmt::format(", {} {}{}{}", name, node.phase, node.code.empty() ? "" : ":", node.code);
    if (node.stage > 0) text += fmt::format(" of stage {}", node.stage);
    if (!node.hold.empty())
      text += fmt::format(" {} {}", node.attempt.empty() ? "before" : "go-ahead to", node.hold);
  }
  return text;
}

}  // namespace edgejobs::simulation
