#include "edgecore/executors/update/change.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "common/base/text.h"
#include "edgecore/executors/update/staging.h"

namespace edgejobs::update {
namespace {

// statx has this only from Linux 5.8.
Result<std::string> MountIdOf(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!file) return SystemError("read", path);
  const auto info = ReadFile(fmt::format("/proc/self/fdinfo/{}", file.Get()));
  if (!info) return Invalid("{}", info.error().message);
  for (const std::string_view line : Split(*info, '\n')) {
    if (line.starts_with("mnt_id:")) return std::string(line);
  }
  return "";
}

// Whether a rename can put another file in its place.
Result<> CheckReplaceable(const std::string& destination) {
  const auto path = ResolveLinks(destination);
  if (!path) return Forward(path);
  const std::string directory = DirectoryOf(*path);
  if (access(directory.c_str(), W_OK) != 0 && errno != ENOENT) return SystemError("replace", *path);
  const auto mount = MountIdOf(*path);
  if (!mount) return mount.error().kind == ErrorKind::kNotFound ? Result<>() : Forward(mount);
  const auto directory_mount = MountIdOf(directory);
  if (!directory_mount) return Forward(directory_mount);
  if (*mount != *directory_mount) {
    return Invalid("{} is a bind mount, which cannot be replaced; mount its directory instead", *path);
  }
  if (IsLocked(*path)) return Invalid("{} is immutable or append-only; clear that with chattr", *path);
  return {};
}

// Such a file is still as it was when a rollback comes to it.
bool IsReadOnly(const std::string& path) {
  const std::string nearest = Exists(path) ? path : DirectoryOf(path);
  return access(nearest.c_str(), W_OK) != 0 && (errno == EROFS || errno == EPERM);
}

// In a system container, a sandboxed service may see the host's boot id. So the start of process 1 counts
// too.
std::string BootId() {
  constexpr size_t kStartTimeField = 20;  // From the end of the program's name.
  const std::string status = ReadFile("/proc/1/stat").value_or("");
  const std::vector<std::string_view> fields =
      Split(std::string_view(status).substr(status.rfind(')') + 1), ' ');
  return ReadFile("/proc/sys/kernel/random/boot_id")
      .value_or("")
      .append(fields.size() > kStartTimeField ? fields[kStartTimeField] : "");
}

}  // namespace

Result<Change> Change::Load(const DeviceContext& device, Workspace workspace, std::stop_token stop) {
  const auto unsaved = device.unsaved_records.find(workspace.Id());
  const bool is_unsaved = unsaved != device.unsaved_records.end();
  auto record = is_unsaved ? Result<Record>(unsaved->second) : workspace.Load();
  if (is_unsaved && workspace.Save(*record)) device.unsaved_records.erase(unsaved);
  if (!record) return Forward(record);
  const auto target = device.catalog.Find(record->target);
  if (!target) return Forward(target);
  return Change{device, **target, std::move(workspace), *std::move(record), std::move(stop)};
}

Result<> Change::Enter(Phase phase) {
  if (stop.stop_requested()) return Fail(ErrorKind::kUnavailable, "the agent is stopping");
  Record next = record;
  next.phase = phase;
  if (phase == Phase::kStarting && target.reboots) next.boot_id = BootId();
  if (auto saved = workspace.Save(next)) {
    device.unsaved_records.erase(workspace.Id());
  } else if (record.undoing && !target.IsSelf()) {
    // A service is brought back even if the state directory's disk has failed. Doing that a second time would
    // discard what it has written since.
    device.unsaved_records[workspace.Id()] = next;
  } else {
    return saved;
  }
  record = std::move(next);
  return {};
}

Result<> Change::BackUpFiles() const {
  for (const std::string& path : record.covered) {
    if (auto copied = Mirror(path, workspace.BackupOf(path)); !copied) return copied.error().In("backup");
  }
  return {};
}

void Change::UnstageAll() const {
  for (const std::string& path : record.covered) Unstage(path);
}

Result<> Change::ForEachFolder(const std::function<Result<>(const FolderSwap&)>& act) const {
  return update::ForEachFolder(record, workspace, act);
}

bool Change::HasRebooted() const { return record.boot_id != BootId(); }

std::vector<std::string> ProgramFiles(const targets::Target& target) {
  std::vector<std::string> destinations;
  if (target.IsSelf()) return destinations;
  for (const auto& [source, destination] : target.files) destinations.push_back(destination);
  return destinations;
}

Result<std::vector<std::string>> CoveredFiles(const targets::Target& target, bool is_upgrade,
                                              std::vector<std::string> changing, const Workspace& workspace) {
  // A new version of EdgeCore rewrites its config when it starts.
  if (is_upgrade && target.IsKubeEdge()) changing.push_back(target.config);
  for (const std::string& path : target.back_up) {
    if (!IsReadOnly(path)) changing.push_back(path);
  }
  for (const std::string& path : changing) {
    if (auto replaceable = CheckReplaceable(path); !replaceable) return Forward(replaceable);
  }

  std::vector<std::string> covered;
  const std::string scratch = workspace.NewFileFor("");
  for (const std::string& path : ProgramFiles(target)) {
    // A config change leaves the programs alone, so it can do without their backup.
    if (is_upgrade || CanMirror(path, scratch)) covered.push_back(path);
  }
  if (!target.config.empty()) covered.push_back(target.config);
  for (const auto& [name, path] : target.config_files) covered.push_back(path);
  covered.insert(covered.end(), target.back_up.begin(), target.back_up.end());
  for (const std::string& path : covered) {
    if (auto can = CanMirror(path, scratch); !can) {
      return can.error().In(fmt::format("a rollback could not restore {}", path));
    }
  }
  return covered;
}

}  // namespace edgejobs::update
