#include "edgecore/executors/update/steps.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/protocol/versions.h"
#include "edgecore/containerd/image_files.h"
#include "edgecore/executors/update/change.h"
#include "edgecore/executors/update/edited_config.h"
#include "edgecore/executors/update/job_settings.h"
#include "edgecore/executors/update/self_swap.h"
#include "edgecore/executors/update/service_swap.h"
#include "edgecore/executors/update/staging.h"

namespace edgejobs::update {
namespace {

using runner::Verdict;

bool IsUpgrade(const runner::Start& start) { return start.run.job.kind == protocol::Kind::kNodeUpgrade; }

Workspace WorkspaceOf(const DeviceContext& device, const runner::Start& start) {
  return {device.state_directory, Workspace::IdOf(runner::KeyOf(start.run))};
}

Verdict VerdictOf(const Result<>& result) {
  return {.succeeded = result.has_value(), .reason = result ? "" : result.error().message};
}

// What a failed rollback left behind can look like a change that was made already.
Verdict NothingToChange(const targets::Service& service) {
  const auto health = service.CheckHealth();
  Verdict verdict = VerdictOf(
      health ? health : health.error().In("there is nothing to change, but the target is not healthy"));
  verdict.ends_flow = true;
  return verdict;
}

// Whether the upgrade should go on from the version that the target has now. If not, the verdict ends the
// flow. A digest names the very files, so with one the same version proves nothing.
Verdict JudgeVersion(const targets::Service& service, const protocol::TaskSpec& spec) {
  const auto version = service.Version();
  Verdict verdict{.succeeded = true, .current_version = version.value_or("")};
  if (version && spec.digests.empty() && IsSameVersion(*version, spec.version)) {
    verdict = NothingToChange(service);
    verdict.current_version = *version;
  } else if (spec.allow_downgrade) {
    return verdict;
  } else if (!version) {
    verdict.reason =
        fmt::format("cannot tell whether this is a downgrade, so it needs spec.allowDowngrade: {}",
                    version.error().message);
  } else if (std::is_lt(CompareVersions(spec.version, *version))) {
    verdict.reason =
        fmt::format("{} is lower than the node's {}; if you intend that, create a job with allowDowngrade",
                    spec.version, *version);
  }
  if (!verdict.reason.empty()) {
    verdict.succeeded = false;
    verdict.ends_flow = true;
  }
  return verdict;
}

bool SetsJobSettings(const targets::Target& target, const StringMap& fields) {
  return target.IsSelf() &&
         std::ranges::any_of(fields, [](const auto& field) { return IsJobSetting(field.first); });
}

// The new texts of a config change. A file whose values stay has none.
struct EditedTexts {
  std::optional<std::string> config;
  std::optional<std::string> job_settings;

  bool ChangesNothing() const { return !config && !job_settings; }
};

Result<EditedTexts> EditFiles(const std::string& state_directory, const targets::Target& target,
                              const StringMap& fields) {
  auto config = EditedConfig(target, fields);
  if (!config) return Forward(config);
  if (!SetsJobSettings(target, fields)) return EditedTexts{*std::move(config)};
  auto job_settings = EditedJobSettings(JobSettingsPath(state_directory), fields);
  if (!job_settings) return Forward(job_settings);
  return EditedTexts{*std::move(config), *std::move(job_settings)};
}

Result<Plan> PlanOrFail(const DeviceContext& device, const runner::Start& start,
                        const std::stop_token& stop) {
  const auto found = device.catalog.Find(start.spec.target);
  if (!found) return Forward(found);
  const targets::Target& target = **found;
  Plan plan;
  if (IsUpgrade(start)) {
    if (target.files.empty())
      return Invalid("target {} lists no files, so it cannot be upgraded", target.name);
    auto image = targets::ChooseImage(target, start.spec.repository, start.spec.version);
    if (!image) return Forward(image);
    Verdict verdict = JudgeVersion({target, stop}, start.spec);
    if (verdict.ends_flow) return Plan{std::move(verdict)};
    plan.image = *std::move(image);
  } else {
    const auto edited = EditFiles(device.state_directory, target, start.spec.update_fields);
    if (!edited) return Forward(edited);
    if (edited->ChangesNothing()) return Plan{NothingToChange({target, stop})};
    plan.verdict = Verdict{.succeeded = true};
  }
  if (target.IsSelf() && !device.launcher.HasLauncher()) {
    return Invalid("the agent can change itself only when edgejobs-launcher has started it");
  }
  const Workspace workspace = WorkspaceOf(device, start);
  if (auto created = workspace.Create({.target = target.name}); !created) return Forward(created);
  if (auto covered = CoveredFiles(target, IsUpgrade(start), workspace); !covered) return Forward(covered);
  return plan;
}

Result<> CheckDigest(const DeviceContext& device, const StringMap& wanted, const std::string& image,
                     const std::vector<std::string>& digests) {
  if (wanted.empty()) return {};
  auto digest = wanted.find(device.architecture);
  if (digest == wanted.end()) digest = wanted.find("value");
  if (digest == wanted.end()) {
    return Invalid("imageDigestGatter has no digest for this node's architecture, {}", device.architecture);
  }
  if (std::ranges::find(digests, digest->second) != digests.end()) return {};
  return Invalid("the digest of {} on this node is {}, but the job expects {}", image,
                 digests.empty() ? "unknown" : Join(digests, " or "), digest->second);
}

Result<> CopyFiles(containerd::ImageFiles& reader, const Change& change, const protocol::TaskSpec& spec,
                   const std::string& image) {
  const auto found = reader.Find(image);
  if (!found) return Forward(found);
  if (auto checked = CheckDigest(change.device, spec.digests, image, found->digests); !checked)
    return checked;
  std::vector<std::string> paths;
  for (const auto& [source, destination] : change.target.files) paths.push_back(source);
  const std::string libraries = change.target.IsSelf() ? LibrariesInImage(change.target) : "";
  return reader.Read(*found, paths, libraries,
                     [&](const std::string& path, const Descriptor& file) -> Result<> {
                       const auto listed = change.target.files.find(path);
                       const auto saved = listed == change.target.files.end()
                                              ? SaveLibrary(change, path, file)
                                              : SaveCopy(file, change.workspace.NewFileFor(listed->second));
                       // A full disk must not look like a containerd that is worth waiting for.
                       return saved ? saved : Invalid("{}", saved.error().message);
                     });
}

// A tag such as 1.2.3-alpine names a build that the program's own version does not tell from any other.
Result<bool> IsInstalledAlready(const Change& change, const std::string& version, const std::string& tag) {
  // An agent from a package has other bytes than the same release from an image.
  if (change.target.IsSelf()) return IsSameVersion(version, tag);
  if (!FitsTag(version, tag)) return false;
  for (const auto& [source, destination] : change.target.files) {
    auto same = HaveSameBytes(change.workspace.NewFileFor(destination), destination);
    if (!same || !*same) return same;
  }
  return true;
}

Verdict BackUp(Change& change, const runner::Start& start) {
  const targets::Target& target = change.target;
  // The run may have waited for days since its Check.
  Verdict verdict =
      IsUpgrade(start) ? JudgeVersion(change.Service(), start.spec) : Verdict{.succeeded = true};
  if (verdict.ends_flow) return verdict;

  Record& record = change.record;
  record.from_version = IsUpgrade(start) ? verdict.current_version : change.Service().Version().value_or("");
  auto covered = CoveredFiles(target, IsUpgrade(start), change.workspace);
  if (!covered) return VerdictOf(Forward(covered));
  record.staged = ReplacedFiles(target, IsUpgrade(start));
  record.covered = *std::move(covered);
  if (SetsJobSettings(target, start.spec.update_fields)) {
    record.covered.push_back(record.staged.emplace_back(JobSettingsPath(change.device.state_directory)));
  }
  Result<> saved = change.BackUpFiles();
  if (saved) saved = change.Enter(Phase::kPreparing);
  return saved ? verdict : VerdictOf(saved);
}

// The config is staged even if only the job settings change, since its rename commits the change.
Result<> StageTexts(const Change& change, const EditedTexts& texts) {
  const auto config = texts.config ? Result<std::string>(*texts.config) : ReadFile(change.target.config);
  if (!config) return Forward(config);
  if (auto staged = StageText(*config, change.target.config); !staged || !texts.job_settings) return staged;
  return StageText(*texts.job_settings, JobSettingsPath(change.device.state_directory));
}

// Gives whether there is anything to swap in.
Result<bool> Stage(const Change& change, const runner::Start& start) {
  if (IsUpgrade(start)) {
    const auto installed = IsInstalledAlready(change, change.record.from_version, start.spec.version);
    if (!installed) return installed;
    if (*installed) return false;
    // An agent on trial would read a config that is left staged.
    change.UnstageAll();
    Result<> staged = change.target.IsSelf() ? FillSpareBank(change) : Result<>();
    for (const std::string& path : change.record.staged) {
      if (staged) staged = StageProgram(change.workspace.NewFileFor(path), path);
    }
    return staged ? Result<bool>(true) : Forward(staged);
  }
  const std::string& config = change.target.config;
  if (change.record.staged.empty() || change.record.staged.front() != config)
    return Invalid("the target's config has moved since its backup");
  const auto edited = EditFiles(change.device.state_directory, change.target, start.spec.update_fields);
  if (!edited) return Forward(edited);
  if (edited->ChangesNothing()) return false;
  if (auto staged = StageTexts(change, *edited); !staged) return Forward(staged);
  const auto staged_path = StagedPathOf(config);
  if (!staged_path) return Forward(staged_path);
  if (auto valid = change.Service().Validate(*staged_path); !valid) {
    return valid.error().In("the new config was rejected");
  }
  return true;
}

StepResult StepResultOf(const Result<SelfSwap>& swap) {
  if (!swap) return VerdictOf(Forward(swap));
  return *swap == SelfSwap::kDone ? StepResult(Verdict{.succeeded = true}) : std::nullopt;
}

StepResult Apply(Change& change, const runner::Start& start) {
  if (change.record.phase == Phase::kPreparing) {
    const auto staged = Stage(change, start);
    if (!staged || !*staged) {
      change.UnstageAll();
      return staged ? NothingToChange(change.Service())
                    : Verdict{.reason = staged.error().message, .ends_flow = true};
    }
  }
  const std::string version = IsUpgrade(start) ? start.spec.version : "";
  StepResult result = change.target.IsSelf() ? StepResultOf(SwapSelf(change, version))
                                             : VerdictOf(SwapService(change, start.spec));
  if (result && result->succeeded && IsUpgrade(start)) {
    result->current_version = change.Service().Version().value_or(version);
    result->historic_version = change.record.from_version;
  }
  return result;
}

StepResult RollBack(Change& change, const runner::Start& start) {
  StepResult result =
      change.target.IsSelf() ? StepResultOf(RestoreSelf(change)) : VerdictOf(RestoreService(change));
  if (result && IsUpgrade(start)) result->current_version = change.Service().Version().value_or("");
  return result;
}

Result<> CleanUp(const DeviceContext& device, const Workspace& workspace, const std::stop_token& stop) {
  auto change = Change::Load(device, workspace, stop);
  if (!change) {
    // Whatever a change left midway is the operator's only way back.
    const auto record = workspace.Load();
    const bool needed = record ? record->IsMidway() : record.error().kind != ErrorKind::kNotFound;
    return needed ? Forward(change) : workspace.Remove();
  }
  if (change->record.IsMidway() && !change->target.IsSelf()) {
    log::Warning("rolling back a change of {} that no job accounts for", change->target.name);
    if (auto restored = RestoreService(*change); !restored) {
      if (change->record.IsMidway()) return restored;
      log::Error("{}", restored.error().message);
    }
  }
  change->UnstageAll();
  // An older record must never be found without its backup.
  if (device.unsaved_records.contains(workspace.Id())) return Invalid("its record cannot be saved");
  // A run that changed nothing must not push out a backup that differs from what is there.
  if (change->record.phase != Phase::kPreparing) {
    if (auto kept = workspace.Archive(change->record, change->target.keep_backups); !kept) return kept;
  }
  return workspace.Remove();
}

}  // namespace

Plan PlanChange(const DeviceContext& device, const runner::Start& start, const std::stop_token& stop) {
  auto plan = PlanOrFail(device, start, stop);
  return plan ? *std::move(plan) : Plan{VerdictOf(Forward(plan))};
}

Verdict TakeFiles(const DeviceContext& device, const runner::Start& start, const std::string& image,
                  const std::stop_token& stop) {
  const auto change = Change::Load(device, WorkspaceOf(device, start), stop);
  if (!change) return VerdictOf(Forward(change));
  containerd::ImageFiles reader(device.runtime_sockets, stop);
  Result<> copied = CopyFiles(reader, *change, start.spec, image);
  while (!copied && copied.error().kind == ErrorKind::kUnavailable && !reader.KeepsCrashing() &&
         targets::Pause(device.runtime_retry, stop)) {
    copied = CopyFiles(reader, *change, start.spec, image);
  }
  const std::string version = change->Service().Version().value_or("");
  const Result<bool> installed =
      copied ? IsInstalledAlready(*change, version, start.spec.version) : Forward(copied);
  Verdict verdict = !installed   ? VerdictOf(Forward(installed))
                    : *installed ? NothingToChange(change->Service())
                                 : Verdict{.succeeded = true};
  verdict.current_version = version;
  return verdict;
}

StepResult Perform(const DeviceContext& device, const runner::Start& start, const std::stop_token& stop) {
  auto change = Change::Load(device, WorkspaceOf(device, start), stop);
  if (!change) return VerdictOf(Forward(change));
  if (start.action == protocol::Action::kBackUp) return BackUp(*change, start);
  return start.action == protocol::Action::kRollBack ? RollBack(*change, start) : Apply(*change, start);
}

bool HasValues(const std::string& state_directory, const targets::Target& target, const StringMap& fields) {
  if (!target.IsSelf()) return CheckValues(target, fields).has_value();
  const auto edited = EditFiles(state_directory, target, fields);
  return edited && edited->ChangesNothing();
}

void CleanUpWorkspaces(const DeviceContext& device, const std::set<std::string>& unfinished,
                       const std::stop_token& stop) {
  const auto all = Workspace::All(device.state_directory);
  if (!all) return log::Warning("cannot clean up finished changes: {}", all.error().message);
  for (const Workspace& workspace : *all) {
    if (unfinished.contains(workspace.Id())) continue;
    if (const auto cleaned = CleanUp(device, workspace, stop); !cleaned) {
      log::Warning("cannot clean up the change {}: {}", workspace.Id(), cleaned.error().message);
    }
  }
}

}  // namespace edgejobs::update
