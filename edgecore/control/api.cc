#include "edgecore/control/api.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/protocol/diagnosis.h"
#include "edgecore/doctor/run_list.h"
#include "edgecore/runner/flow.h"

namespace edgejobs::control {
namespace {

// An empty `job` means the only one that waits.
Result<Json> Confirm(const runner::RunTable& table, const std::string& job,
                     const std::function<void(runner::Event)>& handle) {
  std::vector<protocol::RunRef> waiting = table.Confirmable();
  std::erase_if(waiting, [&](const protocol::RunRef& run) { return !job.empty() && run.job.name != job; });
  if (waiting.empty()) {
    return Invalid("no job {}is waiting for a confirmation on this node",
                   job.empty() ? "" : "named " + job + " ");
  }
  if (job.empty() && waiting.size() > 1) {
    std::vector<std::string> names;
    names.reserve(waiting.size());
    for (const protocol::RunRef& run : waiting) names.push_back(run.job.name);
    return Invalid("several jobs are waiting; name one of {}", Join(names, ", "));
  }
  // A deleted job may still wait beside its namesake. Only the live one gets a go-ahead.
  for (const protocol::RunRef& run : waiting) handle(runner::Confirmed{runner::KeyOf(run)});
  return Json::Object(
      {{"text",
        fmt::format(
            "Confirmed {}. The confirmation expires unless the bridge sends the go-ahead within {} s.\n",
            runner::Describe(waiting.back()), WholeSeconds(protocol::kNonceLifetime))}});
}

Result<Json> Status(const runner::RunTable& table, const std::string& state_directory) {
  const auto runs = doctor::ListRuns(table, state_directory, doctor::AgentState::kRunning);
  return Json::Object({{"runs", protocol::WriteRuns(runs)}});
}

// The socket serves one request at a time, so the asker does the waiting: it repeats `round` until the reply
// has findings.
Result<Json> RunChecks(doctor::AgentChecks& doctor, JsonView request) {
  const int64_t round = request["round"].Integer(doctor.NextRound());
  if (const doctor::Findings* findings = doctor.FindingsOf(round))
    return Json::Object({{"findings", protocol::WriteFindings(ToProtocol(*findings))}});
  return Json::Object({{"round", doctor.NextRound()}});
}

}  // namespace

std::unique_ptr<Server> OpenControlApi(EventLoop& loop, const std::string& state_directory,
                                       const runner::RunTable& table, doctor::AgentChecks& doctor,
                                       std::function<void(runner::Event)> handle) {
  auto server = Server::Open(
      loop, state_directory,
      [&table, &doctor, state_directory, handle = std::move(handle)](JsonView request) -> Result<Json> {
        const std::string command = request["command"].String();
        if (command == "confirm") return Confirm(table, request["job"].String(), handle);
        if (command == "status") return Status(table, state_directory);
        if (command == "doctor") return RunChecks(doctor, request);
        return Invalid("the running agent, {}, lacks this command", Version());
      });
  if (server) return *std::move(server);
  log::Warning("commands on this device will not reach the agent: {}", server.error().message);
  return nullptr;
}

}  // namespace edgejobs::control
