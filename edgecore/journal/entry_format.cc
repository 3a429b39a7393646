#include "edgecore/journal/entry_format.h"

#include <algorithm>

#include "common/base/enum_names.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/crypto/keys.h"

namespace edgejobs::journal {
namespace {

constexpr EnumNames<protocol::Outcome, 4> kOutcomes{{"InProgress", "Successful", "Failure", "Cancelled"}};

bool IsSound(const protocol::TaskResult& result) {
  const protocol::JobRef& job = result.run.job;
  return IsObjectName(job.name) && !job.uid.empty() && result.run.number > 0 && !result.attempt.empty() &&
         protocol::FollowsFlow(job.kind, result.progress.actions) &&
         (result.IsFinal() || protocol::NextAction(job.kind, result.progress.actions));
}

bool IsFromNewerAgent(JsonView object) {
  const auto is_unknown = [](JsonView name, auto parse) { return name.IsString() && !parse(name.String()); };
  return is_unknown(object["kind"], protocol::ParseKind) ||
         std::ranges::any_of(object["actionFlow"].Items(), [&](JsonView record) {
           return is_unknown(record["action"], protocol::ParseAction);
         });
}

}  // namespace

std::string WriteEntry(const runner::Entry& entry) {
  const protocol::TaskResult& result = entry.result;
  Json object = Json::Object({{"kind", protocol::InfoOf(result.run.job.kind).name},
                              {"job", result.run.job.name},
                              {"uid", result.run.job.uid},
                              {"run", result.run.number},
                              {"attempt", result.attempt},
                              {"outcome", kOutcomes.Of(result.outcome)}});
  object.SetIfAny("reason", result.reason).SetIfAny("spec", protocol::ToJson(entry.spec));
  object.SetIfAny("credentials", ToBase64(entry.sealed_credentials)).SetIfAny("starts", entry.starts);
  object.SetIfAny("released", entry.released).SetIfAny("confirmed", entry.confirmed);
  object.SetIfAny("lapses", entry.lapses).SetIfAny("requires", result.requirements_met);
  protocol::WriteProgress(result.progress, protocol::kReasonBytesMax, object);
  return object.Dump();
}

Result<runner::Entry> ReadEntry(std::string_view text) {
  const auto parsed = Json::Parse(text);
  if (!parsed) return Invalid("an entry is not JSON");
  const JsonView object = *parsed;
  const auto kind = protocol::ParseKind(object["kind"].String());
  const auto outcome = kOutcomes.Parse(object["outcome"].String());
  if (IsFromNewerAgent(object)) return Fail(ErrorKind::kConflict, "an entry is of a newer agent");
  auto progress = protocol::ReadProgress(object);
  auto spec = protocol::ReadTaskSpec(object["spec"]);
  auto logins = FromBase64(object["credentials"].String());
  if (!kind || !outcome || !progress || !spec || !logins) return Invalid("an entry has a bad field");

  runner::Entry entry{
      .result = {.run = {{*kind, object["job"].String(), object["uid"].String()}, object["run"].Integer()},
                 .attempt = object["attempt"].String(),
                 .outcome = *outcome,
                 .reason = object["reason"].String(),
                 .progress = *std::move(progress),
                 .requirements_met = object["requires"].Strings()},
      .spec = *std::move(spec),
      .sealed_credentials = *std::move(logins),
      .starts = object["starts"].Integer(),
      .released = object["released"].Bool(),
      .confirmed = object["confirmed"].Bool(),
      .lapses = object["lapses"].Integer()};
  if (!IsSound(entry.result)) return Invalid("an entry contradicts itself");
  return entry;
}

}  // namespace edgejobs::journal
