#include "tests/support/jobs.h"

#include <stdexcept>

#include "tests/support/must.h"

namespace edgejobs::test {
namespace {

// A raw request spares kubectl its discovery, which matters to a caller that polls.
Json StatusAt(const Stack& stack, const std::string& path) {
  return Must(Json::Parse(stack.MustKubectl({"get", "--raw", path})))["status"];
}

}  // namespace

Json StatusOf(const Stack& stack, const std::string& job) {
  const std::string path = job.find('/') == std::string::npos ? fmt::format("{}/{}", kPrePullJobs, job) : job;
  return StatusAt(stack, "/apis/operations.kubeedge.io/v1alpha2/" + path);
}

Json AwaitStatus(const Stack& stack, const std::string& job, std::string_view what,
                 const std::function<bool(JsonView status)>& holds) {
  Json status;
  const bool settled = Eventually([&] {
    status = StatusOf(stack, job);
    return holds(status) || status["completionTime"].Exists();
  });
  if (settled && holds(status)) return status;
  throw std::runtime_error(fmt::format("job {} never showed {}; its status: {}", job, what, status.Dump()));
}

Json AwaitPhase(const Stack& stack, const std::string& job, std::string_view phase) {
  return AwaitStatus(stack, job, phase, [&](JsonView status) { return status["phase"].String() == phase; });
}

Json AwaitNode(const Stack& stack, const std::string& job, std::string_view node, std::string_view state) {
  return AwaitStatus(stack, job, fmt::format("{} as {}", node, state),
                     [&](JsonView status) { return StateOf(NodeOf(status, node)) == state; });
}

JsonView NodeOf(JsonView status, std::string_view node) {
  for (const JsonView entry : status["nodeStatus"].Items()) {
    if (entry["nodeName"].String() == node) return entry;
  }
  return {};
}

std::string StateOf(JsonView entry) {
  const std::string code = entry["reasonCode"].String();
  return entry["phase"].String() + (code.empty() ? "" : "/" + code);
}

StringMap NodeStates(JsonView status) {
  StringMap states;
  for (const JsonView group : status["nodeGroups"].Items()) {
    for (const std::string& name : group["nodeNames"].Strings()) states[name] = StateOf(group);
  }
  for (const JsonView entry : status["nodeStatus"].Items())
    states[entry["nodeName"].String()] = StateOf(entry);
  return states;
}

void AwaitOnline(const Stack& stack, const std::string& node, bool online) {
  const std::string path = "/apis/edgejobs.io/v1/edgenodes/" + node;
  // A device that has a token has no EdgeNode at first.
  const auto has_changed = [&] {
    const auto read = Json::Parse(stack.Kubectl({"get", "--raw", path}).out);
    return read && (*read)["status"]["online"].Bool() == online;
  };
  if (Eventually(has_changed)) return;
  throw std::runtime_error(fmt::format("{} never showed as {}", node, online ? "online" : "offline"));
}

}  // namespace edgejobs::test
