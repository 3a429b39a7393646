#include "edgecore/doctor/run_list.h"

#include <algorithm>
#include <tuple>

#include "common/base/log.h"
#include "edgecore/journal/journal.h"

namespace edgejobs::doctor {
namespace {

using protocol::RunSummary;
using protocol::TaskResult;

constexpr size_t kClosedRunsShown = 20;

RunSummary Summary(const TaskResult& result, std::string state, std::string reason) {
  const std::vector<protocol::ActionRecord>& actions = result.progress.actions;
  return {result.run, std::move(state), actions.empty() ? "" : actions.back().time, std::move(reason)};
}

RunSummary OfEnded(const TaskResult& result, bool closed) {
  const char* state = result.outcome == protocol::Outcome::kSuccessful ? "Successful"
                      : result.outcome == protocol::Outcome::kFailure  ? "Failure"
                                                                       : "Cancelled";
  if (closed) return Summary(result, state, result.reason);
  return Summary(result, state,
                 fmt::format("the bridge has not acknowledged this result yet{}{}",
                             result.reason.empty() ? "" : ": ", result.reason));
}

std::string Awaited(const protocol::Hold& hold) {
  switch (hold.needs) {
    case protocol::Consent::kConfirmation:
      return "for `kubectl edgejobs confirm`, or `edgejobs-edgecore confirm` on the device";
    case protocol::Consent::kLocalConfirmation: return "for `edgejobs-edgecore confirm` on the device";
    case protocol::Consent::kNone: break;
  }
  return fmt::format("for the bridge's go-ahead, before {}", NameOf(hold.point.before));
}

std::string Activity(const TaskResult& result) {
  const protocol::Progress& progress = result.progress;
  std::string text(NameOf(NextAction(result.run.job.kind, progress.actions).value()));
  const auto image = std::ranges::find(progress.images, false, &protocol::ImageRecord::ended);
  if (image == progress.images.end()) return text;
  text += " of " + image->image;
  if (image->total_bytes > 0) text += fmt::format(", at {}%", image->bytes * 100 / image->total_bytes);
  return text;
}

RunSummary OfOpen(const runner::RunTable& table, const TaskResult& result, AgentState agent) {
  if (result.IsFinal()) return OfEnded(result, /*closed=*/false);
  if (table.WaitsForAnother(result.run)) return Summary(result, "Waiting", "for another change to end");
  if (result.hold) return Summary(result, "Waiting", Awaited(*result.hold));
  if (agent == AgentState::kRunning) return Summary(result, "Running", Activity(result));
  return Summary(result, "Interrupted", Activity(result) + "; it resumes when the agent starts");
}

}  // namespace

std::vector<RunSummary> ListRuns(const runner::RunTable& table, const std::string& state_directory,
                                 AgentState agent) {
  std::vector<TaskResult> open = table.OpenResults();
  std::ranges::sort(open, {}, [](const TaskResult& result) {
    return std::make_tuple(result.IsFinal(), std::cref(result.run.job.name), result.run.number);
  });
  std::vector<RunSummary> runs;
  runs.reserve(open.size());
  for (const TaskResult& result : open) runs.push_back(OfOpen(table, result, agent));
  // The open runs matter most when the disk is failing.
  const auto closed = journal::PeekAtClosed(state_directory, kClosedRunsShown);
  if (!closed) log::Warning("cannot list the closed runs: {}", closed.error().message);
  for (const TaskResult& result : closed.value_or(std::vector<TaskResult>()))
    runs.push_back(OfEnded(result, /*closed=*/true));
  return runs;
}

}  // namespace edgejobs::doctor
