#include "edgecore/host/plans_file.h"

#include "common/base/files.h"
#include "common/base/log.h"

namespace edgejobs::edgecore {
namespace {

constexpr int64_t kPlansFileVersion = 1;

std::string PlansPath(const std::string& state_directory) { return state_directory + "/plans.json"; }

// Fails with kConflict if a newer release has written it.
Result<Json> ReadPlansFile(const std::string& path) {
  const auto text = ReadFile(path);
  auto file = text ? Json::Parse(*text) : Forward(text);
  if (file && (*file)["version"].Integer() > kPlansFileVersion)
    return Fail(ErrorKind::kConflict,
                "{} is from a newer release of the agent; upgrade the agent, or delete the file", path);
  return file;
}

}  // namespace

runner::PlanMemory LoadPlans(const std::string& state_directory) {
  const auto file = ReadPlansFile(PlansPath(state_directory));
  if (file) return {protocol::ReadPlanRevisions((*file)["plans"]), (*file)["lastChange"].String()};
  if (!IsNotFound(file))
    log::Error("cannot use {}, so the node forgets its plans' revisions: {}", PlansPath(state_directory),
               file.error().message);
  return {};
}

Result<> SavePlans(const std::string& state_directory, const runner::PlanMemory& plans) {
  const std::string path = PlansPath(state_directory);
  if (const auto file = ReadPlansFile(path); !file && file.error().kind == ErrorKind::kConflict)
    return Forward(file);
  return ReplaceFile(path,
                     Json::Object({{"version", kPlansFileVersion},
                                   {"plans", ToJson(plans.revisions)},
                                   {"lastChange", plans.last_change}})
                         .Dump(),
                     kPrivateFile);
}

}  // namespace edgejobs::edgecore
