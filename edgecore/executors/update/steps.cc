#include "edgecore/executors/update/steps.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/protocol/versions.h"
#include "edgecore/containerd/image_files.h"
#include "edgecore/executors/update/change.h"
#include "edgecore/executors/update/definitions.h"
#include "edgecore/executors/update/edited_config.h"
#include "edgecore/executors/update/job_settings.h"
#include "edgecore/executors/update/self_swap.h"
#include "edgecore/executors/update/service_swap.h"
#include "edgecore/executors/update/staging.h"
#include "edgecore/targets/known_secrets.h"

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
  if (version && spec.digests.empty() && !spec.restart && IsSameVersion(*version, spec.version)) {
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

Result<WantedConfig> WantedBy(const DeviceContext& device, const runner::Start& start) {
  if (!start.spec.config.HasSources()) return WantedConfigOf(start.spec.config, {});
  const auto delivery = protocol::UnsealJson(start.sealed_credentials, device.node_key.value());
  return delivery ? WantedConfigOf(start.spec.config, *delivery)
                  : delivery.error().In("the values for this node");
}

Result<NewTexts> NewTextsOf(const DeviceContext& device, const targets::Target& target,
                            const runner::Start& start) {
  const auto wanted = WantedBy(device, start);
  auto texts = wanted ? EditFiles(device.state_directory, target, *wanted) : Forward(wanted);
  if (!texts || wanted->secrets.empty()) return texts;
  // Before any of the target's commands runs, since it may have them already.
  const Result<> remembered = targets::RememberSecrets(target, wanted->secrets, device.node_key.value());
  return remembered ? texts : Forward(remembered);
}

std::vector<std::string> PathsOf(const NewTexts& texts) {
  std::vector<std::string> paths;
  for (const auto& [path, text] : texts.by_path) paths.push_back(path);
  return paths;
}

// Empty if the job names none.
Result<std::string> WantedDigest(const DeviceContext& device, const StringMap& wanted) {
  if (wanted.empty()) return "";
  auto digest = wanted.find(device.architecture);
  if (digest == wanted.end()) digest = wanted.find("value");
  if (digest != wanted.end()) return digest->second;
  return Invalid("imageDigestGatter has no digest for this node's architecture, {}", device.architecture);
}

Result<Plan> PlanPull(const DeviceContext& device, const targets::Target& target,
                      const protocol::TaskSpec& spec) {
  const auto image = targets::ChooseImage(target, spec.repository, spec.version);
  const auto keys = image ? device.signed_images.KeysFor(*image) : Forward(image);
  if (!keys) return Forward(keys);
  if (keys->empty() && target.IsDefinitions())
    return Invalid("definitions hold commands, so the node's signedImages must cover {}", *image);
  if (keys->empty()) return Plan{.image = *image};
  const auto digest = WantedDigest(device, spec.digests);
  return digest ? Result<Plan>(Plan{.image = *image, .signed_digest = *digest}) : Forward(digest);
}

Result<Plan> PlanOrFail(const DeviceContext& device, const runner::Start& start,
                        const std::stop_token& stop) {
  const auto found = device.catalog.Find(start.spec.target);
  if (!found) return Forward(found);
  const targets::Target& target = **found;
  Plan plan;
  Record record{.target = target.name};
  std::vector<std::string> changing;
  if (IsUpgrade(start)) {
    if (target.files.empty() && target.directories.empty())
      return Invalid("target {} lists no files or directories, so it cannot be upgraded", target.name);
    auto pull = PlanPull(device, target, start.spec);
    if (!pull) return pull;
    Verdict verdict = JudgeVersion({target, stop}, start.spec);
    if (verdict.ends_flow) return Plan{std::move(verdict)};
    plan = *std::move(pull);
    auto folders = FoldersOf(target);
    if (!folders) return Forward(folders);
    record.folders = *std::move(folders);
    changing = ProgramFiles(target);
  } else {
    const auto texts = NewTextsOf(device, target, start);
    if (!texts) return Forward(texts);
    changing = PathsOf(*texts);
    if (changing.empty() && !start.spec.restart) return Plan{NothingToChange({target, stop})};
    if (target.IsDefinitions()) return Invalid("definitions can only be upgraded");
    plan.verdict = Verdict{.succeeded = true};
  }
  if ((target.IsSelf() || target.IsDefinitions()) && !device.launcher.HasLauncher()) {
    return Invalid("the agent can change itself only when edgejobs-launcher has started it");
  }
  const Workspace workspace = WorkspaceOf(device, start);
  if (auto created = workspace.Create(record); !created) return Forward(created);
  if (auto covered = CoveredFiles(target, IsUpgrade(start), changing, workspace); !covered)
    return Forward(covered);
  if (auto swappable = ForEachFolder(record, workspace, &FolderSwap::CheckSwappable); !swappable)
    return Forward(swappable);
  return plan;
}

Result<> CheckDigest(const DeviceContext& device, const StringMap& wanted, const std::string& image,
                     const std::vector<std::string>& digests) {
  const auto digest = WantedDigest(device, wanted);
  if (!digest) return Forward(digest);
  if (digest->empty() || std::ranges::count(digests, *digest) > 0) return {};
  return Invalid("the digest of {} on this node is {}, but the job expects {}", image,
                 digests.empty() ? "unknown" : Join(digests, " or "), *digest);
}

// `path` is one that the target lists, or a library of the agent.
Result<> SaveFromImage(Change& change, const std::string& path, const Descriptor& file) {
  if (const auto listed = change.target.files.find(path); listed != change.target.files.end())
    return SaveCopy(file, change.workspace.NewFileFor(listed->second));
  const auto folder = std::ranges::find(change.record.folders, path, &Record::Folder::source);
  if (folder == change.record.folders.end()) return SaveLibrary(change, path, file);
  const auto id = FolderSwap(*folder, change.workspace.Id()).Stage(file, path);
  if (!id) return Forward(id);
  folder->new_id = *id;
  return change.Enter(Phase::kPreparing);
}

Result<> CopyFiles(containerd::ImageFiles& reader, Change& change, const protocol::TaskSpec& spec,
                   const std::string& image) {
  const auto found = reader.Find(image);
  if (!found) return Forward(found);
  if (auto checked = CheckDigest(change.device, spec.digests, image, found->digests); !checked)
    return checked;
  containerd::ImageFiles::Wanted wanted{.files_in =
                                            change.target.IsSelf() ? LibrariesInImage(change.target) : ""};
  for (const auto& [source, destination] : change.target.files) wanted.files.push_back(source);
  for (const Record::Folder& folder : change.record.folders) wanted.directories.push_back(folder.source);
  return reader.Read(*found, std::move(wanted),
                     [&](const std::string& path, const Descriptor& file) -> Result<> {
                       const Result<> saved = SaveFromImage(change, path, file);
                       // A full disk must not look like a containerd that is worth waiting for.
                       return saved ? saved : Invalid("{}", saved.error().message);
                     });
}

// A tag such as 1.2.3-alpine names a build that the program's own version does not tell from any other.
Result<bool> HasNothingToInstall(const Change& change, const std::string& version,
                                 const protocol::TaskSpec& spec) {
  if (spec.restart) return false;
  // An agent from a package has other bytes than the same release from an image.
  if (change.target.IsSelf()) return IsSameVersion(version, spec.version);
  if (!FitsTag(version, spec.version)) return false;
  for (const auto& [source, destination] : change.target.files) {
    auto same = HaveSameBytes(change.workspace.NewFileFor(destination), destination);
    if (!same || !*same) return same;
  }
  for (const Record::Folder& folder : change.record.folders) {
    auto same = FolderSwap(folder, change.workspace.Id()).IsAlreadySame();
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
  const auto texts = IsUpgrade(start) ? NewTexts() : NewTextsOf(change.device, target, start);
  if (!texts) return VerdictOf(Forward(texts));
  record.staged = IsUpgrade(start) ? ProgramFiles(target) : PathsOf(*texts);
  auto covered = CoveredFiles(target, IsUpgrade(start), record.staged, change.workspace);
  if (!covered) return VerdictOf(Forward(covered));

  record.covered = *std::move(covered);
  if (const std::string settings = JobSettingsPath(change.device.state_directory);
      texts->by_path.contains(settings))
    record.covered.push_back(settings);
  Result<> saved = change.ForEachFolder(&FolderSwap::CheckSwappable);
  if (saved) saved = change.BackUpFiles();
  if (saved) saved = change.Enter(Phase::kPreparing);
  return saved ? verdict : VerdictOf(saved);
}

// These two give whether there is anything to swap in.
Result<bool> StageRelease(const Change& change, const protocol::TaskSpec& spec) {
  if (auto waits = change.ForEachFolder(&FolderSwap::CheckStaged); !waits) return Forward(waits);
  const auto installed = HasNothingToInstall(change, change.record.from_version, spec);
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

Result<bool> StageConfig(Change& change, const WantedConfig& wanted, bool restarts) {
  const targets::Target& target = change.target;
  auto texts = EditFiles(change.device.state_directory, target, wanted);
  if (!texts) return Forward(texts);
  if (texts->by_path.empty() && !restarts) return false;
  // The agent's own config is staged even if it stays as it is, and first, since its rename commits the
  // change.
  if (target.IsSelf() && !texts->by_path.contains(target.config)) {
    const auto config = ReadFile(target.config);
    if (!config) return Forward(config);
    texts->by_path[target.config] = *config;
  }
  Record& record = change.record;
  record.staged = PathsOf(*texts);
  std::stable_partition(record.staged.begin(), record.staged.end(),
                        [&](const std::string& path) { return path == target.config; });
  record.new_keys = texts->new_keys;
  for (const std::string& path : record.staged) {
    if (std::ranges::count(record.covered, path) == 0)
      return Invalid("the target's config has moved since its backup");
    if (auto staged = StageText(texts->by_path.at(path), path); !staged) return Forward(staged);
  }
  if (!texts->by_path.contains(target.config)) return true;
  const auto staged_path = StagedPathOf(target.config);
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
  const auto wanted = WantedBy(change.device, start);
  if (!wanted) return VerdictOf(Forward(wanted));
  if (change.record.phase == Phase::kPreparing) {
    const auto staged = IsUpgrade(start) ? StageRelease(change, start.spec)
                                         : StageConfig(change, *wanted, start.spec.restart);
    if (!staged || !*staged) {
      change.UnstageAll();
      return staged ? NothingToChange(change.Service())
                    : Verdict{.reason = staged.error().message, .ends_flow = true};
    }
  }
  const std::string version = IsUpgrade(start) ? start.spec.version : "";
  StepResult result = change.target.IsSelf() ? StepResultOf(SwapSelf(change, version))
                      : change.target.IsDefinitions()
                          ? StepResultOf(SwitchDefinitions(change, /*new_tree=*/true))
                          : VerdictOf(SwapService(change, version, *wanted));
  if (result && result->succeeded) result->new_keys = change.record.new_keys;
  if (result && result->succeeded && IsUpgrade(start)) {
    result->current_version = change.Service().Version().value_or(version);
    result->historic_version = change.record.from_version;
  }
  return result;
}

StepResult RollBack(Change& change, const runner::Start& start) {
  StepResult result = change.target.IsSelf() ? StepResultOf(RestoreSelf(change))
                      : change.target.IsDefinitions()
                          ? StepResultOf(SwitchDefinitions(change, /*new_tree=*/false))
                          : VerdictOf(RestoreService(change));
  if (result && IsUpgrade(start)) result->current_version = change.Service().Version().value_or("");
  return result;
}

Result<> CleanUp(const DeviceContext& device, const Workspace& workspace, const std::stop_token& stop) {
  auto change = Change::Load(device, workspace, stop);
  if (!change) {
    // Whatever a change left midway is the operator's only way back.
    const auto record = workspace.Load();
    const bool needed = record ? record->IsMidway() : record.error().kind != ErrorKind::kNotFound;
    if (needed) return Forward(change);
    const Result<> cleaned = ForEachFolder(record.value_or(Record()), workspace, &FolderSwap::CleanUp);
    return cleaned ? workspace.Remove() : cleaned;
  }
  // Either folder of definitions is whole, and has been checked.
  if (change->record.IsMidway() && !change->target.IsSelf() && !change->target.IsDefinitions()) {
    log::Warning("rolling back a change of {} that no job accounts for", change->target.name);
    if (auto restored = RestoreService(*change); !restored) {
      if (change->record.IsMidway()) return restored;
      log::Error("{}", restored.error().message);
    }
  }
  change->UnstageAll();
  // An older record must never be found without its backup.
  if (device.unsaved_records.contains(workspace.Id())) return Invalid("its record cannot be saved");
  if (auto cleaned = change->ForEachFolder(&FolderSwap::CleanUp); !cleaned) return cleaned;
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
  auto change = Change::Load(device, WorkspaceOf(device, start), stop);
  if (!change) return VerdictOf(Forward(change));
  containerd::ImageFiles reader(device.runtime_sockets, stop);
  Result<> copied = CopyFiles(reader, *change, start.spec, image);
  while (!copied && copied.error().kind == ErrorKind::kUnavailable && !reader.KeepsCrashing() &&
         targets::Pause(device.runtime_retry, stop)) {
    copied = CopyFiles(reader, *change, start.spec, image);
  }
  const std::string version = change->Service().Version().value_or("");
  if (copied && change->target.IsDefinitions()) copied = PrepareDefinitions(*change, start.spec.version);
  const Result<bool> installed = copied ? HasNothingToInstall(*change, version, start.spec) : Forward(copied);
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
